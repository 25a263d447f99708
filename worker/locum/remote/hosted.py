"""Sends jobs to a native host. However many are live, it holds one long poll and one request."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context
from itertools import islice
from typing import Any, TypeAlias

from pydantic_core import from_json

from ..errors import LimitExceeded, LocumError
from ..failures import logger
from ..jobs.job import Job
from ..values import json_bytes
from ..waiting import Signal
from .hosted_files import FileReleaser
from .hosted_job import BATCH_BYTES, HostedJob
from .hosted_messages import (
    MAX_JOBS,
    MAX_REQUEST_BYTES,
    POLL_SECONDS,
    Order,
    Poll,
    Receipt,
    Reports,
)

PostJobs: TypeAlias = Callable[[bytes], Awaitable[tuple[int, bytes]]]

_PAUSES = (0.25, 0.5, 1, 2, 5)
_START_ATTEMPTS = 5
_REQUEST_SECONDS = POLL_SECONDS + 35
_TOO_LARGE = 413


class _Unanswered(LocumError):
    def __init__(self, status: int, detail: str) -> None:
        what = f"answered with status {status}" if status else "could not be reached"
        super().__init__(f"The native host {what}. {detail}".strip())
        self.status = status
        self.passing = status in (0, 408, 429) or status >= 500


class HostedExecutor:
    is_remote = True

    def __init__(self, post_jobs: PostJobs) -> None:
        self._post_jobs = post_jobs
        self._jobs: dict[str, HostedJob] = {}
        self._epoch = ""
        self._reached = False
        self._changed = Signal()
        self._lanes: asyncio.Task[None] | None = None
        self._file_releaser = FileReleaser(self._post)

    async def run(self, job: Job) -> object:
        if job.id in self._jobs:
            raise LocumError(f"Another session of this runtime follows the job {job.id}.")
        hosted = self._jobs[job.id] = HostedJob(job, self._changed)
        self._changed.fire()
        self._lanes = self._lanes or asyncio.create_task(self._work(), context=Context())
        inputs = asyncio.create_task(hosted.watch_inputs()) if job.definition.input else None
        try:
            try:
                if not job.cancelling:
                    await asyncio.shield(hosted.outcome)
            except asyncio.CancelledError:
                if not job.cancelling:
                    raise  # Only this runtime is ending, and the job goes on without it.
            if not hosted.outcome.done():
                hosted.cancel()
                await asyncio.shield(hosted.outcome)
            return hosted.result()
        finally:
            if inputs:
                inputs.cancel()
            if hosted.has_host_files:
                self._file_releaser.release_when_stored(job)
            del self._jobs[job.id]
            if not self._jobs and self._lanes:
                self._lanes.cancel()
                self._lanes, self._reached = None, False

    async def _work(self) -> None:
        try:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(self._give_orders())
                lanes.create_task(self._follow())
        except* Exception as errors:
            self._lanes = None
            for hosted in self._jobs.values():
                hosted.settle(errors.exceptions[0])

    def _live(self) -> list[HostedJob]:
        return [hosted for hosted in self._jobs.values() if not hosted.outcome.done()]

    def _with_orders(self) -> list[HostedJob]:
        return [hosted for hosted in self._live() if hosted.has_order(self._reached)]

    def _followed(self) -> dict[str, int]:
        return {hosted.job.id: hosted.cursor for hosted in self._live() if not hosted.start}

    async def _give_orders(self) -> None:
        failures = 0
        while True:
            await self._changed.until(self._with_orders)
            batch = self._next_batch()
            first_starts = [hosted for hosted in batch if not hosted.may_have_started]
            for hosted in first_starts:
                hosted.may_have_started = True
            try:
                receipts: list[Receipt] = await self._post(
                    {"type": "orders", "orders": list(batch.values())}
                )
            except _Unanswered as error:
                if error.status == _TOO_LARGE:
                    _reject_inputs(batch, error)
                else:
                    self._reached = False
                    self._changed.fire()
                for hosted in () if error.passing else first_starts:
                    hosted.settle(LocumError(f"The job was not started. {error}"))
                failures = failures + 1 if self._with_orders() else 0
                if failures:
                    await _pause(failures - 1)
                continue
            failures = 0
            for hosted, receipt in zip(batch, receipts, strict=True):
                hosted.confirm(receipt)
            self._changed.fire()
            if not any(receipts) and not first_starts:  # No input or cancel made progress.
                await _pause(0)

    def _next_batch(self) -> dict[HostedJob, Order]:
        batch: dict[HostedJob, Order] = {}
        size = 0
        for hosted in islice(self._with_orders(), MAX_JOBS):
            order = hosted.order()
            size += len(json_bytes(order))
            if batch and size > BATCH_BYTES:
                break
            batch[hosted] = order
            self._send_to_the_back(hosted)
        return batch

    async def _follow(self) -> None:
        failures = 0
        while True:
            await self._changed.until(lambda: self._followed() or not self._reached)
            try:
                answer = await self._poll()
            except _Unanswered as error:
                self._reached = False
                for hosted in self._live():
                    _count_failed_probe(hosted, error)
                if failures == len(_PAUSES) - 1:
                    logger.warning("%s Its jobs stay live here, and it is asked again.", error)
                await _pause(failures)
                failures += 1
                continue
            if answer:
                failures = 0
                self._take(answer)

    async def _poll(self) -> Reports | None:
        """None means that it was aborted, to include a further job or to probe the host."""
        cursors = self._followed()
        poll = Poll(type="poll", epoch=self._epoch, cursors=cursors, wait=self._reached)
        request = asyncio.ensure_future(self._post(poll))
        request.add_done_callback(lambda _: self._changed.fire())

        def is_outdated() -> bool:
            return not self._reached or bool(self._followed().keys() - cursors)

        try:
            await self._changed.until(lambda: request.done() or (poll["wait"] and is_outdated()))
            return request.result() if request.done() else None
        finally:
            request.cancel()

    def _take(self, answer: Reports) -> None:
        if answer["epoch"] != self._epoch:
            for each in self._jobs.values():
                each.cursor = 0
        self._epoch, self._reached = answer["epoch"], True
        for job_id, report in answer["reports"].items():
            if hosted := self._jobs.get(job_id):
                hosted.take(report)
                self._send_to_the_back(hosted)
        self._changed.fire()

    def _send_to_the_back(self, hosted: HostedJob) -> None:
        """Requests and answers are limited in size, and a busy job must not starve the others."""
        self._jobs[hosted.job.id] = self._jobs.pop(hosted.job.id)

    async def _post(self, message: object) -> Any:
        body = json_bytes(message)
        if len(body) > MAX_REQUEST_BYTES:
            raise _Unanswered(_TOO_LARGE, f"It takes at most {MAX_REQUEST_BYTES // 2**20} MiB.")
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                status, answer = await self._post_jobs(body)
        except TimeoutError:
            status, answer = 0, b""
        if status != 200:
            raise _Unanswered(status, answer[:2_000].decode(errors="replace"))
        try:
            return from_json(answer)
        except ValueError:
            raise _Unanswered(status, "Its answer is not JSON. Check the `host` URL.") from None


def _count_failed_probe(hosted: HostedJob, error: _Unanswered) -> None:
    """A start is sent only to a host that has answered, so a job that fails here never ran."""
    if not hosted.may_have_started:
        hosted.failed_starts += 1
        if not error.passing or hosted.failed_starts == _START_ATTEMPTS:
            hosted.settle(LocumError(f"The job was not started. {error}"))


def _reject_inputs(batch: dict[HostedJob, Order], error: _Unanswered) -> None:
    for hosted, order in batch.items():
        for input_id in order.get("inputs", ()):
            hosted.job.inputs.reject(input_id, LimitExceeded(str(error)))


async def _pause(failures: int) -> None:
    await asyncio.sleep(_PAUSES[min(failures, len(_PAUSES) - 1)])
