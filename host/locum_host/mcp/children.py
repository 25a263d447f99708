"""A stdio server, made to look like an HTTP one so that the runtime has one transport.

A request with no session starts a child. Its answer is all of the child's output, as events, and
the child lives for as long as that is read. Later requests only write to the child.
"""

import asyncio
import codecs
import secrets
import signal
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress

from locum.control_chars import escape_control_chars
from locum.host import McpHead, McpRequest

from ..errors import HostError
from ..shell import families
from ..shell.guardian import guardian
from .settings import Program

MAX_CHILDREN = 64

_GRACE_SECONDS = 0.5
_READ_BYTES = 2**18

_inputs: dict[str, asyncio.StreamWriter | None] = {}


async def over_pipes(
    program: Program, request: McpRequest, body: bytes
) -> AsyncGenerator[McpHead | bytes, None]:
    if session := request["headers"].get("mcp-session-id"):
        if stdin := _inputs.get(session):
            stdin.write(body + b"\n")
            with suppress(OSError):  # The child's end is reported where its output is read.
                await stdin.drain()
        yield McpHead(status=202 if stdin else 404, type="", session="", piped=False)
        return
    if len(_inputs) >= MAX_CHILDREN:
        raise HostError(f"{MAX_CHILDREN} stdio servers are running already. Close some sessions.")
    session = secrets.token_urlsafe()
    _inputs[session] = None
    child = _Child()
    try:
        stdin = _inputs[session] = await child.start(program)
        stdin.write(body + b"\n")
        yield McpHead(status=200, type="text/event-stream", session=session, piped=True)
        yield b"data:"
        while output := await child.output.read(_READ_BYTES):
            yield output.replace(b"\r", b"").replace(b"\n", b"\n\ndata:")
    finally:
        del _inputs[session]
        fate = await child.end()
    raise HostError(f"Its process {fate}.")


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    output: asyncio.StreamReader

    def __init__(self) -> None:
        super().__init__(_READ_BYTES, asyncio.get_running_loop())
        self._process: asyncio.SubprocessTransport | None = None
        self._exited = asyncio.Event()
        self._stderr_decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    async def start(self, program: Program) -> asyncio.StreamWriter:
        try:
            self._process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *program.arguments,
                env=program.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise HostError(
                f"{program.arguments[0]} could not be started: {error.strerror}."
            ) from None
        guardian.watch(self._process.get_pid(), _GRACE_SECONDS, terminal=False)
        assert self.stdin
        assert self.stdout
        self.output = self.stdout
        return self.stdin

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2 and isinstance(data, bytes):
            text = escape_control_chars(self._stderr_decoder.decode(data))
            print(text, end="", file=sys.stderr, flush=True)
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self._exited.set()
        if self._process:
            # What it started could hold the output open, and so hide that it has gone.
            families.send(self._process.get_pid(), signal.SIGKILL)

    async def end(self) -> str:
        """Close its input, as the protocol says. Then TERM, and then KILL."""
        if not (process := self._process) or not self.stdin:
            return "did not start"
        leader = process.get_pid()
        try:
            self.stdin.close()
            if not await self._exits_in_time():
                for pause in families.ending(leader, _GRACE_SECONDS, terminal=False):
                    await asyncio.sleep(pause)
                await self._exits_in_time()
        finally:
            families.send(leader, signal.SIGKILL)
            guardian.release(leader)
            process.close()
        code = process.get_returncode() or 0
        return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"

    async def _exits_in_time(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _GRACE_SECONDS)
        return self._exited.is_set()
