"""Starts a command as the leader of a new session, on pipes or a terminal, and gives it input."""

import asyncio
import os
import shutil
import signal
import termios
from contextlib import ExitStack, suppress
from typing import Any

from locum import ToolError
from locum.shell import Command, ShellInput

from ..child_environment import get_inherited_variables

_ROWS, _COLUMNS = 24, 80
_IN_TERMINAL = {"TERM": "xterm-256color", "LINES": None, "COLUMNS": None}
_UNWRITTEN_BYTES = 2**20
_CTRL_C, _CTRL_D = b"\x03", b"\x04"
# Python ignores SIGPIPE, and `nohup` or `&` ignore others. A child would inherit that.
_RESTORED_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
# posix_spawn cannot change directory. It is used since it can open a controlling terminal.
_IN_FOLDER = ("/bin/sh", "-c", 'cd "$0" && exec "$@"')


class Process:
    def __init__(self, command: Command, cleanup: ExitStack) -> None:
        """`cleanup` closes this side's descriptors."""
        self.outputs: dict[str, int] = {}
        self._command = command
        self._is_terminal = command.pty
        self._cleanup = cleanup
        self._mid_line = False

    async def start(self) -> None:
        """Nothing is awaited once the process exists, so its caller always gets to own it."""
        arguments = _arguments(self._command)
        variables = {
            **get_inherited_variables("LOCUM_SHELL_ENV"),
            **(_IN_TERMINAL if self._is_terminal else {}),
            **self._command.env,
        }
        environment = {name: value for name, value in variables.items() if value is not None}
        with ExitStack() as childs_side:
            try:
                actions = (self._open_terminal if self._is_terminal else self._open_pipes)(
                    childs_side
                )
                await self._open_input()
                self.pid = os.posix_spawn(  # noqa: ASYNC221 (it returns once the program is loaded)
                    arguments[0],
                    arguments,
                    environment,
                    file_actions=actions,
                    setsid=True,
                    setsigdef=_RESTORED_SIGNALS,
                    setsigmask=(),
                )
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                raise ToolError(f"The command could not be started: {cause}.") from None

    async def give(self, given: ShellInput) -> None:
        stdin = self._stdin
        if "resize" in given and self._is_terminal:
            size = given["resize"]
            termios.tcsetwinsize(self.outputs["terminal"], (size["rows"], size["columns"]))
        data = given.get("text", "").encode()
        if given.get("interrupt") and self._is_terminal:
            data += _CTRL_C
        elif given.get("interrupt"):
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGINT)
        if data:
            self._mid_line = not data.endswith((b"\n", b"\r", _CTRL_C, _CTRL_D))
        if given.get("eof") and self._is_terminal:
            # In the middle of a line, the first one only hands that line over.
            data += _CTRL_D * (1 + self._mid_line)
            self._mid_line = False
        if not stdin.is_closing():
            stdin.write(data)
            with suppress(OSError):  # The command has closed its input.
                await stdin.drain()
            if given.get("eof") and not self._is_terminal:
                stdin.close()

    async def _open_input(self) -> None:
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._input
        )
        transport.set_write_buffer_limits(_UNWRITTEN_BYTES)
        self._cleanup.callback(_abandon, transport)
        self._stdin = asyncio.StreamWriter(transport, protocol, None, loop)

    def _open_pipes(self, childs_side: ExitStack) -> list[tuple[Any, ...]]:
        reading, writing = os.pipe()
        childs_side.callback(os.close, reading)
        self._keep_input(writing)
        actions = [(os.POSIX_SPAWN_DUP2, reading, 0)]
        for number, stream in enumerate(("stdout", "stderr"), 1):
            reading, writing = os.pipe()
            childs_side.callback(os.close, writing)
            self._keep_output(stream, reading)
            actions.append((os.POSIX_SPAWN_DUP2, writing, number))
        return actions

    def _open_terminal(self, childs_side: ExitStack) -> list[tuple[Any, ...]]:
        ours, theirs = os.openpty()
        childs_side.callback(os.close, theirs)
        self._keep_output("terminal", ours)
        self._keep_input(os.dup(ours))
        termios.tcsetwinsize(ours, (_ROWS, _COLUMNS))
        return [
            (os.POSIX_SPAWN_OPEN, 0, os.ttyname(theirs), os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, 0, 1),
            (os.POSIX_SPAWN_DUP2, 0, 2),
        ]

    def _keep_input(self, descriptor: int) -> None:
        self._input = self._cleanup.enter_context(open(descriptor, "wb", buffering=0))  # noqa: SIM115

    def _keep_output(self, stream: str, descriptor: int) -> None:
        self._cleanup.callback(os.close, descriptor)
        self.outputs[stream] = descriptor


def _abandon(transport: asyncio.WriteTransport) -> None:
    if not transport.is_closing() or transport.get_write_buffer_size():
        transport.abort()


def _arguments(command: Command) -> list[str]:
    folder = os.path.abspath(os.path.expanduser(command.cwd or "."))
    if not os.path.isdir(folder):
        raise ToolError(f"The shell's working directory is not a folder: {folder}")
    program = shutil.which(command.program or "bash") or (not command.program and "/bin/sh")
    if not program:
        raise ToolError(f"The shell's program was not found: {command.program}")
    return [*_IN_FOLDER, folder, os.path.abspath(program), "-c", command.text]
