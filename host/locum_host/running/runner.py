"""Runs one prompt, or one for each line of stdin, and then waits for the jobs."""

import asyncio
import mimetypes
import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from locum import Agent, File, LimitExceeded, LocumError, Session, recording_of
from locum.apps import load_app
from locum.files import MAX_SESSION_BYTES, sniff_media_type
from locum.values import portable

from ..exiting import flush_before_exit
from ..keys import refuse_configured_keys
from ..terminal import tell
from .commands import HELP, is_command, obey
from .display import Display, show_job, show_remaining
from .keyboard import Keyboard
from .reviewer import TerminalReviewer

INTERRUPTED = 130


def read_attachment(path: Path, encoding: str | None) -> File:
    if path.stat().st_size > MAX_SESSION_BYTES:
        raise LimitExceeded(f"{path} is over the {MAX_SESSION_BYTES // 2**20} MiB of a session.")
    media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
    file = File(path.read_bytes(), path.name, media_type)
    if encoding is not None and not sniff_media_type(file.data):
        file = file.with_encoding(encoding)
        _ = file.text  # Raises for a wrong `encoding`, before any model request.
    if file.encoding not in (None, "utf-8") and encoding is None:
        tell(f"{file.name} is read as {file.encoding}. --encoding sets another encoding.")
    return file


def run_app(
    app: Path,
    prompt: str | None,
    files: list[File],
    stored: str | None,
    *,
    as_json: bool,
    yes: bool,
    record: Path | None,
) -> int:
    """Return the exit status."""
    display = Display(sys.stdout, as_json=as_json)
    # What the app prints must not end up in the JSON.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        return asyncio.run(_run(app, prompt, files, stored, display, yes, record))


async def _run(
    app: Path,
    prompt: str | None,
    files: list[File],
    stored: str | None,
    display: Display,
    yes: bool,
    record: Path | None,
) -> int:
    keyboard = Keyboard()
    async with await _open(load_app(str(app)), stored) as session:
        if yes or keyboard.is_terminal:
            session.reviews.handle(TerminalReviewer(session, keyboard, yes=yes).review)
        try:
            if prompt is None:
                completed = await _converse(session, files, display, keyboard)
            else:
                completed = await _answer(session, prompt, files, display)
            await _wait_for_jobs(session)
        except asyncio.CancelledError:
            await _cancel_jobs(session)
            return INTERRUPTED
        finally:
            if record:
                _save_recording(session, record)
    return 0 if completed else 1


async def _open(agent: Agent, stored: str | None) -> Session:
    if stored is None:
        return agent.session()
    session = await agent.sessions.open(stored)
    results = (each.result for each in reversed(session.log.events) if each.type == "run_ended")
    if (last := next(results, None)) and last.reason == "orphaned":
        tell("The last run was cut off, and is not run again.")
        show_remaining(last.remaining)
    for run in session.queue:
        tell(f"A queued message is held, and is not sent: {run.prompt}")
    return session


def _save_recording(session: Session, path: Path) -> None:
    content = recording_of(session).encode()
    refuse_configured_keys("The recording", content)  # A prompt or a tool may have quoted one.
    path.write_bytes(content)


async def _answer(session: Session, prompt: str, files: list[File], display: Display) -> bool:
    run = session.send(prompt, files=files)
    try:
        async with run:
            await display.follow(run)
    finally:
        assert run.result is not None
        display.conclude(replace(run.result, output=portable(run.result.output, session.files)))
    return run.result.outcome == "completed"


async def _converse(
    session: Session, files: list[File], display: Display, keyboard: Keyboard
) -> bool:
    if keyboard.is_terminal:
        tell(f"{HELP} Ctrl-D ends.")
    all_went_well = True
    while True:
        try:
            if (line := await keyboard.line()) is None:
                return all_went_well
            if not line:
                continue
            if is_command(line):
                await obey(line, session)
            else:
                all_went_well &= await _answer(session, line, files, display)
                files = []
        except LocumError as error:
            tell(str(error))
            all_went_well = False


async def _wait_for_jobs(session: Session) -> None:
    while live := [job for job in session.jobs if not job.done]:
        tell(f"Waiting for {', '.join(f'{job.id} ({job.name})' for job in live)}. Ctrl-C cancels.")
        if any(job.definition.input for job in live):
            tell("No more input is read. A job is sent input by /send, when there is no PROMPT.")
        for job in live:
            await job.wait()
            show_job(job)


async def _cancel_jobs(session: Session) -> None:
    live = [job for job in session.jobs if not job.done]
    await session.close()
    for job in live:
        show_job(job)
    if not all(job.done for job in live):
        flush_before_exit()
        os._exit(INTERRUPTED)  # asyncio would wait for ever for a job that will not stop.
