"""A run is one undo step. What cannot be undone is named, and never forced."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ..components.manifest import Undone
from ..errors import Closed, NotFound, ToolError
from ..events import RunUndone
from ..failures import report
from ..messages import Notice
from ..outcomes import Remaining, UndoResult
from .journal import IN_PROGRESS, LATER_EDIT, Cause, Entry, Journal
from .write_log import WriteLog, get_write_log

if TYPE_CHECKING:
    from ..session import Session

UNDO_TIMEOUT_SECONDS = 30
RUNS_KEPT = 1_000

_NAMES_IN_A_NOTICE = 20
_UNMOUNTED = Cause("unmounted", "The component is no longer on the page.")
_NOT_IN_HISTORY = Cause(
    "not-in-history",
    "Not all of it is in the history: some was undone already, or dropped.",
    uncertain=True,
)

T = TypeVar("T")


class Undoing:
    """The journals of a session's ended runs."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._journals: dict[str, Journal] = {}
        self._under_way: list[Journal] = []
        self._one_at_a_time = asyncio.Lock()

    @cached_property
    def write_log(self) -> WriteLog:
        root = self._get_root()
        return get_write_log(self._session) if root is self else root.write_log

    def keep(self, journal: Journal) -> None:
        journal.prune_children()
        if not (journal.has_changes or journal.children):
            return
        self._journals[journal.run_id] = journal
        if len(self._journals) > RUNS_KEPT:
            del self._journals[next(iter(self._journals))]

    def note_leaving(self, component: str, run_ids: Iterable[str]) -> None:
        """A component is leaving the page with changes of these runs in its history."""
        for run_id in run_ids:
            run = self._session.runs.open.get(run_id)
            if journal := run.journal if run else self._journals.get(run_id):
                journal.open_history(component)

    def find(self, run_id: str | None) -> Journal:
        if run_id in self._session.runs.open:
            raise Closed(f"The run {run_id} is still under way. Interrupt it first.")
        if run_id in self._journals:
            return self._journals[run_id]
        if run_id is not None:
            raise NotFound(f"The run {run_id} changed nothing, or is too long ago to undo.")
        for journal in reversed(self._journals.values()):
            if journal.undoable and journal not in self._under_way:
                return journal
        raise NotFound("No run has anything to undo.")

    async def undo(self, journal: Journal, *, rollback: bool) -> UndoResult:
        """It goes on if the caller stops waiting, so that nothing is left half undone."""
        self._under_way.append(journal)
        task = asyncio.create_task(self._undo(journal, rollback))
        task.add_done_callback(lambda _: self._under_way.remove(journal))
        self._session.adopt(task)
        return await asyncio.shield(task)

    async def _undo(self, journal: Journal, rollback: bool) -> UndoResult:
        async with self._get_root()._one_at_a_time:
            attempt = _Attempt(journal, self.write_log)
            await attempt.undo_all()
        undone, remaining = attempt.list_undone(), attempt.list_remaining()
        result = UndoResult(journal.run_id, "partial" if remaining else "undone", undone, remaining)
        self._session.log.append(RunUndone(journal.run_id, result, rollback))
        self._session.notices.keep(Notice(_notice(result, rollback)))
        return result

    def _get_root(self) -> "Undoing":
        parent = self._session.works_for
        return parent.session.undoing._get_root() if parent else self


class _Attempt:
    """Undoes a run and its children, newest change first. A blocked one stops no other."""

    def __init__(self, root: Journal, write_log: WriteLog) -> None:
        self._root = root
        self._write_log = write_log
        # A nested run that is still acting is named, and left alone.
        self._journals = [each for each in root.walk() if each is root or not each.is_open]
        self._actors = {each.actor for each in self._journals}
        self._undone: list[tuple[Journal, Entry]] = []
        self._causes: dict[object, Cause] = {}
        self._change_count = 0

    async def undo_all(self) -> None:
        entries = [(each, entry) for each in self._journals for entry in each.entries.values()]
        visited: dict[tuple[Journal, str], None] = {}

        async def visit(journal: Journal, component: str) -> None:
            if (journal, component) not in visited:
                visited[journal, component] = None
                await self._undo_component(journal, component)

        for journal, entry in sorted(entries, key=lambda each: -each[1].order):
            if entry.undo:
                await self._undo_tool(journal, entry, entry.undo)
            elif entry.component and entry.component in journal.histories:
                await visit(journal, entry.component)
        # A change may have cascaded into a component that was never acted on.
        for journal in self._journals:
            mounted = journal.session.page.mounted.values()
            with_history = [each.id for each in mounted if each.manifest["history"]]
            for component in (*journal.histories, *with_history):
                await visit(journal, component)
        # The entries of a run and of its children can alternate in one history.
        previous_count = 0
        while len(self._journals) > 1 and self._change_count > previous_count:
            previous_count = self._change_count
            for key in visited:
                if self._causes.get(key) is LATER_EDIT:
                    await self._undo_component(*key)

    def list_undone(self) -> tuple[str, ...]:
        """A sub-agent counts as one call, once all of its changes are undone."""
        incomplete = {each.parent_call for each in self._root.walk() if each.has_changes}
        own = self._root.parent_call
        calls = (
            entry.call if journal.parent_call == own else journal.parent_call
            for journal, entry in self._undone
            if journal.parent_call == own or journal.parent_call not in incomplete
        )
        return tuple(dict.fromkeys(filter(None, calls)))

    def list_remaining(self) -> tuple[Remaining, ...]:
        return self._root.list_remaining(IN_PROGRESS, self._causes)

    async def _undo_tool(
        self, journal: Journal, entry: Entry, undo: Callable[[], Awaitable[object]]
    ) -> None:
        async def check_and_undo() -> bool:
            # In the undo function's own task, so that no edit comes between check and change.
            if entry.write and self._write_log.has_conflict(entry.write, self._actors):
                return False
            if entry.values is not None and entry.read_values() != entry.values:
                return False
            await undo()
            if entry.changed_values and entry.read_values() == entry.values:
                raise ToolError("It returned, and the values of `writes` are still the call's.")
            return True

        try:
            with self._write_log.block_calls():
                is_undone = await _within_the_limit(check_and_undo())
        except Exception as error:
            why = f"The undo failed: {report(error, f'The undo of {entry.tool}')}"
            self._causes[entry] = Cause("undo-failed", why)
            return
        if is_undone:
            self._record_undone(journal, entry)
        else:
            self._causes[entry] = LATER_EDIT

    async def _undo_component(self, journal: Journal, component: str) -> None:
        key, mounted = (journal, component), journal.session.page.mounted.get(component)
        if mounted is None:
            self._causes[key] = _UNMOUNTED
            return
        try:
            outcome = await _within_the_limit(mounted.driver.undo(journal.actor))
        except Exception as error:
            why = f"The undo failed: {report(error, f'Undoing in {component}')}"
            self._causes[key] = Cause("undo-failed", why, uncertain=True)
            journal.open_history(component)
            return
        self._causes.pop(key, None)
        if outcome["found"] or component in journal.histories:
            self._apply_outcome(journal, component, outcome)

    def _apply_outcome(self, journal: Journal, component: str, outcome: Undone) -> None:
        record, left = journal.open_history(component), set(outcome["left"])
        had_slots = bool(record.slots or outcome["found"])
        record.synchronize(outcome["found"], outcome["undone_before"])
        record.undone_count = outcome["undone_after"]
        self._change_count += outcome["found"] - len(left)
        if len(record.slots) > outcome["found"] and not outcome["restored"]:
            # Which entries are missing, and why, cannot be told from here.
            self._causes[journal, component] = _NOT_IN_HISTORY
            record.exhausted = not left
            return
        record.slots = [slot for index, slot in enumerate(record.slots) if index in left]
        # An act stays applied while any history entry that it added, or joined, does.
        applied = {entry for slot in record.slots for entry in slot}
        for entry in list(journal.entries.values()):
            if entry.component != component or not entry.in_history or entry in applied:
                continue
            if entry.raised and not outcome["restored"]:
                entry.in_history = False
            elif had_slots:
                self._record_undone(journal, entry)
            else:
                journal.remove_entry(entry.call)
        if problem := outcome["problem"]:
            self._causes[journal, component] = Cause("undo-failed", problem)
        elif left:
            self._causes[journal, component] = LATER_EDIT
        if not left:
            journal.histories.pop(component, None)

    def _record_undone(self, journal: Journal, entry: Entry) -> None:
        journal.remove_entry(entry.call)
        self._undone.append((journal, entry))
        self._change_count += 1


async def _within_the_limit(undoing: Awaitable[T]) -> T:
    task = asyncio.ensure_future(undoing)
    await asyncio.wait([task], timeout=UNDO_TIMEOUT_SECONDS)
    if task.cancel() or task.cancelled():
        raise ToolError(f"The undo did not finish in {UNDO_TIMEOUT_SECONDS} s.")
    return task.result()


def _notice(result: UndoResult, rollback: bool) -> str:
    opening = "A run failed and was rolled back." if rollback else "The user undid a run."
    # Only ids and names: a reason may quote the app's data.
    kept = [
        (f"{each.tool} ({each.call})" if each.call else f"a change in {each.component}")
        + " (uncertain)" * each.uncertain
        for each in result.remaining
    ]
    return f"{opening} Calls undone: {_listed(result.undone)}. Still applied: {_listed(kept)}."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTICE
    return (", ".join(names[:_NAMES_IN_A_NOTICE]) or "none") + (f" and {more} more" * (more > 0))
