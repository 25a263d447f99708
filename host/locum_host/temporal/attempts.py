"""The activity: one attempt at a job, on this worker."""

import asyncio
import socket
from collections.abc import Mapping
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from locum.jobs.definition import JobTool

from ..terminal import tell
from .connection import history, kind_of, signalled
from .invocation import Invocation
from .messages import ACTIVITY, INPUT_SIGNAL, Input, Order, Outcome
from .outbox import Outbox

HEARTBEAT_SECONDS = 5

_CANCEL_REQUESTED = "workflow_execution_cancel_requested"


class Attempts:
    def __init__(
        self,
        client: Client,
        definitions: Mapping[str, JobTool[Any, Any]],
        app_loop: asyncio.AbstractEventLoop,
    ) -> None:
        self.leaving: asyncio.Future[None] = asyncio.Future()
        """Set it when the worker can wait for its jobs no longer."""
        self.unfinished: set[asyncio.Future[Outcome]] = set()
        self._client = client
        self._definitions = definitions
        self._app_loop = app_loop

    @activity.defn(name=ACTIVITY)
    async def run(self, order: Order) -> Outcome:
        job_id, number = str(activity.info().workflow_id), activity.info().attempt
        title, ending = f"{job_id} ({order.name})", "given up"
        tell(f"{title}: started" if number == 1 else f"{title}: started again, attempt {number}")
        abandoned: asyncio.Future[None] = asyncio.Future()
        beating = asyncio.create_task(_beat(min(HEARTBEAT_SECONDS, order.worker_timeout / 4)))
        attempt = asyncio.create_task(self._attempt(order, job_id, number, abandoned))
        try:
            while not attempt.done():
                try:
                    await asyncio.wait([attempt])
                except asyncio.CancelledError:
                    # A request to cancel comes sooner through the history.
                    why = activity.cancellation_details()
                    if not (why and why.cancel_requested) and not abandoned.done():
                        abandoned.set_result(None)
            ending = attempt.result().state
            return attempt.result()
        finally:
            beating.cancel()
            tell(f"{title}: {ending}")

    async def _attempt(
        self, order: Order, job_id: str, number: int, abandoned: asyncio.Future[None]
    ) -> Outcome:
        definition = self._definitions.get(order.name)
        if definition is None:
            worker = f"The worker on {socket.gethostname()}"
            advice = "Restart it with the current app."
            return Outcome("failed", error=f"{worker} has no job {order.name!r}. {advice}")
        if number > 1 and not definition.repeatable:
            return Outcome("lost", error="Its worker ended, and the job is no longer repeatable.")
        async for event in history(self._client, job_id, follow=False):
            if kind_of(event) == _CANCEL_REQUESTED:
                return Outcome("cancelled")

        outbox = Outbox(self._client, job_id, number)
        invocation = Invocation(definition, job_id, outbox.emit, self._app_loop)
        sending = asyncio.create_task(outbox.run())
        listening = asyncio.create_task(self._listen(invocation))
        ended = invocation.start(order.arguments)
        self.unfinished.add(ended)
        ended.add_done_callback(self.unfinished.discard)
        try:
            ways_to_end: list[asyncio.Future[Any]] = [ended, abandoned, listening, self.leaving]
            await asyncio.wait(ways_to_end, return_when=asyncio.FIRST_COMPLETED)
            if not ended.done():
                # Whatever it returns from now on may be cut short, and no user asked for that.
                invocation.ask_to_stop()
                await asyncio.wait([ended], timeout=definition.grace)
                outbox.close()
                await asyncio.wait([sending], timeout=HEARTBEAT_SECONDS)
                raise ApplicationError(
                    "The job's worker was stopped, or was cut off from it.",
                    category=ApplicationErrorCategory.BENIGN,
                )
            outbox.close()
            await asyncio.wait([sending, self.leaving], return_when=asyncio.FIRST_COMPLETED)
            outcome = ended.result()
            outcome.outputs = outbox.outputs_made
            return outcome
        finally:
            sending.cancel()
            listening.cancel()

    async def _listen(self, invocation: Invocation) -> None:
        """It reads from the first event, so a repeated attempt gets every input again."""
        seen: set[str] = set()
        async for event in history(self._client, invocation.id):
            given = await signalled(self._client, event, INPUT_SIGNAL, Input)
            if given and given.parcel and given.id not in seen:
                seen.add(given.id)
                invocation.give(given.parcel)
            elif kind_of(event) == _CANCEL_REQUESTED:
                invocation.ask_to_stop()


async def _beat(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)
