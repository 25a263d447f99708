"""The order of the calls that changed the app's Python state.

An `undo=` function has no history to consult, and typically restores an earlier value. So it may
run only while no later call that could have written the same state is still applied.
"""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, count, takewhile
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from ..waiting import Signal
from .actors import ActorToken

if TYPE_CHECKING:
    from ..session import Session

MAX_WRITES = 100_000

_clock = count(1)
_inside_undo = ContextVar("inside_undo", default=False)
_logs: "WeakValueDictionary[tuple[object, int, int], WriteLog]" = WeakValueDictionary()


def get_tick() -> int:
    return next(_clock)


@dataclass(slots=True, eq=False)
class Write:
    """It refers to no session, since it can outlive its own."""

    actors: tuple[ActorToken, ...]
    """Of its run, and then of that run's ancestors."""
    reversible: bool
    keys: frozenset[object] | None
    """From the tool's `writes` function. None means that it may have written anything."""
    started: int
    ended: int | None = None

    def is_overwritten_by(self, other: "Write", undoing: Collection[ActorToken]) -> bool:
        """Precondition: `other` is running, or ended after this one started."""
        if not self._may_overlap(other):
            return False
        if other.actors[0] not in undoing:
            is_caller = other.actors[0] in self.actors and other.started < self.started
            return not (is_caller and other.ended is None)
        # Both belong to this undo step. Only a later undo function could bring this write back.
        if not other.reversible:
            return False
        if other.ended is None or other.ended > (self.ended or 0):
            return True
        # They ran concurrently. That is safe for a nested call, and for what `parallel` allows.
        if other.actors[0] is self.actors[0]:
            return self.keys is not None and other.keys is not None
        return self.actors[0] not in other.actors

    def _may_overlap(self, other: "Write") -> bool:
        if self.keys is None:
            return other.keys != frozenset()
        if other.keys is None:
            # What a finished call changed shows in the values, which the undo compares.
            return other.reversible or other.ended is None
        return not self.keys.isdisjoint(other.keys)


class WriteLog:
    def __init__(self) -> None:
        self._running: set[Write] = set()
        self._ended: dict[Write, None] = {}
        self._undo_count = 0
        self._undo_ended = Signal()

    @property
    def blocks_calls(self) -> bool:
        """A call that started now could be overwritten by the undo function that is running."""
        return self._undo_count > 0 and not _inside_undo.get()

    async def wait_for_undo(self) -> None:
        await self._undo_ended.wait()

    @contextmanager
    def block_calls(self) -> Iterator[None]:
        token = _inside_undo.set(True)
        self._undo_count += 1
        try:
            yield
        finally:
            self._undo_count -= 1
            self._undo_ended.fire()
            _inside_undo.reset(token)

    def add(self, write: Write) -> None:
        # A call that an undo function makes is part of that undo, and no later edit.
        if not (self._undo_count and _inside_undo.get()):
            self._running.add(write)

    def end(self, write: Write) -> None:
        write.ended = get_tick()
        is_needed = any(each.reversible for each in chain(self._running, self._ended))
        if write in self._running and is_needed:
            self._ended[write] = None
            if len(self._ended) > MAX_WRITES:
                del self._ended[next(iter(self._ended))]
        self._running.discard(write)

    def remove(self, write: Write) -> None:
        self._running.discard(write)
        self._ended.pop(write, None)

    def has_conflict(self, write: Write, undoing: Collection[ActorToken]) -> bool:
        """`undoing` has the actors of the runs in this undo step."""
        if write not in self._ended:
            return True  # It was evicted, so what followed it is not known.
        later = takewhile(lambda each: (each.ended or 0) > write.started, reversed(self._ended))
        return any(
            write.is_overwritten_by(other, undoing)
            for other in chain(self._running, later)
            if other is not write
        )


def get_write_log(session: "Session") -> WriteLog:
    """An agent's sessions share their state, and so a log, unless each has its own `deps`."""
    key = asyncio.get_running_loop(), id(session.agent), id(session.deps)
    return _logs.setdefault(key, WriteLog())
