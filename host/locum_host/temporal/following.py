"""The session's side: starts a job's workflow, and follows it to its end."""

import asyncio
from contextlib import suppress
from functools import partial

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from locum import Job, JobLost, ToolError
from locum.remote.parcels import unpack
from locum.remote.temporal_limits import check_size

from ..errors import HostError
from . import messages
from .connection import connect, decoded, history, kind_of, patiently, signalled, unless_gone
from .messages import Input, Order, Outcome
from .relay import Relay
from .settings import queue_for, worker_timeout
from .workflows import MAX_ATTEMPTS

_CANCELLED_WITH_NO_WORKER = "The job was cancelled while no worker ran it."
_CHECK_SECONDS = 1


async def follow(job: Job, asked_to_stop: asyncio.Event) -> object:
    client = await (patiently(connect) if job.recovered else _start(job, asked_to_stop))
    try:
        outcome = await _Follower(client, job, asked_to_stop).outcome()
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
        if not isinstance(error, RPCError):
            raise error from None
        unknown = error.status == RPCStatusCode.NOT_FOUND
        problem = "does not know this job" if unknown else "no longer reports on this job"
        raise JobLost(f"Temporal {problem}: {error}") from None
    if outcome.state == "cancelled":
        raise asyncio.CancelledError
    if outcome.result is None:
        raise (JobLost if outcome.state == "lost" else ToolError)(outcome.error)
    return unpack(outcome.result, job.files)


async def _start(job: Job, asked_to_stop: asyncio.Event) -> Client:
    order = Order(job.name, job.packed_arguments(), job.definition.repeatable, worker_timeout())
    check_size(order.arguments, "The arguments")
    client = await connect()
    if asked_to_stop.is_set():
        raise asyncio.CancelledError
    start = partial(
        client.start_workflow,
        messages.JOB_WORKFLOW,
        order,
        id=job.id,
        task_queue=queue_for(job.session.agent),
        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        static_summary=job.name,
    )
    try:
        with suppress(WorkflowAlreadyStartedError):  # By a try whose answer was lost.
            await patiently(start)
    except RPCError as error:
        raise HostError(f"Temporal refused the job: {error}") from None
    return client


class _Follower:
    def __init__(self, client: Client, job: Job, asked_to_stop: asyncio.Event) -> None:
        self._client = client
        self._job = job
        self._asked_to_stop = asked_to_stop
        self._workflow = client.get_workflow_handle(job.id)
        self._relay = Relay(client, job)
        self._cancel_recorded = asyncio.Event()
        self._signal_count = 0
        self._signal_bytes = 0

    async def outcome(self) -> Outcome:
        async with asyncio.TaskGroup() as tasks:
            chores = [self._cancel_when_asked(), self._relay.say_if_no_worker_comes()]
            chores += [self._send_inputs()] if self._job.definition.input else []
            running = [tasks.create_task(chore) for chore in chores]
            outcome, relaying = None, None
            async for event in history(self._client, self._job.id):
                if kind_of(event) == "child_workflow_execution_started":
                    child = event.child_workflow_execution_started_event_attributes
                    relaying = tasks.create_task(self._relay.run(child.workflow_execution.run_id))
                elif kind_of(event) == "workflow_execution_cancel_requested":
                    self._cancel_recorded.set()
                    self._job.cancel_delivery.settle()
                elif given := await signalled(self._client, event, messages.INPUT_SIGNAL, Input):
                    self._confirm_input(given)
                elif outcome := await self._outcome_in(event):
                    break
            for task in running:
                task.cancel()
            if relaying:
                await self._relay.close()
        outcome = outcome or Outcome("lost", error="The job's workflow ended with no outcome.")
        self._relay.count_missing(outcome.outputs)
        return outcome

    async def _outcome_in(self, event: HistoryEvent) -> Outcome | None:
        """Read from the activity's end, since no worker may be left to close the workflow."""
        match kind_of(event):
            case "activity_task_completed":
                result = event.activity_task_completed_event_attributes.result
                return await decoded(self._client, result, Outcome)
            case "activity_task_canceled" | "workflow_execution_canceled":
                return Outcome("cancelled")
            case "activity_task_timed_out":
                return self._lost("The job's worker stopped answering.")
            case "activity_task_failed":
                return self._lost(event.activity_task_failed_event_attributes.failure.message)
            case "workflow_execution_failed":
                return self._lost(event.workflow_execution_failed_event_attributes.failure.message)
            case "workflow_execution_terminated":
                reason = event.workflow_execution_terminated_event_attributes.reason
                if reason == _CANCELLED_WITH_NO_WORKER:
                    return Outcome("cancelled")
                return Outcome("lost", error=f"The job was terminated in Temporal: {reason}")
        return None

    def _lost(self, cause: str) -> Outcome:
        if not self._job.definition.repeatable:
            cause += " It may have had effects, and is not repeatable, so it was not run again."
        elif not self._cancel_recorded.is_set():
            cause += f" A repeatable job gets at most {MAX_ATTEMPTS} attempts."
        return Outcome("lost", error=cause)

    async def _cancel_when_asked(self) -> None:
        await self._asked_to_stop.wait()
        await unless_gone(self._workflow.cancel)
        # An attempt that starts from here on finds the request, and does not call the function.
        await self._cancel_recorded.wait()
        while await self._on_a_worker():  # noqa: ASYNC110 - no event marks a retry.
            await asyncio.sleep(_CHECK_SECONDS)
        await unless_gone(partial(self._workflow.terminate, reason=_CANCELLED_WITH_NO_WORKER))

    async def _on_a_worker(self) -> bool:
        pending = (await patiently(self._workflow.describe)).raw_description.pending_activities
        waiting = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        return any(each.state != waiting for each in pending)

    async def _send_inputs(self) -> None:
        """One signal at a time, for their order. The worker discards a repeated id."""
        inputs = self._job.inputs
        sent_ids: set[str] = set()
        while True:
            input_id = next((key for key in inputs.queued if key not in sent_ids), None)
            if input_id is None:
                await inputs.changed.wait()
                continue
            sent_ids.add(input_id)
            given = Input(input_id, inputs.pack_input(input_id))
            await unless_gone(partial(self._workflow.signal, messages.INPUT_SIGNAL, given))

    def _confirm_input(self, given: Input) -> None:
        """An input is delivered once the history has it ahead of the outcome."""
        inputs = self._job.inputs
        inputs.confirm(given.id)
        # After a recovery, the history can hold inputs that the stored totals do not count.
        self._signal_count += 1
        self._signal_bytes += check_size(given.parcel, "An input") if given.parcel else 0
        inputs.temporal_count = max(inputs.temporal_count, self._signal_count)
        inputs.temporal_bytes = max(inputs.temporal_bytes, self._signal_bytes)
