"""Serves one user's sessions of an agent to any number of clients."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from pkgutil import resolve_name
from typing import Protocol, TypeAlias

from ..agent import Agent
from ..errors import Closed, InvalidValue, LimitExceeded, NotFound
from ..events import Event, SessionClosed
from ..session import Session
from ..values import Json
from .attachment import Attachment
from .connection import Connection, allowed_id
from .rpc import Defer, Peer, Send
from .tabs import TabModels

MAX_OPEN_SESSIONS = 10_000
# Each one holds a lock, and so natively a file descriptor.
IDLE_STORED_SESSIONS_KEPT_OPEN = 100

Attached: TypeAlias = dict[Session, list[Attachment]]

_EXTENSIONS = {"ag-ui": "locum.wire.ag_ui.threads:Threads"}


class Extension(Protocol):
    """Another protocol that a runtime speaks. Its module loads on first use."""

    async def respond(self, text: str, send: Callable[[str], Awaitable[None]], /) -> Json: ...


class Runtime:
    """Sessions belong to the runtime, so they outlive the clients that opened them."""

    def __init__(self, agent: Agent, user: str = "", stored: Attached | None = None) -> None:
        """A server gives all its users' runtimes the same `stored`, so that one limit holds."""
        self.agent = agent
        self.user = user
        """Set on a server, where the agent and its keys are shared with other users."""
        self.sessions: dict[str, Session] = {}
        self.attachments: Attached = {}
        self.tab_models: dict[Session, TabModels] = {}
        self._stored: Attached = {} if stored is None else stored
        self._disabled = False
        self._extensions: dict[str, Extension] = {}

    def connect(self, send: Send, defer: Defer | None = None) -> Peer:
        """Accept a client. Feed its frames to `receive`, and `close` the peer if it vanishes."""
        return Connection(self, send, defer).peer

    def extension(self, name: str) -> Extension:
        if name not in _EXTENSIONS:
            raise NotFound(f"There is no extension {name[:200]!r}.")
        if name not in self._extensions:
            self._extensions[name] = resolve_name(_EXTENSIONS[name])(self)
        return self._extensions[name]

    def create(self, forked_from: Session | None = None) -> Session:
        self._make_room()
        return self._adopt(forked_from.fork() if forked_from else self.agent.session())

    def find(self, session_id: str) -> Session | None:
        session = self.sessions.get(session_id)
        if session and session.closed and not session.recorder:
            raise Closed(f"The session {session_id!r} is closing.")
        return None if session is None or session.closed else session

    async def open(self, session_id: str, forked_from: Session | None, *, create: bool) -> Session:
        if forked_from and self.find(session_id):
            raise InvalidValue(f"The session {session_id!r} already exists.")
        self._make_room()
        stored = self.agent.sessions
        session = await stored.open(
            allowed_id(session_id), user=self.user, fork_of=forked_from, create=create
        )
        return session if session in self.attachments else self._adopt(session)

    def switch(self, on: bool) -> None:
        if not self.user:
            return self.agent.enable() if on else self.agent.disable()
        self._disabled = not on
        for session in self.sessions.values():
            session.disabled = self._disabled
            if self._disabled:
                session.runs.drop_all("killed")

    def _adopt(self, session: Session) -> Session:
        def forget_once_closed(event: Event) -> None:
            if type(event) is SessionClosed:
                if self.sessions.get(session.id) is session:  # It may be open again by now.
                    del self.sessions[session.id]
                del self.attachments[session]
                self.tab_models.pop(session, None)
                self._stored.pop(session, None)

        self.sessions[session.id] = session
        self.attachments[session] = []
        if session.recorder:
            self._stored[session] = self.attachments[session]
        session.disabled = self._disabled
        session.log.listen(forget_once_closed)
        if not self.user:
            self.tab_models[session] = TabModels(session)
            session.log.listen(self.tab_models[session].handle_event)
        return session

    def _make_room(self) -> None:
        idle = list(islice(_idle(self._stored), IDLE_STORED_SESSIONS_KEPT_OPEN * 2))
        for session in idle[:-IDLE_STORED_SESSIONS_KEPT_OPEN]:
            session.begin_closing()
        if len(self.sessions) >= MAX_OPEN_SESSIONS:
            oldest = next(_idle(self.attachments), None)
            if oldest is None:
                raise LimitExceeded(f"{MAX_OPEN_SESSIONS} sessions are open. Close some.")
            oldest.begin_closing()


def _idle(sessions: Attached) -> Iterator[Session]:
    """Those with no client and nothing under way, nor anything that is unsaved, oldest first."""
    for session, clients in sessions.items():
        if clients or session.closed or len(session.runs.open) > len(session.runs.held):
            continue
        if session.recorder and session.recorder.error:
            continue
        if all(job.done and session.recorder for job in session.jobs):
            yield session
