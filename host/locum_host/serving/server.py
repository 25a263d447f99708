"""Puts the server together, and runs it until it is told to stop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from locum import Executor, ToolError
from locum.apps import load_app
from locum.host import install_host
from locum.jobs.definition import Place
from locum.wire.server import Runtime

from ..access import TOKEN_VARIABLE, Access, authentication_for, preflight
from ..errors import HostError
from ..exiting import flush_before_exit
from ..job_service import JobService
from ..job_service.polling_server import PollingServer
from ..listening import listen, url_of
from ..model_requests import Refusal
from ..native import NativeHost
from .ag_ui import AgUiEndpoint
from .sockets import MAX_MESSAGE_BYTES, SocketClient, admit
from .visitors import UserResolver, require_user


def serve(
    app: Path, host: str, port: int, origins: list[str], auth: str | None, *, shell: bool
) -> None:
    authenticate = authentication_for(host, auth)
    if shell and authenticate is None:
        raise HostError(f"With --shell, set {TOKEN_VARIABLE} or pass --auth.")
    native = NativeHost(allows_private_addresses=False)
    if not shell:
        native.executor = partial(_without_shell, native.executor)
    install_host(native)
    access = Access(origins, authenticate)
    users = UserResolver(access, has_auth_hook=bool(auth))
    with listen(host, port) as listener, suppress(KeyboardInterrupt):

        async def run() -> None:
            server = _server_for(app, access, users, shell)
            print(url_of(host, listener), flush=True)
            await server.serve([listener])

        asyncio.run(run())


def _server_for(app: Path, access: Access, users: UserResolver, shell: bool) -> uvicorn.Server:
    agent = load_app(str(app))
    jobs = JobService(lambda: agent, shell)
    runtime_of = cache(partial(Runtime, agent, stored={}))
    ag_ui = AgUiEndpoint(runtime_of)

    async def attend(socket: WebSocket) -> None:
        if user := await admit(socket, access, users):
            await SocketClient(socket, runtime_of(user)).attend()

    async def respond_to_jobs(request: Request, user: str | None) -> Response:
        return await jobs.respond(request, require_user(user))

    async def guarded(
        respond: Callable[[Request, str | None], Awaitable[Response]], request: Request
    ) -> Response:
        cors: dict[str, str] = {}
        try:
            cors = access.cors_headers(request)
            if request.method == "OPTIONS":
                return preflight(request, cors)
            response = await respond(request, await users.authenticate(request))
        except Refusal as refusal:
            response = PlainTextResponse(refusal.body, refusal.status)
        response.headers.update(cors)
        return response

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await agent.sessions.shut_down()
        flush_before_exit()

    routes = [
        WebSocketRoute("/socket", attend),
        Route("/jobs", partial(guarded, respond_to_jobs), methods=["POST", "OPTIONS"]),
        Route("/ag-ui", partial(guarded, ag_ui.respond), methods=["POST", "OPTIONS"]),
    ]
    config = uvicorn.Config(
        Starlette(routes=routes, lifespan=lifespan),
        log_level="warning",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    return PollingServer(config, jobs, ag_ui.stop)


def _without_shell(executor: Callable[[Place], Executor], place: Place) -> Executor:
    if place == "shell":
        raise ToolError("This server runs no commands. Start it with --shell to allow them.")
    return executor(place)
