"""The wire protocol on a WebSocket. A frame's buffers go first, each as a binary message."""

import asyncio
from collections import deque
from contextlib import suppress

from pydantic import TypeAdapter
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.websockets import WebSocket, WebSocketDisconnect

from locum.waiting import Signal
from locum.wire.server import Runtime

from ..access import Access
from ..model_requests import Refusal
from .visitors import UserResolver

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_UNSENT_BYTES = 512 * 2**20

_GREETING_SECONDS = 10
_MAX_GREETING_CHARS = 16 * 2**10
_REFUSED, _TOO_BIG, _TRY_AGAIN = 1008, 1009, 1013
_HEADERS = TypeAdapter(dict[str, str])
# A page cannot set these on a request, so a hook or a gateway may rely on them.
_NOT_THE_CLIENTS = ("host", "origin", "cookie", "forwarded", "x-forwarded-", "x-real-ip")


async def admit(socket: WebSocket, access: Access, users: UserResolver) -> str | None:
    """The first message holds the headers that a browser cannot put in the handshake."""
    scope = {**socket.scope, "type": "http", "method": "GET", "headers": list(socket.headers.raw)}
    await socket.accept()
    try:
        access.cors_headers(Request(scope))
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting = (await socket.receive_text())[:_MAX_GREETING_CHARS]
            headers = MutableHeaders(scope=scope)
            for name, value in _HEADERS.validate_json(greeting).items():
                if not name.lower().startswith(_NOT_THE_CLIENTS):
                    headers.setdefault(name, value)
        except (TimeoutError, KeyError, ValueError):
            raise Refusal(400, "The first message must be a JSON object of headers.") from None
        user = await users.get_socket_user(Request(scope))
        await socket.send_text("[]")
        return user
    except Refusal as refusal:
        await socket.close(_REFUSED, refusal.body)
    except WebSocketDisconnect:
        pass
    return None


class SocketClient:
    def __init__(self, socket: WebSocket, runtime: Runtime) -> None:
        self._socket = socket
        self._unsent: deque[str | bytes] = deque()
        self._unsent_bytes = 0
        self._changed = Signal()
        self._code = 1000
        self._peer = runtime.connect(self._queue)

    async def attend(self) -> None:
        tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._write())]
        self._peer.close_listeners.append(tasks[1].cancel)  # type: ignore[arg-type]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._peer.close("The client has gone.")
            tasks[0].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(RuntimeError, WebSocketDisconnect):
            await self._socket.close(self._code)

    def _queue(self, text: str, buffers: list[bytes]) -> None:
        # A client that does not read is dropped, and goes on from its cursor if it comes back.
        if self._unsent_bytes > MAX_UNSENT_BYTES:
            self._code = _TRY_AGAIN
            return self._peer.close("The client does not keep up.")
        self._unsent += [*buffers, text]
        self._unsent_bytes += len(text) + sum(map(len, buffers))
        self._changed.fire()

    async def _write(self) -> None:
        while True:
            while not self._unsent:
                await self._changed.wait()
            message = self._unsent.popleft()
            kind = "text" if isinstance(message, str) else "bytes"
            await self._socket.send({"type": "websocket.send", kind: message})
            self._unsent_bytes -= len(message)

    async def _read(self) -> None:
        buffers: list[bytes] = []
        size = 0
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            if message.get("text") is not None:
                self._peer.receive(message["text"], buffers)
                buffers, size = [], 0
                continue
            buffers.append(message["bytes"])
            size += len(message["bytes"]) + 64
            if size > 4 * MAX_MESSAGE_BYTES:
                self._code = _TOO_BIG
                return
