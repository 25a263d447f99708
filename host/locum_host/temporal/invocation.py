"""A job's function on the app's event loop, steered from the thread that talks to Temporal."""

import asyncio
from typing import Any

from locum.failures import report
from locum.jobs.definition import JobTool
from locum.remote.execution import Emit, Execution
from locum.remote.parcels import Parcel
from locum.remote.temporal_limits import check_size

from .messages import MAX_MESSAGE_CHARS, Outcome


class Invocation(Execution):
    def __init__(
        self,
        definition: JobTool[Any, Any],
        job_id: str,
        emit: Emit,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        super().__init__(definition, job_id, emit)
        self._name = definition.name
        self._loop = loop
        self._task: asyncio.Task[Any] | None = None

    def start(self, arguments: Parcel) -> asyncio.Future[Outcome]:
        return asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._perform(arguments), self._loop)
        )

    def give(self, parcel: Parcel) -> None:
        self._loop.call_soon_threadsafe(self.deliver, parcel)

    def ask_to_stop(self) -> None:
        if not self.cancelling:
            # Set from here, so that a function which never awaits can see it.
            self.cancelling = True
            self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())

    async def _perform(self, arguments: Parcel) -> Outcome:
        if self.cancelling:
            return Outcome("cancelled")
        self._task = asyncio.current_task()
        try:
            result = await self.run(arguments)
            check_size(result, "The result")
        except asyncio.CancelledError:
            return Outcome("cancelled")
        except GeneratorExit:
            raise
        except BaseException as error:
            message = report(error, f"The job {self._name}")
            return Outcome("failed", error=message[:MAX_MESSAGE_CHARS])
        return Outcome("succeeded", result)
