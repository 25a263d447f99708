"""The host of a runtime in CPython. `locum` finds it through the `locum.host` entry point."""

from collections.abc import Callable
from contextlib import aclosing
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from locum import Executor
from locum.host import FetchRequest, FetchResponse, McpRequest, ModelProtocol, Redirect
from locum.jobs.definition import Place
from locum.models.provider_errors import http_error
from locum.storage.store import Store

from .fetching import send_request
from .model_requests import Refusal, stream_model
from .upstreams import PROTOCOL_PATHS, upstream_from_environment

if TYPE_CHECKING:
    from locum.traces.tracer import Tracer

_EXECUTORS: dict[Place, str] = {
    "cpu": "locum_host.cpu.processes:ProcessPool",
    "host": "locum.jobs.registry:InlineExecutor",
    "shell": "locum_host.shell.executor:ShellExecutor",
    "temporal": "locum_host.temporal.executor:TemporalExecutor",
}


class NativeHost:
    def __init__(self, *, allows_private_addresses: bool = True) -> None:
        self._allows_private_addresses = allows_private_addresses
        # Each is imported on first use, and serves every event loop of the process.
        self.executor: Callable[[Place], Executor] = cache(
            lambda place: resolve_name(_EXECUTORS[place])()
        )

    def tracer(self, service: str, provider: object) -> "Tracer":
        from .collector import native_tracer

        return native_tracer(service, provider)

    def store(self, home: str | None) -> Store:
        from .sqlite_store import store_for

        return store_for(home)

    async def post_model(
        self, upstream: str, protocol: ModelProtocol, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        answer = stream_model(upstream_from_environment(upstream), PROTOCOL_PATHS[protocol], body)
        try:
            async with aclosing(answer):
                async for piece in answer:
                    receive(piece)
        except Refusal as refusal:
            raise http_error(refusal.status, refusal.body, refusal.headers) from None

    async def request_mcp(
        self, request: McpRequest, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        from .mcp.gateway import stream_mcp

        async with aclosing(stream_mcp(request, body)) as answer:
            async for piece in answer:
                receive(piece)

    async def fetch(self, request: FetchRequest) -> FetchResponse | Redirect:
        return await send_request(request, allows_private_addresses=self._allows_private_addresses)
