"""Sends model and MCP requests through the page, which holds the URL and the credential."""

from collections.abc import Callable

from ..errors import Closed, LocumError, ModelError
from ..host import McpRequest, ModelProtocol
from ..models.provider_errors import http_error
from ..values import Json
from .rpc import INVALID, UNKNOWN_METHOD, Defer, Peer, RpcError, Send, WithBytes
from .schema import ModelResponse
from .streams import Streams
from .tabs import current_guest


class ModelRelay:
    def __init__(self, send: Send, defer: Defer | None = None) -> None:
        self.peer = Peer(send, self._handle, defer)
        self._streams = Streams(self.peer)

    async def post_model(
        self, upstream: str, protocol: ModelProtocol, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        streams, proxy_only = self._streams, False
        if guest := current_guest.get():
            if upstream in guest.upstreams:
                streams = guest.streams
            else:
                # All tabs have the same proxy, and through this one the run outlives the guest.
                proxy_only = True
        params = {"upstream": upstream, "protocol": protocol, "proxy_only": proxy_only}
        try:
            response: ModelResponse = await streams.request("model.post", params, body, receive)
        except Closed:
            raise ModelError(
                "The tab that started this run has closed, and only it had the endpoint and key."
            ) from None
        except RpcError as error:
            raise ModelError(str(error), retryable=error.code != INVALID) from None
        if not 200 <= response["status"] < 300:
            raise http_error(response["status"], response["error_body"], response["headers"])

    async def request_mcp(
        self, request: McpRequest, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        await self._streams.request("mcp.request", request, body, receive)

    async def post_jobs(self, body: bytes) -> tuple[int, bytes]:
        """Send JSON to the native host's job service. The status is 0 if it was not reached."""
        try:
            reply: WithBytes = await self.peer.request("jobs.post", {}, body)
        except RpcError as error:
            raise LocumError(str(error)) from None
        return reply.value, reply.data

    def _handle(self, method: str, params: Json, data: bytes | None) -> None:
        if method not in ("model.chunk", "mcp.chunk"):
            raise RpcError(UNKNOWN_METHOD, f"There is no method {method!r}.")
        self._streams.receive_chunk(params["stream"], data)
