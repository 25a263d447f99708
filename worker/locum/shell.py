"""The shell tool. Only its description is portable: a native host runs the commands."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Annotated, Any, Unpack

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from .context import Context
from .errors import DefinitionError
from .jobs.definition import Arguments
from .jobs.model_tools import TextJob, read_job, wait_for
from .messages import Notice
from .tools import CommonOptions
from .values import Json

_DESCRIPTION = (
    "Run a shell command as a job, wait a while, and return its state and output. If it is still "
    "running, go on with wait_job (pass `cursor` as `after`), stop it with cancel_job, or use "
    'send_job with {"text": "a line\\n"}, {"eof": true} or {"interrupt": true} for Ctrl-C. '
    "Each call is a new shell. Run a server in the foreground: whatever a command leaves in the "
    "background ends with it."
)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


@with_config(ConfigDict(extra="forbid"))
class Size(TypedDict):
    rows: Annotated[int, Field(ge=1, le=65_535)]
    columns: Annotated[int, Field(ge=1, le=65_535)]


@with_config(ConfigDict(extra="forbid"))
class ShellInput(TypedDict, total=False):
    """Its parts apply in this order."""

    resize: Size
    text: str
    interrupt: bool
    eof: bool


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    pty: bool
    timeout: float | None
    program: str | None
    cwd: str | None
    env: Mapping[str, str | None]


class ShellTool(TextJob):
    """Its function only says what to run."""

    async def execute(self, context: Context, arguments: Any) -> object:
        started: Json = await super().execute(context, arguments)
        job = context.session.jobs[started["job"]]
        try:
            await wait_for(job, arguments["wait"], 0, arguments["until"])
        except asyncio.CancelledError:
            # The call's result will not carry the id.
            context.session.notices.keep(Notice(f"The interrupted command is the job {job.id}."))
            raise
        return read_job(context, job.id)

    def label_for(self, arguments: Arguments) -> str:
        return str(arguments.get("command", ""))  # A restored job has no arguments.

    def text_of(self, output: Json) -> str:
        text: str = output["text"]
        return text

    def readable(self, text: str) -> str:
        """Without colours, and with only the last state of a line that was redrawn."""
        lines = _ESCAPES.sub("", text).split("\n")
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def shell(
    *,
    cwd: str | PathLike[str] | None = None,
    env: Mapping[str, str | None] | None = None,
    program: str | None = None,
    grace: float = 1.0,
    **options: Unpack[CommonOptions],
) -> ShellTool:
    """Make the tool. It is irreversible, and its output is third-party, unless `options` differ.

    Args:
        cwd: Where commands start. By default, the native process's working directory.
        env: Variables to set, or with None to unset. Only an allowlist is inherited: PATH, HOME,
            the locale and a few more.
        program: What is run as `PROGRAM -c COMMAND`. By default bash, or else sh.
        grace: The seconds between TERM and KILL.
    """
    folder, variables = None if cwd is None else fspath(cwd), dict(env or {})
    for name, value in variables.items():
        if not name or "=" in name or not isinstance(value, str | None):
            raise DefinitionError(f"shell: env maps names to strings or None, unlike {name!r}.")

    async def describe(
        command: Annotated[str, Field(min_length=1)],
        wait: Annotated[float, Field(ge=0, le=600)] = 10,
        until: str = "",
        timeout: Annotated[float, Field(gt=0)] | None = None,
        pty: bool = False,
    ) -> Command:
        """
        Args:
            wait: The most seconds to wait for its end. It goes on afterwards.
            until: Stop waiting once the output has this text.
            timeout: Terminate it after this many seconds.
            pty: Give it a terminal, for an interactive program.
        """
        return Command(command, pty, timeout, program, folder, variables)

    settings: CommonOptions = {"name": "shell", "effect": "irreversible", "origin": "third-party"}
    settings.update(options)
    made = ShellTool(describe, on="shell", input=ShellInput, grace=grace, **settings)
    made.description = f"{options.get('description', '')}\n\n{_DESCRIPTION}".lstrip()
    return made
