"""AG-UI over HTTP. The runtime writes the events, and this moves them."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from locum.failures import invalid
from locum.wire.server import Runtime

from ..model_requests import Refusal
from ..request_bodies import json_body
from .visitors import get_thread_user

if TYPE_CHECKING:
    from locum.wire.ag_ui.threads import Threads

_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}


class AgUiEndpoint:
    def __init__(self, runtime_of: Callable[[str], Runtime]) -> None:
        self._runtime_of = runtime_of
        self._in_use: set[Threads] = set()

    async def respond(self, request: Request, user: str | None) -> Response:
        from locum.wire.ag_ui.request import MAX_REQUEST_BYTES

        body = await json_body(request, MAX_REQUEST_BYTES)
        user = user or get_thread_user(_parse_thread_id(body))
        threads = cast("Threads", self._runtime_of(user).extension("ag-ui"))
        self._in_use.add(threads)
        return _RunResponse(threads, body)

    def stop(self) -> None:
        for threads in self._in_use:
            threads.stop()


class _ThreadRequest(BaseModel):
    threadId: str


def _parse_thread_id(body: bytes) -> str:
    try:
        return _ThreadRequest.model_validate_json(body).threadId
    except ValidationError as error:
        raise Refusal(400, str(invalid("request", error))) from None


class _RunResponse(Response):
    """Its status is known only once the run has begun, or has been refused."""

    def __init__(self, threads: "Threads", request_body: bytes) -> None:
        self.raw_headers = [(b"cache-control", b"no-store")]
        self._threads = threads
        self._request_body = request_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with asyncio.TaskGroup() as tasks:
            answering = tasks.create_task(self._answer(scope, receive, send))
            # The body has been read, so this waits until the client goes or has its answer.
            await receive()
            answering.cancel()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def send_events(text: str) -> None:
            nonlocal begun
            if not begun:
                begun = True
                self.headers.update(_HEADERS)
                await send(
                    {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                )
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        if refused := await self._threads.respond(self._request_body, send_events):
            await PlainTextResponse(refused["text"], refused["status"], self.headers)(
                scope, receive, send
            )
        else:
            await send({"type": "http.response.body"})
