"""The session's side of a job's progress and output."""

import asyncio
from functools import partial

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from locum import Job, LimitExceeded
from locum.outcomes import Progress

from .connection import history, kind_of, patiently, signalled, unless_gone, warn
from .messages import REPORT_SIGNAL, Report, reports_id
from .settings import QUEUE

_PATIENCE_SECONDS = 3


class Relay:
    def __init__(self, client: Client, job: Job) -> None:
        self._client = client
        self._job = job
        self._id = reports_id(job.id)
        self._attempt, self._outputs = job.checkpoint or (0, 0)
        self._said_waiting = False

    async def run(self, first_run: str) -> None:
        """Relay each run of the reports' workflow, until one ends with no successor."""
        run: str | None = first_run
        try:
            if self._job.recovered:
                run = await self._last_run_but_one()
            while run:
                run = await self._relay_run(run)
        except RPCError as error:
            # Reports that have expired must not cost the job its outcome.
            if error.status != RPCStatusCode.NOT_FOUND:
                raise

    async def close(self) -> None:
        reports = self._client.get_workflow_handle(self._id)
        await unless_gone(partial(reports.terminate, reason="The job has ended."))

    def count_missing(self, outputs_made: int) -> None:
        if outputs_made > self._outputs:
            self._job.event_log.skip(outputs_made - self._outputs)
            self._outputs = outputs_made

    async def say_if_no_worker_comes(self) -> None:
        await asyncio.sleep(_PATIENCE_SECONDS)
        if not self._attempt:
            described = await patiently(self._client.get_workflow_handle(self._job.id).describe)
            if not self._attempt:
                message = f"Waiting for a Temporal worker on the queue {described.task_queue}."
                advice = f"`locum worker APP` starts one. Across machines, set {QUEUE}."
                warn(f"{message} {advice}")
                self._job.set_progress(Progress(None, message))
                self._said_waiting = True

    async def _last_run_but_one(self) -> str:
        """The runs before it hold more than a job keeps."""
        newest = (await patiently(self._client.get_workflow_handle(self._id).describe)).run_id
        first = await anext(history(self._client, self._id, newest))
        previous = first.workflow_execution_started_event_attributes.continued_execution_run_id
        handle = self._client.get_workflow_handle(self._id, run_id=previous)
        described = await unless_gone(handle.describe) if previous else None
        return described.run_id if described else newest

    async def _relay_run(self, run: str) -> str | None:
        async for event in history(self._client, self._id, run):
            if report := await signalled(self._client, event, REPORT_SIGNAL, Report):
                self._take(report)
            elif kind_of(event) == "workflow_execution_continued_as_new":
                continued = event.workflow_execution_continued_as_new_event_attributes
                return continued.new_execution_run_id
        return None

    def _take(self, report: Report) -> None:
        if report.attempt < self._attempt:
            return  # From a worker that was given up for dead.
        if report.attempt > self._attempt:
            self._attempt, self._outputs = report.attempt, 0
        if report.preceding + len(report.outputs) < self._outputs:
            return  # It was relayed before the recovery.
        if report.progress:
            self._job.relay("progress", report.progress)
        elif self._said_waiting:
            self._job.set_progress(Progress(None, ""))
        self._said_waiting = False
        self.count_missing(report.preceding)
        for parcel in report.outputs[self._outputs - report.preceding :]:
            try:
                self._job.relay("output", parcel)
                self._outputs += 1
            except LimitExceeded:  # The job cannot be told, and goes on.
                self.count_missing(self._outputs + 1)
        self._job.checkpoint = (self._attempt, self._outputs)
