"""Keeps a session's exclusive calls from overlapping, across steps and runs.

A call shares the slot with the calls that it opens, and with those of a run or job that it awaits.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .failures import logger

STOP_TIMEOUT_SECONDS = 5.0
"""How long a call waits for a stopped call that is still running."""

_WARNING_SECONDS = 10

_enclosing_claims: ContextVar[tuple["Claim", ...]] = ContextVar("enclosing_claims", default=())
_groups: ContextVar[tuple[str, ...]] = ContextVar("groups", default=())


class Claim:
    """One exclusive call's request for the slot."""

    __slots__ = (
        *("ancestors", "awaited_groups", "call_id", "granted", "groups"),
        *("is_released", "is_stopped", "slot", "tool_name"),
    )

    def __init__(self, slot: "ExclusiveSlot", call_id: str, tool_name: str) -> None:
        self.slot = slot
        self.call_id = call_id
        self.tool_name = tool_name
        self.is_stopped = False
        self.is_released = False
        self.ancestors = tuple(each for each in _enclosing_claims.get() if not each.is_released)
        self.groups = _groups.get()
        self.awaited_groups: list[str] = []
        self.granted: asyncio.Future[None] | None = None

    def enter(self) -> None:
        """From here on, calls that the current task opens run inside this claim's slot."""
        self.is_released = False
        _enclosing_claims.set((*self.ancestors, self))

    def blocks(self, other: "Claim") -> bool:
        return self not in other.ancestors and not any(
            group in other.groups for group in self.awaited_groups
        )


def is_stopped_in_slot() -> bool:
    """Whether the current task belongs to an exclusive call that has been asked to stop."""
    claims = _enclosing_claims.get()
    return bool(claims) and claims[-1].is_stopped and not claims[-1].is_released


def join_group(group: str, *, inherit: bool = False) -> None:
    """Name the run or the job that the current task's calls belong to."""
    _groups.set((*_groups.get(), group) if inherit else (group,))


@contextmanager
def share_slot_with(group: str) -> Iterator[None]:
    """An exclusive call that awaits a run or a job must not block that one's calls."""
    claims = _enclosing_claims.get()
    for claim in claims:
        claim.awaited_groups.append(group)
        claim.slot.admit_next()
    try:
        yield
    finally:
        for claim in claims:
            claim.awaited_groups.remove(group)


class ExclusiveSlot:
    """First come, first served."""

    def __init__(self) -> None:
        self._holders: list[Claim] = []
        self._waiters: dict[Claim, None] = {}
        self._reported_holder: Claim | None = None

    def try_acquire(self, claim: Claim) -> bool:
        if claim not in self._holders:
            if self._get_blockers(claim):
                return False
            self._holders.append(claim)
        return True

    async def acquire(self, claim: Claim) -> Claim | None:
        """Return None once acquired, or else the stopped holder that has not ended in time."""
        if self.try_acquire(claim):
            return None
        granted = claim.granted = asyncio.Future()
        self._waiters[claim] = None
        waited_seconds = 0.0
        while not granted.done():
            blockers = self._get_blockers(claim)
            if blockers and waited_seconds >= _WARNING_SECONDS:
                self._warn_once(blockers[-1], claim)
            stopped = [each for each in blockers if each.is_stopped]
            await asyncio.wait([granted], timeout=STOP_TIMEOUT_SECONDS)
            if stopped and stopped[0] in self._holders and not granted.done():
                return stopped[0]
            waited_seconds += STOP_TIMEOUT_SECONDS
        return None

    def release(self, claim: Claim) -> None:
        """Remove the claim, whether it holds the slot, waits for it or neither."""
        self._waiters.pop(claim, None)
        if claim in self._holders:
            self._holders.remove(claim)
            claim.is_released = True
            self.admit_next()

    def admit_next(self) -> None:
        # A new holder has opened no call yet, so at most one waiter can enter.
        if waiter := next((each for each in self._waiters if not self._get_blockers(each)), None):
            del self._waiters[waiter]
            self._holders.append(waiter)
            assert waiter.granted is not None
            waiter.granted.set_result(None)

    def _get_blockers(self, claim: Claim) -> list[Claim]:
        return [holder for holder in self._holders if holder.blocks(claim)]

    def _warn_once(self, holder: Claim, waiter: Claim) -> None:
        """The holder may depend on the waiter in a way that Locum cannot see."""
        if holder is not self._reported_holder:
            self._reported_holder = holder
            logger.warning(
                "The call to %s is waiting for the exclusive tool %s. If that tool is waiting for "
                "this call, declare one of them parallel, or on a page use withActor().",
                waiter.tool_name,
                holder.tool_name,
            )
