"""Shows runs and jobs: answers go to stdout, and everything else to stderr."""

import json
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from locum import Job, Run, RunResult
from locum.jobs.model_tools import output_in
from locum.outcomes import Remaining
from locum.values import as_text

from ..terminal import tell

_PREVIEW_CHARS = 200


class Display:
    def __init__(self, stdout: TextIO, *, as_json: bool) -> None:
        """`stdout` escapes control characters: see `escape_standard_streams`."""
        self._stdout = stdout
        self._as_json = as_json
        # A pipe gets whole responses, since the text of a failed one could not be taken back.
        self._streams = os.isatty(stdout.fileno())
        self._mid_line = False

    async def follow(self, run: Run) -> None:
        if self._as_json:
            await run
            return
        tools: dict[str, str] = {}
        async for event in run:
            if event.type == "text_delta" and event.text and self._streams:
                self._write(event.text)
            elif event.type == "response_ended":
                if event.text and event.stop != "failed" and not self._streams:
                    self._write(event.text)
                self._end_line()
            elif event.type == "retry_scheduled":
                tell(f"{event.error} Starting that answer again, with {event.model}.")
            elif event.type == "call_accepted":
                self._end_line()
                tools[event.call] = event.tool
                tell(f"> {event.tool} {_preview(event.arguments)}")
            elif event.type == "call_ended":
                self._end_line()
                status = "" if event.status == "succeeded" else f" ({event.status})"
                tell(f"< {tools[event.call]}{status}: {_preview(event.text)}")

    def conclude(self, result: RunResult) -> None:
        self._end_line()
        if self._as_json:
            usage = {
                "input_tokens": result.usage.input_tokens,
                "output_tokens": result.usage.output_tokens,
            }
            fields = {"text": result.text, "outcome": result.outcome, "reason": result.reason}
            typed = {} if result.output is None else {"output": result.output}
            self._write(json.dumps({**fields, "usage": usage, **typed}) + "\n")
        elif result.output is not None:
            self._write(json.dumps(result.output) + "\n")
        if result.outcome != "completed":
            tell(f"The run ended {result.outcome} ({result.reason}). {result.error or ''}".strip())
        show_remaining(result.remaining)

    def _write(self, text: str) -> None:
        self._stdout.write(text)
        self._stdout.flush()
        self._mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            self._write("\n")


def show_remaining(remaining: Iterable[Remaining]) -> None:
    for left in remaining:
        state = "May still be applied" if left.uncertain else "Still applied"
        name = ": ".join(filter(None, (left.label, left.summary))) or left.tool or left.component
        tell(f"{state}: {name}. {left.why}")


def show_job(job: Job) -> None:
    status = job.status()
    detail = as_text(status.result) if status.state == "succeeded" else status.error
    tell(f"{job.id} ({job.name}) {job.state}" + (f": {_preview(detail)}" if detail else ""))


def show_output(job: Job) -> None:
    page = job.read(0, sys.maxsize)
    if page.dropped:
        tell(f"{page.dropped} earlier events are no longer kept.")
    output = output_in(job, page)
    text = output.rstrip("\n") if isinstance(output, str) else "\n".join(map(as_text, output))
    tell(text or "There is no output.")


def _preview(text: str) -> str:
    line = " ".join(text[: _PREVIEW_CHARS + 1].split())
    return line if len(text) <= _PREVIEW_CHARS else f"{line}..."
