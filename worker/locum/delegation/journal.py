"""What a run has changed, and so what an undo has to take back."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import from_json

from ..failures import report
from ..outcomes import Remaining, RemainingReason
from .actors import ActorToken
from .summaries import summarize_change, summarize_preview
from .write_log import Write, get_tick

if TYPE_CHECKING:
    from ..context import Context
    from ..jobs.job import Job
    from ..session import Session
    from .policy import Request


class Cause(NamedTuple):
    """Why a change was not undone."""

    reason: RemainingReason
    why: str
    uncertain: bool = False


LATER_EDIT = Cause("later-edit", "A later edit is in the way.")
IN_PROGRESS = Cause("in-progress", "The undo has not finished.", uncertain=True)
PARTIAL_CLOSE = Cause("partial-close", "An act accepts a partial close.")
UNKNOWN_EFFECTS = Cause("unknown-effects", "Its effects are unknown.", uncertain=True)
_IRREVERSIBLE = Cause("irreversible", "It cannot be undone.")


@dataclass(slots=True, eq=False)
class Entry:
    """A call that changed something, or may have. It is entered before the call runs."""

    call: str
    tool: str
    keeps_partial: bool
    summary: str
    component: str | None
    order: int = field(default_factory=get_tick)
    """When it ended, or else when it started."""
    settled: bool = False
    """It has ended, with or without an error, and its effects are accounted for."""
    raised: bool = False
    """For an act: it raised, so its history entries may not cover all that it changed."""
    in_history: bool = False
    """For an act: the component's history is what undoes it."""
    undo: Callable[[], Awaitable[object]] | None = None
    job: "Job | None" = None
    write: Write | None = None
    read_values: Callable[[], Mapping[object, object] | None] = lambda: None
    """The tool's `writes` function, for this call's arguments."""
    values: Mapping[object, object] | None = None
    changed_values: bool = False
    """Whether the call changed what `read_values` gives."""

    def get_permanent_cause(self) -> Cause | None:
        """None if an undo could take it back."""
        if self.job:
            return Cause("job", f"It started the job {self.job.id}, which is {self.job.state}.")
        if self.undo or self.in_history:
            return None
        return _IRREVERSIBLE if self.settled and not self.raised else UNKNOWN_EFFECTS


@dataclass(slots=True)
class HistoryRecord:
    """A run's share of one component's history."""

    slots: list[list[Entry]] = field(default_factory=list)
    """For each of the run's history entries, oldest first, the acts in it. A cascade has none."""
    undone_count: int = 0
    """How many of the run's entries the history last listed as undone."""
    exhausted: bool = False
    """The last undo left none of the run's entries in the history."""

    def synchronize(self, entry_count: int, undone_count: int) -> None:
        """Account for the component's own undo, which takes the newest first, and for cascades."""
        missing_count = len(self.slots) - entry_count
        reverted_count = max(0, min(missing_count, undone_count - self.undone_count))
        del self.slots[len(self.slots) - reverted_count :]
        self.slots += [[] for _ in range(-missing_count)]
        self.undone_count = undone_count


class Journal:
    def __init__(self, session: "Session", run_id: str, actor: ActorToken) -> None:
        self.session = session
        self.run_id = run_id
        self.actor = actor
        self.entries: dict[str, Entry] = {}
        self.histories: dict[str, HistoryRecord] = {}
        """By component: those that hold changes of this run, acted on or not."""
        self.labels: dict[str, str] = {}
        """By component, since it may have been unmounted by the time it is named."""
        self.children: list[Journal] = []
        """Of the sub-agents and nested runs that are part of this undo step."""
        self.parent: Journal | None = None
        self.parent_call: str | None = None
        """For a sub-agent: the call that stands for it in the log of the topmost session."""

    @property
    def is_open(self) -> bool:
        return self.run_id in self.session.runs.open

    @property
    def has_changes(self) -> bool:
        return any(each.entries or each.histories for each in self.walk())

    @property
    def undoable(self) -> bool:
        return any(
            any(not record.exhausted for record in each.histories.values())
            or any(entry.undo for entry in each.entries.values())
            for each in self.walk()
        )

    def walk(self) -> Iterator["Journal"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def add_child(self, child: "Journal", call_id: str) -> None:
        self.prune_children()
        self.children.append(child)
        child.parent = self
        is_sub_agent = child.session is not self.session
        child.parent_call = self.parent_call or (call_id if is_sub_agent else None)

    def prune_children(self) -> None:
        self.children = [each for each in self.children if each.is_open or each.has_changes]

    def begin_call(self, context: "Context", request: "Request", arguments: Any) -> Entry:
        """If the tool's `writes` function raises, nothing is entered, and the call must not run."""
        tool, assessment = request.tool, request.assessment
        description, component = tool.description or tool.name, assessment.component
        if assessment.change is None:
            summary = summarize_change(description, from_json(request.arguments.strip() or "{}"))
        else:
            summary = summarize_preview(description, assessment.change)
        entry = Entry(context.call_id, tool.name, tool.keeps_partial, summary, component)
        if component:
            self.remember_label(component)
        if tool.runs_app_code:
            entry.read_values = lambda: tool.read_written_values(context, arguments)
            entry.values = entry.read_values()
            keys = None if entry.values is None else frozenset(entry.values)
            entry.write = Write(self._list_actors(), tool.has_undo, keys, entry.order)
            self.session.undoing.write_log.add(entry.write)
        self.entries[entry.call] = entry
        return entry

    def end_call(self, entry: Entry, *, returned: bool) -> None:
        entry.order = get_tick()
        entry.settled |= returned
        if not (write := entry.write):
            return
        before = entry.values
        try:
            entry.values = after = entry.read_values()
            unchanged = bool(before) and before == after
            entry.changed_values = before != after
        except Exception as error:
            report(error, f"The `writes` of {entry.tool}")
            entry.values, after, unchanged = None, None, False
        write.keys = None if after is None else frozenset((*(before or ()), *after))
        if not returned and write.reversible and unchanged:
            self.remove_entry(entry.call)
        else:
            write.reversible &= returned
            self.session.undoing.write_log.end(write)

    def mark_as_undo(self, call_id: str) -> None:
        """A call that undoes a run is no later edit of that run, or of the runs before it."""
        entry = self.entries.get(call_id)
        if entry and entry.write and entry.values is None:
            entry.read_values, entry.values, entry.write.keys = dict, {}, frozenset()

    def remove_entry(self, call_id: str) -> None:
        """Precondition: the call had no effect, or has been undone."""
        entry = self.entries.pop(call_id, None)
        if entry and entry.write:
            self.session.undoing.write_log.remove(entry.write)
        component = entry.component if entry else None
        if component in self.histories and not (
            self.histories[component].slots
            or any(each.component == component for each in self.entries.values())
        ):
            del self.histories[component]

    def remember_label(self, component: str) -> None:
        if mounted := self.session.page.mounted.get(component):
            self.labels[component] = mounted.manifest["label"]

    def open_history(self, component: str) -> HistoryRecord:
        self.remember_label(component)
        record = self.histories.setdefault(component, HistoryRecord())
        record.exhausted = False
        return record

    def list_remaining(
        self, default: Cause = IN_PROGRESS, causes: Mapping[object, Cause] | None = None
    ) -> tuple[Remaining, ...]:
        """`causes` is by entry for a tool, and by (journal, component) for an act or a cascade."""
        return tuple(
            remaining
            for journal in self.walk()
            for remaining in journal._list_own_remaining(default, causes or {})
        )

    def _list_own_remaining(
        self, default: Cause, causes: Mapping[object, Cause]
    ) -> Iterator[Remaining]:
        for entry in self.entries.values():
            key = (self, entry.component) if entry.in_history else entry
            reason, why, uncertain = entry.get_permanent_cause() or causes.get(key, default)
            call, label = self.parent_call or entry.call, self.labels.get(entry.component or "")
            yield Remaining(
                call, entry.tool, entry.component, why, entry.summary, label, reason, uncertain
            )
        named = {entry.component for entry in self.entries.values() if entry.in_history}
        for component in sorted(self.histories.keys() - named):
            if self.histories[component].slots or (self, component) in causes:
                reason, why, uncertain = causes.get((self, component), default)
                label = self.labels.get(component)
                yield Remaining(None, None, component, why, "", label, reason, uncertain)

    def _list_actors(self) -> tuple[ActorToken, ...]:
        return (self.actor, *(self.parent._list_actors() if self.parent else ()))
