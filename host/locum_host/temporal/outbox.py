"""The worker's side of a job's progress and output: bounded, batched and paced."""

import asyncio
from collections import deque
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Literal

from temporalio.client import Client

from locum.remote.parcels import Parcel
from locum.remote.temporal_limits import MAX_PARCEL_BYTES, check_size

from .connection import unless_gone
from .messages import MAX_MESSAGE_CHARS, REPORT_SIGNAL, Report, reports_id

# As much as a job keeps by default.
_MAX_OUTPUTS = 10_000
_MAX_BYTES = 4 * 2**20

_REPORTS_A_SECOND = 10
_BYTES_A_SECOND = 2**20


class Outbox:
    def __init__(self, client: Client, job_id: str, attempt: int) -> None:
        self.outputs_made = 0
        self._reports = client.get_workflow_handle(reports_id(job_id))
        self._attempt = attempt
        self._loop = asyncio.get_running_loop()
        self._lock = Lock()
        self._outputs: deque[tuple[Parcel, int]] = deque()
        self._bytes = 0
        self._progress: Parcel | None = None
        self._due = asyncio.Event()
        self._closed = asyncio.Event()

    def emit(self, kind: Literal["progress", "output"], parcel: Parcel) -> None:
        """From any thread. It never waits for the server."""
        size = check_size(parcel, "An output") if kind == "output" else 0
        with self._lock:
            if self._is_empty():
                self._loop.call_soon_threadsafe(self._due.set)
            if kind == "progress":
                parcel["value"]["message"] = parcel["value"]["message"][:MAX_MESSAGE_CHARS]
                self._progress = parcel
                return
            self.outputs_made += 1
            self._outputs.append((parcel, size))
            self._bytes += size
            while len(self._outputs) > _MAX_OUTPUTS or self._bytes > _MAX_BYTES:
                self._bytes -= self._outputs.popleft()[1]

    def close(self) -> None:
        self._closed.set()
        self._due.set()

    async def run(self) -> None:
        """The first and the last report go even if empty.

        The first says that a worker has the job. The last sits out an outage, which the SDK would
        not do for the outcome that follows it.
        """
        while True:
            closed = self._closed.is_set()
            self._due.clear()
            report, size = self._take()
            await unless_gone(partial(self._reports.signal, REPORT_SIGNAL, report))
            if closed and self._is_empty():
                return
            if report.outputs or report.progress:
                with suppress(TimeoutError):
                    pause = max(1 / _REPORTS_A_SECOND, size / _BYTES_A_SECOND)
                    await asyncio.wait_for(self._closed.wait(), pause)
            if self._is_empty() and not self._closed.is_set():
                await self._due.wait()

    def _is_empty(self) -> bool:
        return not self._outputs and self._progress is None

    def _take(self) -> tuple[Report, int]:
        with self._lock:
            preceding = self.outputs_made - len(self._outputs)
            report, size = Report(self._attempt, preceding, [], self._progress), 0
            while self._outputs and size + self._outputs[0][1] <= MAX_PARCEL_BYTES:
                parcel, more = self._outputs.popleft()
                report.outputs.append(parcel)
                size += more
            self._bytes -= size
            self._progress = None
        return report, size
