"""One client's hold on one session: the events it is sent, and its waits."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import Closed
from ..events import Event, SessionClosed, StorageChanged, Stored
from ..session import Session
from .rpc import Peer
from .schema import Cursor, SessionEvents, Snapshot
from .supply import Supply

if TYPE_CHECKING:
    from ..components.guest import Guest

T = TypeVar("T")


def snapshot_of(session: Session, after: Cursor | None) -> Snapshot:
    log, seq = session.log, after["seq"] if after else 0
    if after and seq and (seq > len(log.events) or log.events[seq - 1].at != after["at"]):
        raise Closed(f"The session {session.id} is not as this client last saw it. Open it again.")
    events = log.replay(log.feed, seq)
    if session.recorder and session.recorder.error:
        events.append(StorageChanged(session.recorder.error, session.recorder.committed))
    return {"session": session.id, "events": events}


class Attachment:
    def __init__(
        self,
        peer: Peer,
        session: Session,
        everyone: list["Attachment"],
        on_closed: Callable[[], object],
    ) -> None:
        self.session = session
        self.supply: Supply = Supply(peer, session, lambda: [each.supply for each in everyone])
        self._peer = peer
        self._everyone = everyone
        self._on_closed = on_closed
        self._released = False
        self._waits: set[asyncio.Task[Any]] = set()
        self._batch: SessionEvents = {"session": session.id, "events": []}
        everyone.append(self)
        session.log.listen(self._forward)

    @cached_property
    def guest(self) -> "Guest":
        """The agent of this client's browser."""
        from ..components.guest import Guest

        return Guest(self.session)

    def hold_until_stored(self) -> None:
        """A client is told only what is stored, so that no crash can take it back."""
        if commit := self.session.recorder and self.session.recorder.pending:
            self._peer.hold_until(commit)

    def attend(self, on: bool) -> None:
        reviewers = self.session.reviews.remote_reviewers
        (reviewers.add if on else reviewers.discard)(self)

    async def wait(self, waiting: Callable[[], Awaitable[T]]) -> T:
        """A wait of this client's, which ends if it detaches."""
        task = asyncio.current_task()
        assert task is not None
        if self._released and not self.session.closed:
            raise Closed("This client detached from the session.")
        self._waits.add(task)
        try:
            return await waiting()
        finally:
            self._waits.discard(task)

    def release(self) -> None:
        self._released = True
        self.session.log.stop_listening(self._forward)
        self.attend(False)
        self._everyone.remove(self)
        self.supply.withdraw()
        # When the session closes, each wait ends by itself, with the job's real outcome.
        for task in () if self.session.closed else self._waits:
            task.cancel()

    def _forward(self, event: Event) -> None:
        if self.session.recorder and isinstance(event, Stored):
            self.hold_until_stored()
        if self._peer.is_last_unsent(self._batch):
            self._batch["events"].append(event)
        else:
            self._batch = {"session": self.session.id, "events": [event]}
            self._peer.notify("session.events", self._batch)
        if type(event) is SessionClosed:
            self._on_closed()
