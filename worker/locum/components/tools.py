"""A component type's reads and acts, as tools on the one call path."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ..context import Context
from ..delegation.journal import Entry, Journal
from ..delegation.origins import TRUSTED, Origin, Source
from ..delegation.policy import Assessment
from ..errors import Declined, InvalidValue, NotExecuted, Stale, ToolError
from ..files import Files
from ..tools import Effect, Tool
from ..values import Json, as_text, json_object
from .manifest import DEFAULT_MAX_BYTES, TARGET, Acted, ActSpec, Manifest, ReadSpec

if TYPE_CHECKING:
    from .page import Mounted

_CHOICES_NAMED = 20
_TARGET_SCHEMA = {
    "type": "string",
    "description": "The component's id. Leave it out if there is one, or to let the user pick.",
}


@dataclass(slots=True)
class Invocation:
    target: str | None
    arguments: dict[str, Json]
    declined: bool = False
    assessed_versions: dict[str, str] = field(default_factory=dict)


class ComponentTool(Tool):
    def __init__(
        self, type_name: str, name: str, spec: ReadSpec, effect: Effect, keeps_partial: bool = False
    ) -> None:
        parameters = spec["parameters"]
        properties = {TARGET: _TARGET_SCHEMA, **parameters.get("properties", {})}
        notes = [spec["description"]]
        if "result" in spec:
            notes.append(f"Returns: {as_text(spec['result'])}")
        if "traits" in spec:
            notes.append(f"Traits: {as_text(spec['traits'])}")
        super().__init__(
            f"{type_name}_{name}",
            "\n".join(notes),
            {**parameters, "properties": properties},
            parallel=effect == "read",
            effect=effect,
            autonomy=spec.get("autonomy", "auto"),
            keeps_partial=keeps_partial,
        )
        self.always_assessed = True
        self._type = type_name
        self._member = name
        self._spec = spec
        self._max_bytes = spec.get("max_bytes", DEFAULT_MAX_BYTES)

    def validate(self, arguments: str, files: Files) -> Invocation:
        if (size := len(arguments.encode())) > self._max_bytes:
            raise InvalidValue(
                f"The arguments for {self.name} are {size} bytes. The limit is {self._max_bytes}."
            )
        parsed = json_object(arguments, f"arguments for {self.name}", files)
        target = parsed.pop(TARGET, None)
        if target is not None and not isinstance(target, str):
            raise InvalidValue(f"`{TARGET}` is the id of a component, as a string.")
        return Invocation(target, parsed)

    async def _resolve(self, context: Context, invocation: Invocation) -> "Mounted":
        """An ambiguous target is asked about, and never guessed."""
        instances = context.session.page.of_type(self._type)
        if invocation.declined:
            raise NotExecuted(f"The user did not say which {self._type} is meant.")
        if invocation.target is None and len(instances) > 1:
            named = [f"{each.manifest['label']} ({each.id})" for each in instances.values()]
            choices = ", ".join(named[:_CHOICES_NAMED]) + ", or another" * (
                len(named) > _CHOICES_NAMED
            )
            one_of: Any = Literal
            try:
                invocation.target = await context.ask(
                    one_of[tuple(instances)], f"Which one is {self.name} for: {choices}?"
                )
            except Declined:
                invocation.declined = True
            return await self._resolve(context, invocation)
        if invocation.target is None:
            invocation.target = next(iter(instances), None)
        if invocation.target not in instances:
            raise NotExecuted(
                f"No {self._type} {invocation.target or ''} is on the page, so nothing was done. "
                f"Those that are: {', '.join(list(instances)[:50]) or 'none'}."
            )
        mounted = instances[invocation.target]
        # The policy decides by this tool's effect, which a replacement need not share.
        if self._spec != (mounted.manifest["reads"] | mounted.manifest["acts"]).get(self._member):
            raise Stale(
                f"{mounted.id} was replaced by one that works differently. Nothing was done."
            )
        return mounted

    def _deliver(
        self, context: Context, mounted: "Mounted", origin: Origin, problem: str | None
    ) -> None:
        if origin != TRUSTED:
            context.mark(Source(f"component:{mounted.id}", origin))
        if problem is not None:
            raise ToolError(problem)


class ReadTool(ComponentTool):
    async def assess(self, context: Context, arguments: Invocation) -> Assessment:
        mounted = await self._resolve(context, arguments)
        return Assessment(components=context.session.page.lineage(mounted))

    async def execute(self, context: Context, arguments: Invocation) -> object:
        mounted = await self._resolve(context, arguments)
        reading = await mounted.driver.read(self._member, arguments.arguments)
        self._deliver(context, mounted, reading["origin"], reading["problem"])
        context.run.seen.note_read(
            mounted.id, self._member, as_text(arguments.arguments), reading["version"]
        )
        return reading["value"]


class ActTool(ComponentTool):
    async def assess(self, context: Context, arguments: Invocation) -> Assessment:
        mounted = await self._resolve(context, arguments)
        outlook = await mounted.driver.foresee(self._member, arguments.arguments)
        if outlook["problem"] is not None:
            self._deliver(context, mounted, outlook["origin"], outlook["problem"])
        # Before any review, so that nobody is asked about an act that cannot be applied.
        self._require_current(context.run.seen.outdated(mounted.id, outlook["versions"]))
        if not outlook["available"]:
            raise ToolError(f"{self.name} is not available now, so nothing was applied.")
        arguments.assessed_versions = outlook["versions"]
        return Assessment(
            risk=outlook["risk"],
            change=outlook["change"],
            components=context.session.page.lineage(mounted),
            region=outlook["region"],
            versions={mounted.id: outlook["versions"]},
            sensitive=mounted.manifest.get("sensitive", False),
            arguments=outlook["arguments"],
        )

    async def execute(self, context: Context, arguments: Invocation) -> object:
        mounted = await self._resolve(context, arguments)
        run, entry = context.run, context.run.journal.entries[context.call_id]
        if self.effect == "reversible":
            # Now, because an act whose reply never comes may still have added to the history.
            run.journal.open_history(mounted.id)

        # What the policy decided on, which includes every version that the actor has seen.
        expected = arguments.assessed_versions
        acted = await mounted.driver.act(self._member, arguments.arguments, expected, run.actor)
        before, after = acted["before"], acted["after"]
        if not acted["began"]:
            self._require_current(
                [(read, "{}") for read in before if before[read] != expected.get(read)]
            )
            raise NotExecuted(f"{self.name} is not available now, so nothing was applied.")
        run.seen.follow_own_act(mounted.id, before, after)
        run.authority.follow_own_act(entry.call, mounted.id, before, after)
        entry.settled, entry.raised = True, acted["problem"] is not None
        if self.effect == "reversible":
            _record_act(run.journal, entry, mounted, acted)
        self._deliver(context, mounted, acted["origin"], acted["problem"])
        return acted["value"]

    def _require_current(self, outdated: list[tuple[str, str]]) -> None:
        if outdated:
            reads = [
                f"{self._type}_{read} {arguments}".removesuffix(" {}")
                for read, arguments in outdated
            ]
            raise Stale(
                "The component has changed since it was read, so nothing was applied. "
                f"Read it again with {' and '.join(reads[:_CHOICES_NAMED])}, and then decide."
            )


def _record_act(journal: Journal, entry: Entry, mounted: "Mounted", acted: Acted) -> None:
    """Note which of the component's history entries hold this act's change."""
    record = journal.open_history(mounted.id)
    record.synchronize(acted["depth_before"], acted["undone_before"])
    added_count = acted["depth"] - acted["depth_before"]
    if acted["changed"] and not acted["depth"]:
        return  # It left nothing in the history, so it cannot be undone.
    entry.in_history = True
    if added_count > 0:
        record.slots += [[entry] for _ in range(added_count)]
    elif acted["has_snapshot"] and not acted["changed"]:
        entry.raised = False  # The component's content is the same, so it had no effect there.
    elif mounted.manifest["history_groups"] and record.slots:
        record.slots[-1].append(entry)
    elif acted["changed"]:
        record.slots.append([entry])  # A full history dropped an old entry for the new one.


def tools_for(manifest: Manifest) -> list[Tool]:
    if "panel" in manifest:
        from ..controls.tools import panel_tools  # Not loaded in the Worker until it is used.

        return panel_tools(manifest)

    def act_tool(name: str, spec: ActSpec) -> Tool:
        return ActTool(
            manifest["type"], name, spec, spec["effect"], spec.get("keeps_partial", False)
        )

    reads = [
        ReadTool(manifest["type"], name, spec, "read") for name, spec in manifest["reads"].items()
    ]
    return [*reads, *(act_tool(name, spec) for name, spec in manifest["acts"].items())]
