"""Tells the native host when it can delete a finished job's files."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context

from ..errors import LocumError
from ..jobs.job import Job
from .hosted_messages import Release

RETRY_SECONDS = 5


class FileReleaser:
    def __init__(self, post: Callable[[Release], Awaitable[object]]) -> None:
        self._post = post
        self._jobs: set[Job] = set()
        self._task: asyncio.Task[None] | None = None

    def release_when_stored(self, job: Job) -> None:
        """Call it as the executor returns. The job has ended by the time that the task runs."""
        # A detached job's end is not stored, so a reopened session fetches the files again.
        if job.is_detached:
            return
        self._jobs.add(job)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._release_all(), context=Context())

    async def _release_all(self) -> None:
        while self._jobs:
            attempted, stored = set(self._jobs), set()
            for job in attempted:
                with suppress(LocumError):
                    await job.session.saved()
                    stored.add(job)
            with suppress(LocumError):
                if stored:
                    await self._post(Release(type="release", jobs=[job.id for job in stored]))
                    self._jobs -= stored
            if self._jobs & attempted:
                await asyncio.sleep(RETRY_SECONDS)
                self._jobs -= {job for job in attempted if job.is_detached}
