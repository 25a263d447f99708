"""One end of a JSON-RPC connection. Every request settles: by reply, by abort, or on close."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from ..errors import Busy, Closed, InvalidValue, LimitExceeded, LocumError, NotFound, StorageError
from ..failures import report
from ..values import Json
from .frames import Unreadable, frames_of, messages_in
from .outbox import Outbox

ABORT = "rpc.abort"
MAX_PENDING_REQUESTS = 50_000

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601
INVALID = -32602
INTERNAL = -32603
ABORTED = -32800
FAILED = 1
NOT_FOUND = 3
_CODES: dict[type[LocumError], int] = {
    InvalidValue: INVALID,
    Closed: 2,
    NotFound: NOT_FOUND,
    LimitExceeded: 4,
    StorageError: 5,
    Busy: 6,
}
_ID_TYPES = (int, str, type(None))

Send: TypeAlias = Callable[[str, list[bytes]], None]
Handler: TypeAlias = Callable[[str, Json, bytes | None], object]
Defer: TypeAlias = Callable[[Callable[[], None]], object]


class RpcError(LocumError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(slots=True)
class WithBytes:
    """A result whose bytes travel beside the JSON."""

    value: Json
    data: bytes


@dataclass(slots=True)
class AtReply:
    """A result that is computed as its reply is queued, so that no message comes between."""

    compute: Callable[[], object]


class Peer:
    """Messages queue up and leave as one frame: a JSON array, and the buffers that it names."""

    def __init__(self, send: Send, handle: Handler, defer: Defer | None = None) -> None:
        self.closed: str | None = None
        self.close_listeners: list[Callable[[], None]] = []
        self.awaiting_reply: dict[int, asyncio.Future[Any]] = {}
        self.answering: dict[int | str, asyncio.Task[object]] = {}
        self._send = send
        self._handle = handle
        self._defer: Defer = defer or asyncio.get_running_loop().call_soon
        self._outbox = Outbox(self._flush_soon)
        self._flush_due = False
        self._last_id = 0

    def notify(self, method: str, params: object, data: bytes | None = None) -> None:
        self._post({"method": method, "params": params}, data)

    def is_last_unsent(self, params: object) -> bool:
        """Whether these params can still be added to, without overtaking another message."""
        return self._outbox.ends_with(params)

    def hold_until(self, commit: "asyncio.Future[None]") -> None:
        """Replies and notifications from here on wait for it. Requests do not."""
        self._outbox.hold_until(commit)

    def request(
        self, method: str, params: object, data: bytes | None = None
    ) -> "asyncio.Future[Any]":
        """Cancelling the future aborts the request on the other side."""
        if self.closed:
            raise Closed(self.closed)
        self._last_id = request_id = self._last_id + 1
        reply: asyncio.Future[Any] = asyncio.Future()
        self.awaiting_reply[request_id] = reply
        reply.add_done_callback(partial(self._abort_if_unanswered, request_id))
        self._post({"id": request_id, "method": method, "params": params}, data, urgent=True)
        return reply

    def request_abort(self, reply: "asyncio.Future[Any]") -> None:
        """Abort the request on the other side, and still accept its reply."""
        for request_id, pending in self.awaiting_reply.items():
            if pending is reply:
                self._post({"method": ABORT, "params": {"id": request_id}}, None, urgent=True)

    def receive(self, text: str, buffers: Sequence[bytes] = ()) -> None:
        try:
            messages = messages_in(text)
        except LimitExceeded as error:
            return self._fail(None, error)
        except ValueError as error:
            return self._fail(None, RpcError(PARSE_ERROR, f"The frame cannot be read: {error}"))
        for message in messages:
            if self.closed:
                return
            if type(message) is not Unreadable:
                self._receive_one(message, buffers)
            elif message.is_request or message.id is None:
                self._fail(message.id, RpcError(PARSE_ERROR, message.problem))
            else:
                failure = {"code": PARSE_ERROR, "message": message.problem}
                self._settle(message.id, {"error": failure}, None)

    def flush(self) -> None:
        self._flush_due = False
        try:
            for frame in frames_of(self._outbox.take()):
                self._send(*frame)
                if self.closed:
                    break
        except Exception as error:
            # The frame may have held replies, so only closing keeps anyone from waiting for ever.
            self.close(f"A message could not be sent: {report(error, 'Sending a frame')}")

    def close(self, reason: str) -> None:
        if self.closed:
            return
        self.closed = reason
        self._outbox.clear()
        awaiting, self.awaiting_reply = self.awaiting_reply, {}
        for reply in awaiting.values():
            if not reply.done():
                reply.set_exception(Closed(reason))
        for task in self.answering.values():
            task.cancel()
        for listener in self.close_listeners:
            listener()

    def _abort_if_unanswered(self, request_id: int, reply: object) -> None:
        if self.awaiting_reply.pop(request_id, None):
            self._post({"method": ABORT, "params": {"id": request_id}}, None, urgent=True)

    def _receive_one(self, message: Any, buffers: Sequence[bytes]) -> None:
        request_id = message.get("id") if isinstance(message, dict) else None
        if not isinstance(message, dict) or type(request_id) not in _ID_TYPES:
            return self._fail(None, RpcError(INVALID_REQUEST, "This is not a JSON-RPC message."))
        index = message.get("bytes")
        data = buffers[index] if type(index) is int and 0 <= index < len(buffers) else None
        method, params = message.get("method"), message.get("params", {})
        if method is None and ("result" in message or "error" in message):
            return self._settle(request_id, message, data)
        try:
            if not isinstance(method, str) or request_id in self.answering:
                raise RpcError(INVALID_REQUEST, "A request needs a method and an unused id.")
            if method == ABORT:
                self._abort(params)
                return self._reply(request_id, None)
            result = self._handle(method, params, data)
        except Exception as error:
            return self._fail(request_id, error)
        if not isinstance(result, Coroutine):
            return self._reply(request_id, result)
        if request_id is None:
            result.close()
            return self._fail(None, RpcError(INVALID_REQUEST, f"{method} needs an id."))
        if len(self.answering) >= MAX_PENDING_REQUESTS:
            result.close()
            problem = f"{MAX_PENDING_REQUESTS} requests of this client are already waiting."
            return self._fail(request_id, LimitExceeded(problem))
        task = self.answering[request_id] = asyncio.create_task(result)
        task.add_done_callback(partial(self._answer, request_id))

    def _abort(self, params: Json) -> None:
        if not isinstance(params, dict) or not isinstance(params.get("id"), int | str):
            raise InvalidValue(f"{ABORT} needs the id of a request.")
        if task := self.answering.get(params["id"]):
            task.cancel()

    def _answer(self, request_id: int | str, task: "asyncio.Task[object]") -> None:
        del self.answering[request_id]
        if task.cancelled():
            self._fail(request_id, RpcError(ABORTED, "The request was aborted."))
        elif error := task.exception():
            self._fail(request_id, error)
        else:
            self._reply(request_id, task.result())

    def _settle(self, request_id: Any, message: dict[str, Any], data: bytes | None) -> None:
        reply = self.awaiting_reply.pop(request_id, None)
        if reply is None or reply.done():
            return  # It was aborted, and the reply crossed the abort on the way.
        if "result" in message:
            result = message["result"]
            reply.set_result(result if data is None else WithBytes(result, data))
        else:
            error = message["error"] if isinstance(message["error"], dict) else {}
            problem = str(error.get("message", "The reply is an error with no message."))
            reply.set_exception(RpcError(error.get("code", INTERNAL), problem))

    def _reply(self, request_id: int | str | None, result: object) -> None:
        if request_id is None or self.closed:
            return
        if isinstance(result, AtReply):
            try:
                result = result.compute()
            except Exception as error:
                return self._fail(request_id, error)
        if isinstance(result, WithBytes):
            self._post({"id": request_id, "result": result.value}, result.data)
        else:
            self._post({"id": request_id, "result": result}, None)

    def _fail(self, request_id: int | str | None, error: BaseException) -> None:
        code = INTERNAL
        if isinstance(error, LocumError):
            code = error.code if isinstance(error, RpcError) else _CODES.get(type(error), FAILED)
        failure = {"code": code, "message": report(error, "Handling a request")}
        self._post({"id": request_id, "error": failure}, None)

    def _post(self, message: dict[str, Any], data: bytes | None, *, urgent: bool = False) -> None:
        if not self.closed:
            message["jsonrpc"] = "2.0"
            self._outbox.add(message, data, urgent=urgent)

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._defer(self.flush)
