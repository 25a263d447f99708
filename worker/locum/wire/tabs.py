"""A run uses the model, endpoint and key of the tab that started it.

One tab's runtime serves a stored session, and other tabs are its guests. A guest sends its own
runs' model requests, so its key never leaves it.
"""

from contextvars import ContextVar

from ..events import Event, RunStarted
from ..models import resolve_model
from ..models.base import Model
from ..models.selection import describe_model
from ..session import Session
from .rpc import Peer
from .streams import Streams


class GuestTab:
    def __init__(self, peer: Peer) -> None:
        self.streams = Streams(peer)
        self.upstreams: frozenset[str] = frozenset()
        """The names of the upstreams that this tab has an endpoint for."""


current_guest: ContextVar[GuestTab | None] = ContextVar("current_guest", default=None)
"""Set during a guest's request. Runs, sub-agents and jobs inherit it. None is the owning tab."""


class TabModels:
    """Keeps each tab's choice of model, and sets `session.model` to it when its run starts."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._default = session.model
        self._active_tab: GuestTab | None = None
        self._models: dict[GuestTab | None, Model] = {}

    def set_model(self, name: str, *, is_stored: bool) -> None:
        tab, resolved = current_guest.get(), resolve_model(name)
        if is_stored and not self._session.closed:
            self._session.log.append(describe_model(resolved, is_named=True))
            self._default = resolved
        if self._session.current is None:
            self._activate_tab(tab)
        if tab is self._active_tab:
            self._session.use_model(resolved)
        else:
            self._models[tab] = resolved

    def handle_event(self, event: Event) -> None:
        if type(event) is RunStarted and (run := self._session.current):
            self._activate_tab(run.variables.get(current_guest))

    def _activate_tab(self, tab: GuestTab | None) -> None:
        if tab is not self._active_tab:
            self._models[self._active_tab], self._active_tab = self._session.model, tab
            self._session.use_model(self._models.pop(tab, self._default))
