"""Requests to one client on behalf of one session. They all end when the client lets it go."""

import asyncio
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from ..delegation.actors import ActorToken, actor_of
from ..errors import ArgumentsRejected, Closed, LocumError, NotExecuted
from ..exclusive_slot import is_stopped_in_slot
from ..failures import failing_fast, invalid
from ..values import portable_record
from .rpc import INVALID, NOT_FOUND, Peer, RpcError
from .schema import PAGE_METHODS, WireActor

_EXECUTIONS = ("tool.execute", "component.act")


def wire_actor(token: ActorToken) -> WireActor:
    actor = actor_of(token)
    assert actor.run and actor.initiative
    return {"run": actor.run, "initiative": actor.initiative}


@cache
def _validator_for(method: str) -> SchemaValidator:
    return failing_fast(TypeAdapter(PAGE_METHODS[method][1]).core_schema)


class PageLink:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._cut = False
        self._pending: set[asyncio.Future[Any]] = set()

    async def checked_request(self, method: str, params: object, subject: str) -> Any:
        """Parts of a reply go into the log, which has to stay readable."""
        reply = portable_record(await self.request(method, params, subject))
        try:
            return _validator_for(method).validate_python(reply)
        except ValidationError as error:
            raise invalid(f"reply from the page to {method} for {subject}", error) from None

    async def request(self, method: str, params: object, subject: str) -> Any:
        if self._cut or self._peer.closed:
            raise NotExecuted(f"The page that supplied {subject} has left, so it did not run.")
        reply = self._peer.request(method, params)
        self._pending.add(reply)
        try:
            return await (self._await_end(reply) if method in _EXECUTIONS else reply)
        except Closed:
            raise LocumError(
                f"The page that supplied {subject} left during the call. Its effects are unknown."
            ) from None
        except RpcError as error:
            if error.code == INVALID:
                raise ArgumentsRejected(str(error)) from None
            if error.code == NOT_FOUND:
                raise NotExecuted(str(error)) from None
            raise
        finally:
            self._pending.discard(reply)

    async def _await_end(self, reply: "asyncio.Future[Any]") -> Any:
        """A stopped exclusive call keeps its slot until its code on the page has returned."""
        try:
            return await asyncio.shield(reply)
        except asyncio.CancelledError:
            if is_stopped_in_slot():
                self._peer.request_abort(reply)
                with suppress(LocumError):
                    await reply
            reply.cancel()
            raise

    def cut(self) -> None:
        self._cut = True
        for reply in self._pending:
            if not reply.done():
                reply.set_exception(Closed("The client has detached."))
