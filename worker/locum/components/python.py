"""A Python object as a component. Its reads and acts are sync, so nothing can come between a
version check and the change."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, Unpack, cast, get_type_hints
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ..companions import Companion, risk_text
from ..delegation.actors import ActorToken, actor_of
from ..delegation.origins import TRUSTED, Origin
from ..delegation.terms import Autonomy, Region, checked
from ..errors import ArgumentsRejected, DefinitionError, InvalidValue
from ..failures import invalid, report
from ..files import Files
from ..ids import new_id
from ..signatures import Signature
from ..values import Json, json_bytes, portable
from .manifest import (
    Acted,
    Manifest,
    Outlook,
    Reading,
    State,
    Tier,
    Traits,
    Undone,
    checked_manifest,
)

if TYPE_CHECKING:
    from ..session import Session

T = TypeVar("T")


class UndoHistory(Protocol):
    """A component's own history. It may also have `undo_at`, `undone` and `groups`."""

    def actors(self) -> Sequence[object]:
        """The token that each entry was made with, oldest first."""

    def undo(self) -> object:
        """Undo the newest entry, or return False if that is not possible."""


class MemberOptions(TypedDict, total=False):
    name: str
    description: str
    traits: Traits
    max_bytes: int
    autonomy: Autonomy


class _Member:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.name: str = options.pop("name", None) or function.__name__
        if iscoroutinefunction(function):
            raise DefinitionError(
                f"{self.name} must be sync. Slow work belongs in a tool or a job."
            )
        self.function = function
        self.signature = Signature(function, self.name, ActorToken)
        self.spec = {"description": self.signature.description, **options}
        self.spec["parameters"] = self.signature.arguments.schema
        returns = get_type_hints(function).get("return")
        self._result: TypeAdapter[Any] | None = None if returns is None else TypeAdapter(returns)
        if self._result:
            self.spec["result"] = self._result.json_schema()

    def validate(self, arguments: dict[str, Json], files: Files) -> dict[str, Any]:
        try:
            return dict(self.signature.arguments.validate(json_bytes(arguments).decode(), files))
        except InvalidValue as error:
            raise ArgumentsRejected(str(error)) from None

    def attempt(
        self, arguments: dict[str, Any], actor: object, files: Files
    ) -> tuple[Json, str | None]:
        """The value, or else what went wrong."""
        try:
            value = self.signature.call(self.function, actor, arguments)
            try:
                value = self._result.validate_python(value) if self._result else value
            except ValidationError as error:
                raise invalid(f"result of {self.name}, which did run", error) from None
            return portable(value, files), None
        except Exception as error:
            return None, report(error, self.name)


class Read(_Member):
    def __init__(
        self,
        function: Callable[..., Any],
        *,
        version: Callable[[], object],
        **options: Unpack[MemberOptions],
    ) -> None:
        super().__init__(function, dict(options))
        self.version = version
        traits = set(options.get("traits", {}).values())
        self.is_cheap_and_complete = not (
            self.signature.parameter_names or traits & {"costly", "slow", "volatile", "cached"}
        )


class Act(_Member):
    """The function may take an `ActorToken` first. `risk`, `preview` and `region` take any of its
    arguments by name."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        effect: Literal["reversible", "irreversible"],
        available: Callable[[], bool] = lambda: True,
        risk: Callable[..., object] | None = None,
        preview: Callable[..., object] | None = None,
        region: Callable[..., Region] | None = None,
        keeps_partial: bool = False,
        **options: Unpack[MemberOptions],
    ) -> None:
        super().__init__(function, {**options, "effect": effect, "keeps_partial": keeps_partial})
        self.available = available
        names = self.signature.parameter_names
        self.risk = Companion(risk, "risk", self.name, names)
        self.preview = Companion(preview, "preview", self.name, names)
        self.region = Companion(region, "region", self.name, names)


class Component:
    def __init__(
        self,
        *,
        id: str,
        type: str,
        label: str,
        summary: str | Callable[[], str],
        tier: Tier,
        reads: Iterable[Read] = (),
        acts: Iterable[Act] = (),
        history: UndoHistory | None = None,
        origin: Origin | Callable[[], Origin] = TRUSTED,
        parent: str | None = None,
        sensitive: bool = False,
        focused: Callable[[], bool] = lambda: False,
        visible: Callable[[], bool] = lambda: True,
    ) -> None:
        self.reads = {read.name: read for read in reads}
        self.acts = {act.name: act for act in acts}
        self.history = history
        self.summary, self.focused, self.visible = summary, focused, visible
        self._origin = origin
        # Part of each version, so that a replacement with the same id and counter never matches.
        self._instance = new_id("component")
        manifest = {
            "id": id,
            "type": type,
            "label": label,
            "tier": tier,
            "sensitive": sensitive,
            **({} if parent is None else {"parent": parent}),
            "history": history is not None,
            "history_groups": bool(getattr(history, "groups", False)),
            "reads": {name: read.spec for name, read in self.reads.items()},
            "acts": {name: act.spec for name, act in self.acts.items()},
        }
        self.manifest = checked_manifest(cast(Manifest, manifest))

    def origin(self) -> Origin:
        return checked(_current(self._origin), Origin, "origin")

    def versions(self) -> dict[str, str]:
        return {name: f"{self._instance}:{read.version()!r}" for name, read in self.reads.items()}

    def driver(self, session: "Session") -> "PythonDriver":
        return PythonDriver(self, session.files)


def _current(value: T | Callable[[], T]) -> T:
    return value() if callable(value) else value


class PythonDriver:
    def __init__(self, component: Component, files: Files) -> None:
        self.manifest = component.manifest
        self._component = component
        self._files = files
        self._baselines: WeakKeyDictionary[ActorToken, bytes | None] = WeakKeyDictionary()
        """By run: the snapshot from before its first act."""

    def close(self) -> None:
        """It has been unmounted."""

    async def survey(self) -> dict[str, State]:
        component = self._component
        state: State = {
            "summary": str(_current(component.summary)),
            "origin": component.origin(),
            "focused": bool(component.focused()),
            "visible": bool(component.visible()),
            "unavailable": [name for name, act in component.acts.items() if not act.available()],
        }
        return {component.manifest["id"]: state}

    async def read(self, name: str, arguments: dict[str, Json]) -> Reading:
        component, read = self._component, self._component.reads[name]
        value, problem = read.attempt(read.validate(arguments, self._files), None, self._files)
        version = component.versions()[name]
        return {
            "value": value,
            "version": version,
            "origin": component.origin(),
            "problem": problem,
        }

    async def versions(self) -> dict[str, str]:
        return self._component.versions()

    async def foresee(self, name: str, arguments: dict[str, Json]) -> Outlook:
        component, act = self._component, self._component.acts[name]
        valid = act.validate(arguments, self._files)
        outlook = Outlook(
            available=False,
            arguments=None,
            origin=component.origin(),
            problem=None,
            risk=None,
            change=None,
            region={},
            versions=component.versions(),
        )
        try:
            if act.available():
                outlook["available"] = True
                outlook["risk"] = risk_text(act.risk(valid))
                outlook["change"] = portable(act.preview(valid), self._files)
                outlook["region"] = checked(act.region(valid) or Region(), Region, "region")
        except Exception as error:
            outlook["problem"] = report(error, f"Assessing {name}")
        return outlook

    async def act(
        self, name: str, arguments: dict[str, Json], expected: dict[str, str], actor: ActorToken
    ) -> Acted:
        component, act = self._component, self._component.acts[name]
        before = component.versions()
        began = before == expected and bool(act.available())
        valid = act.validate(arguments, self._files)
        depth_before, undone_before = len(self._entries_by(actor)), self._count_undone(actor)
        is_tracked = began and act.spec["effect"] == "reversible"
        snapshot = self._take_snapshot() if is_tracked else None
        value, problem = act.attempt(valid, actor, self._files) if began else (None, None)
        after = component.versions()
        content_changed = snapshot is not None and snapshot != self._take_snapshot()
        if is_tracked:
            self._baselines.setdefault(actor, None if depth_before else snapshot)
            if after != before and not content_changed:
                self._baselines[actor] = None  # The reads do not show this change.
        says_nothing = value is None and problem is None
        return {
            "began": began,
            "value": value,
            "origin": TRUSTED if says_nothing else component.origin(),
            "problem": problem,
            "before": before,
            "after": after,
            "changed": after != before or content_changed,
            "has_snapshot": snapshot is not None,
            "depth_before": depth_before,
            "undone_before": undone_before,
            "depth": len(self._entries_by(actor)),
        }

    async def undo(self, actor: ActorToken) -> Undone:
        """Newest first. The history decides whether an entry can be undone out of order."""
        history, undone_before, problem = self._component.history, self._count_undone(actor), None
        assert history is not None
        indexes = self._entries_by(actor)
        found = position = len(indexes)
        left: list[int] = []
        while position > 0:
            index = indexes[position - 1]
            try:
                if index == len(history.actors()) - 1:
                    is_refused = history.undo() is False
                else:
                    is_refused = not getattr(history, "undo_at", lambda _: False)(index)
            except Exception as error:
                is_refused, problem = True, f"The undo failed: {report(error, 'An undo')}"
            previous_count, indexes = len(indexes), self._entries_by(actor)
            if len(indexes) < previous_count:
                position -= previous_count - len(indexes)
                continue
            position -= 1
            left.append(position)
            if not is_refused:
                problem = "The undo failed: the history did not take the entry back."
                left += range(position)
                break
        baseline = None if left else self._baselines.get(actor)
        return {
            "found": found,
            "left": left,
            "undone_before": undone_before,
            "undone_after": self._count_undone(actor),
            "restored": baseline is not None and baseline == self._take_snapshot(),
            "problem": problem,
        }

    def runs_in_history(self) -> set[str]:
        history = self._component.history
        return {
            run for token in (history.actors() if history else ()) if (run := actor_of(token).run)
        }

    def _entries_by(self, actor: ActorToken) -> list[int]:
        history = self._component.history
        return [
            index
            for index, token in enumerate(history.actors() if history else ())
            if token is actor
        ]

    def _count_undone(self, actor: ActorToken) -> int:
        return sum(token is actor for token in getattr(self._component.history, "undone", tuple)())

    def _take_snapshot(self) -> bytes | None:
        """A hash of every read's value. None unless the reads give the whole content cheaply."""
        reads = self._component.reads.values()
        if not reads or not all(read.is_cheap_and_complete for read in reads):
            return None
        readings = [read.attempt({}, None, self._files) for read in reads]
        if any(problem for _, problem in readings):
            return None
        return sha256(json_bytes([value for value, _ in readings])).digest()
