"""The tools through which a model manages its own session's jobs."""

import asyncio
import sys
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from ..context import Context
from ..delegation.policy import Assessment
from ..tools import FunctionTool, Tool, built_in_read
from ..values import Json, as_text
from .definition import JobTool
from .event_log import JobPage
from .job import Job

JOB_TOOL_NAMES = ("list_jobs", "read_job", "wait_job", "send_job", "cancel_job")

_EVENTS_PER_READ = 500
# A result stays in the session's log for good, even where the model sees it shortened.
_TEXT_PER_READ = 200_000
_MARKUP_CHARS = 1_000
_DELIVERY_TIMEOUT_SECONDS = 10
_UNCONFIRMED = {
    "unconfirmed": "The job has not confirmed this request yet. It is retried, so do not repeat it."
}


class TextJob(JobTool[..., Any]):
    """Its outputs are pieces of one text. A model gets them joined, and always up to the newest.

    Its description says what input it takes, so reads do not repeat the schema.
    """

    def text_of(self, output: Json) -> str:
        raise NotImplementedError

    def readable(self, text: str) -> str:
        raise NotImplementedError


def list_jobs(ctx: Context) -> dict[str, Any]:
    """List the background jobs of this conversation."""
    jobs = ctx.session.jobs
    listed = [{"job": job.id, "name": job.name, "state": job.state} for job in jobs]
    return {"jobs": listed, **({"no_longer_kept": jobs.evicted} if jobs.evicted else {})}


def read_job(ctx: Context, job: str, after: int = 0) -> dict[str, Any]:
    """Read a job's state, progress, output and result.

    Args:
        job: The job's id.
        after: The cursor from an earlier read, to get only newer output.
    """
    return _describe(ctx, ctx.session.jobs[job], after)


async def wait_job(
    ctx: Context,
    job: str,
    timeout: Annotated[float, Field(ge=0, le=600)] = 30,
    after: int = 0,
    until: str = "",
) -> dict[str, Any]:
    """Wait for a job to end, then read it. The job goes on if the time runs out.

    Args:
        job: The job's id.
        timeout: The most seconds to wait.
        after: The cursor from an earlier read, to get only newer output.
        until: Stop waiting once that output has this text.
    """
    found = ctx.session.jobs[job]
    await wait_for(found, timeout, after, until)
    return _describe(ctx, found, after)


async def send_job(ctx: Context, job: str, input: Any) -> dict[str, Any]:
    """Send input to a live job.

    Args:
        job: The job's id.
        input: A value that fits the job's input_schema.
    """
    delivery = ctx.session.jobs[job].send(input)
    await delivery.wait(_DELIVERY_TIMEOUT_SECONDS)
    return {"job": job, "sent": True} if delivery.is_confirmed else {"job": job, **_UNCONFIRMED}


async def cancel_job(ctx: Context, job: str) -> dict[str, Any]:
    """Ask a job to stop. It may take a while, or still finish."""
    found = ctx.session.jobs[job]
    delivery = found.cancel()
    await delivery.wait(_DELIVERY_TIMEOUT_SECONDS)
    return {"job": job, "state": found.state, **({} if delivery.is_confirmed else _UNCONFIRMED)}


async def wait_for(job: Job, timeout: float, after: int, until: str) -> None:
    job.read(after, 1)  # A wrong cursor is refused now, and not after the wait.
    if not until:
        await job.wait(timeout)
        return
    seen = ""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not job.done and until not in seen and until not in _readable(job, seen):
                page = await job.next_page(after)
                # The text may straddle two outputs.
                after, seen = page.cursor, seen[-len(until) - _MARKUP_CHARS :] + _text_in(job, page)


def output_in(job: Job, page: JobPage) -> str | list[Json]:
    if isinstance(job.definition, TextJob):
        return _without_middle(_readable(job, _text_in(job, page)))
    return _outputs_in(page)


def _outputs_in(page: JobPage) -> list[Json]:
    return [event.data for event in page.events if event.type == "output"]


def _text_in(job: Job, page: JobPage) -> str:
    text_of = job.definition.text_of if isinstance(job.definition, TextJob) else as_text
    return "".join(map(text_of, _outputs_in(page)))


def _readable(job: Job, text: str) -> str:
    return job.definition.readable(text) if isinstance(job.definition, TextJob) else text


def _without_middle(text: str) -> str:
    half, extra = _TEXT_PER_READ // 2, len(text) - _TEXT_PER_READ
    if extra <= 0:
        return text
    return f"{text[:half]}\n[{extra} characters are left out.]\n{text[-half:]}"


def _describe(ctx: Context, job: Job, after: int) -> dict[str, Any]:
    textual = isinstance(job.definition, TextJob)
    status, page = job.status(), job.read(after, sys.maxsize if textual else _EVENTS_PER_READ)
    described: dict[str, Any] = {"job": job.id, "state": status.state}
    if status.state == "succeeded":
        described["result"] = status.result
    optional = {
        "error": status.error,
        "progress": None if status.done else status.progress,
        "input_schema": None if status.done or textual else status.input_schema,
        "output": output_in(job, page),
        "dropped_events": page.dropped,
        "more_output": page.cursor < job.event_log.newest,
    }
    described |= {key: value for key, value in optional.items() if value}
    if status.done:
        ctx.session.jobs.skip_notice(job)  # The model knows now.
    for source in job.context.sources:
        ctx.mark(source)
    return {**described, "cursor": page.cursor}


class _SendJob(FunctionTool[..., Any]):
    """Input can make a job act, so the policy treats it like starting that job."""

    def __init__(self) -> None:
        super().__init__(send_job)
        self.always_assessed = True

    async def assess(self, context: Context, arguments: Any) -> Assessment:
        return Assessment(drives=context.session.jobs[arguments["job"]].definition)


@cache
def job_tools() -> tuple[Tool, ...]:
    return (
        built_in_read(list_jobs),
        built_in_read(read_job),
        built_in_read(wait_job),
        _SendJob(),
        FunctionTool(cancel_job),
    )
