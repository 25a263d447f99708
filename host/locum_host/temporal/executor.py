"""Hands jobs to Temporal workers."""

import asyncio
from pkgutil import resolve_name

from locum import Job


class TemporalExecutor:
    is_remote = True

    async def run(self, job: Job) -> object:
        asked_to_stop = asyncio.Event()
        # A task of its own, so that a request to stop breaks off no call to the server.
        following = asyncio.create_task(_follow(job, asked_to_stop))
        while True:
            try:
                return await asyncio.shield(following)
            except asyncio.CancelledError:
                asked_once = job.cancelling and job.task and job.task.cancelling() == 1
                if following.cancelled() or not asked_once:
                    following.cancel()  # If this runtime is ending, the workflow goes on.
                    raise
                asked_to_stop.set()


async def _follow(job: Job, asked_to_stop: asyncio.Event) -> object:
    # Importing the SDK would hold up the event loop.
    follow = await asyncio.to_thread(resolve_name, f"{__package__}.following:follow")
    return await follow(job, asked_to_stop)
