"""Joins the runtime to the Worker's script. Only strings, numbers and buffers cross."""

import logging
import sys
from collections.abc import Callable
from functools import cached_property, partial
from itertools import count
from pkgutil import resolve_name
from typing import Any

from _locum_archive import LAZY_MODULES
from pyodide.ffi import JsException, to_js
from pyodide.webloop import PyodideFuture

import js

from ..apps import load_app
from ..errors import FetchError, LimitExceeded, LocumError
from ..fetching.addresses import is_private_url
from ..fetching.urls import redact_url
from ..host import MAX_FETCH_BYTES, FetchRequest, FetchResponse, Redirect, install_host
from ..jobs.definition import Place
from ..jobs.registry import Executor
from ..remote.labourer import Labourer
from ..remote.pool import Pool
from ..wire.page_store import PageStore
from ..wire.relay import ModelRelay
from ..wire.rpc import Handler, Peer
from ..wire.server import Runtime
from .event_loop import SlicedLoop
from .lazy_imports import LazyArchiveFinder

HOST_PORT = 0


class Bridge:
    """`script` is the `Script` of worker/bridge.ts. Each method returns the next slice's delay."""

    def __init__(self, script: Any) -> None:
        self._script = script
        self._post = script.post
        self._loop = SlicedLoop(script.wake, script.running, PyodideFuture)
        self._loop.install()
        self._defer = self._loop.call_before_giving_way
        host = WorkerHost(partial(self._send, HOST_PORT), self._defer)
        host.own_url = script.ownUrl
        host.pool = Pool(self._spawn, script.poolSize)
        install_host(host)
        self._pool_ports = count(-1, -1)
        self._peers: dict[int, Peer] = {HOST_PORT: host.peer}
        sys.meta_path.append(LazyArchiveFinder(LAZY_MODULES, script.downloadArchive))
        for name in ("locum", "asyncio"):
            logging.getLogger(name).addHandler(_ReportHandler(script.report))

    def load(self, path: str) -> str | None:
        """Import the app, and return what went wrong, if anything."""
        try:
            self._runtime = Runtime(load_app(path))
        except LocumError as error:
            return str(error)
        return None

    def connect(self, port: int) -> None:
        self._serve(port, self._runtime.connect(partial(self._send, port), self._defer))

    def work(self, port: int) -> None:
        """Be a member of another Worker's pool."""
        self._serve(port, Labourer(partial(self._send, port)).peer)

    def disconnect(self, port: int, reason: str) -> float:
        peer = self._peers.get(port)
        return self._loop.run_slice(peer.close if peer else None, reason)

    def receive(self, port: int, text: str, buffers: Any = ()) -> float:
        peer = self._peers.get(port)
        copies = [buffer.to_bytes() for buffer in buffers]
        return self._loop.run_slice(peer.receive if peer else None, text, copies)

    def tick(self) -> float:
        return self._loop.run_slice()

    async def _spawn(self, handle: Handler) -> Peer:
        port = next(self._pool_ports)
        self._script.spawn(port)
        return self._serve(port, Peer(partial(self._send, port), handle, self._defer))

    def _serve(self, port: int, peer: Peer) -> Peer:
        self._peers[port] = peer
        peer.close_listeners.append(partial(self._forget, port))
        return peer

    def _send(self, port: int, text: str, buffers: list[bytes]) -> None:
        if buffers:
            self._post(port, text, to_js(buffers))
        else:
            self._post(port, text)

    def _forget(self, port: int) -> None:
        self._script.closePort(port, self._peers.pop(port).closed)


class _ReportHandler(logging.Handler):
    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        self._report(self.format(record))


class WorkerHost(ModelRelay):
    own_url: str
    pool: Pool

    def executor(self, place: Place) -> Executor:
        return self.pool if place == "cpu" else self._hosted

    @cached_property
    def _hosted(self) -> Executor:
        hosted: Executor = resolve_name("locum.remote.hosted:HostedExecutor")(self.post_jobs)
        return hosted

    def tracer(self, service: str, provider: Any) -> Any:
        post = partial(self.peer.request, "traces.post", {})
        return resolve_name("locum.traces.otlp:OtlpTracer")(service, post)

    def store(self, home: str | None) -> PageStore:
        return PageStore(self.peer)

    async def fetch(self, request: FetchRequest) -> FetchResponse | Redirect:
        abort, label = js.AbortController.new(), redact_url(request.url)
        try:
            self._check_destination(request.url, request.url)
            response = await js.fetch(
                request.url,
                method=request.method,
                headers=to_js(list(request.headers.items())),
                body=to_js(request.body),
                credentials="omit",
                redirect="follow" if request.follows_redirects else "manual",
                signal=abort.signal,
            )
            if response.type == "opaqueredirect":
                return Redirect(response.status, None)
            url = response.url or request.url
            self._check_destination(url, request.url)
            content = bytearray()
            reader = response.body and response.body.getReader()
            while reader and not (piece := await reader.read()).done:
                content += piece.value.to_bytes()
                if len(content) > MAX_FETCH_BYTES:
                    raise LimitExceeded(f"{label} is over {MAX_FETCH_BYTES // 2**20} MiB.")
            received = dict(map(tuple, response.headers.entries()))
            return FetchResponse(response.status, received, bytes(content), url)
        except JsException as error:
            raise FetchError(f"{label} could not be fetched (network or CORS): {error}") from None
        finally:
            abort.abort()

    def _check_destination(self, url: str, requested_url: str) -> None:
        if url.startswith(self.own_url):
            raise FetchError(f"fetch does not reach the host's own endpoints: {redact_url(url)}")
        if is_private_url(url) and not is_private_url(requested_url):
            raise FetchError(f"{redact_url(requested_url)} redirects to a private address.")
