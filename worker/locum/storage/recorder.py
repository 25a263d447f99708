"""Writes a session to its store, behind its back and many changes at a time."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from time import time
from typing import TYPE_CHECKING

from ..errors import StorageError
from ..events import Event, JobChanged, RunQueued, StorageChanged, Stored, StoredEvent
from ..failures import logger, report
from ..waiting import Signal
from .format import SessionInfo, records_of
from .store import Store

if TYPE_CHECKING:
    from ..session import Session

STALL_SECONDS = 10.0
RETRY_SECONDS = 1.0
LIVE_JOB_SECONDS = 1.0

_TITLE_CHARS = 80


def info_of(session_id: str, events: list[StoredEvent]) -> SessionInfo:
    prompts = (each.prompt for each in events if type(each) is RunQueued and each.prompt)
    title = next(prompts, "")[:_TITLE_CHARS]
    return SessionInfo(session_id, title, events[-1].at if events else 0.0, len(events))


class Recorder:
    """After a failure everything stays in memory, and is written once the store works again."""

    def __init__(
        self, session: "Session", store: Store, key: str, on_end: Callable[[], object]
    ) -> None:
        self.error: str | None = None
        self.committed = len(session.log.events)
        self._session = session
        self._store = store
        self._key = key
        self._on_end = on_end
        self._title = info_of(session.id, session.log.events).title
        self._files: set[str] = set()
        self._jobs: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self._next: asyncio.Future[None] | None = None
        self._under_way: asyncio.Future[None] | None = None
        self._later: asyncio.TimerHandle | None = None
        self._wanted = Signal()
        self._closing = False
        self._writer = asyncio.create_task(self._keep_writing(), context=Context())
        session.log.listeners = (self._note_event, *session.log.listeners)
        session.files.on_change = self.note_file

    @property
    def pending(self) -> "asyncio.Future[None] | None":
        """Done once all that has happened is written, or has failed to be. Never cancel it."""
        return None if self.error else self._next or self._under_way

    async def saved(self) -> None:
        stalled = self._under_way and self._under_way.done()
        if not stalled:
            self.flush()
            if commit := self._next or self._under_way:
                await asyncio.shield(commit)
        if self.error:
            raise StorageError(self.error)
        if self._closing and not self._session.closed:
            raise StorageError(f"The session {self._session.id} is being shut down.")

    def flush(self) -> None:
        """Start the commit of any changes that wait for a timer."""
        if self._jobs or self.error:
            self._want_commit()

    def note_everything(self) -> None:
        self._files |= self._session.files.kept.keys()
        self.committed = 0
        self._note_change()

    def note_file(self, file_id: str) -> None:
        self._files.add(file_id)
        self._note_change()

    def note_job(self, job_id: str) -> None:
        """Its output is written now and then, and with its next change of state."""
        self._jobs.add(job_id)
        self._commit_after(LIVE_JOB_SECONDS)

    async def close(self) -> None:
        """Write what has happened so far, and give up the lock."""
        if not self._closing:
            self.flush()
            self._closing = True
            self._wanted.fire()
        await asyncio.wait([self._writer], timeout=STALL_SECONDS)

    def _note_event(self, event: Event) -> None:
        if isinstance(event, Stored):
            if type(event) is JobChanged:
                self._jobs.add(event.job.id)
            self._note_change()

    def _note_change(self) -> None:
        if self.error:
            self._commit_after(RETRY_SECONDS)
        elif self._next is None:
            self._want_commit()

    def _commit_after(self, seconds: float) -> None:
        if self._later is None and not self._closing:
            self._later = self._loop.call_later(seconds, self._commit_now)

    def _commit_now(self) -> None:
        self._later = None
        self.flush()

    def _want_commit(self) -> None:
        if self._next is None and not self._closing:
            self._next = asyncio.Future()
            self._wanted.fire()

    async def _keep_writing(self) -> None:
        try:
            while self._next or not self._closing:
                if self._next is None:
                    await self._wanted.wait()
                    continue
                self._under_way, self._next = self._next, None
                await self._commit()
                self._release(self._under_way)
                self._under_way = None
        finally:
            self._closing = True
            self._release(self._under_way, self._next)
            self._under_way = self._next = None
            if self._later:
                self._later.cancel()
            self._session.log.stop_listening(self._note_event)
            self._on_end()
            with suppress(StorageError):
                await self._store.unlock(self._key)

    async def _commit(self) -> None:
        session = self._session
        events, files, jobs = session.log.events[self.committed :], self._files, self._jobs
        self._files, self._jobs = set(), set()
        stall = self._loop.call_later(STALL_SECONDS, self._give_up_waiting)
        try:
            self._title = self._title or info_of(session.id, events).title
            info = SessionInfo(session.id, self._title, time(), len(session.log.events))
            changed_files = {name: session.files.kept.get(name) for name in files}
            changed_jobs = {name: session.jobs.record_of(name) for name in jobs}
            await self._store.write(
                self._key, records_of(info, events, changed_files, changed_jobs)
            )
        except Exception as error:
            self._files |= files
            self._jobs |= jobs
            self._set_error(report(error, "Saving a session"))
            self._commit_after(RETRY_SECONDS)
        else:
            self.committed += len(events)
            if self._files or self.committed < len(session.log.events):
                self._want_commit()  # What came during a failure has asked for none.
            self._set_error(None)
        finally:
            stall.cancel()

    def _give_up_waiting(self) -> None:
        self._set_error(f"The storage has not answered in {STALL_SECONDS:g} s.")
        self._release(self._under_way, self._next)
        self._next = self._next and asyncio.Future()

    def _set_error(self, cause: str | None) -> None:
        error = cause and f"The session {self._session.id} cannot be saved. {cause}"
        if error != self.error:
            self.error = error
            if error:
                logger.warning("%s", error)
            self._session.log.publish(StorageChanged(error, self.committed), None)

    @staticmethod
    def _release(*commits: "asyncio.Future[None] | None") -> None:
        for commit in commits:
            if commit and not commit.done():
                commit.set_result(None)
