"""One user's jobs on this host. Obeying an order twice does what obeying it once does."""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from pydantic_core import to_json

from locum import Agent, Job, LimitExceeded, LocumError, NotFound, Session
from locum.delegation.origins import Source
from locum.errors import Declined
from locum.failures import report
from locum.ids import new_id
from locum.jobs.definition import JobTool
from locum.jobs.delivery import Delivery
from locum.remote.hosted_messages import MAX_JOBS, Order, Receipt, Start
from locum.remote.parcels import Parcel, unpack
from locum.values import Json

Startable: TypeAlias = Callable[[str], tuple[Agent, JobTool[..., object]]]

# Short, since the page sends no further order until it has the receipts.
_DELIVERY_TIMEOUT_SECONDS = 0.5


class UserJobs:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.epoch = new_id("epoch")
        self._agent = session.agent
        self._file_ids_by_job: dict[str, set[str]] = {}
        self._file_users: Counter[str] = Counter()

    def find(self, job_id: str) -> Job | None:
        with suppress(NotFound):
            return self.session.jobs[job_id]
        return None

    async def execute_orders(self, orders: list[Order], startable: Startable) -> list[Receipt]:
        """A receipt confirms only what the job has. For a Temporal job, that takes a round trip."""
        receipts = [self._execute_order(order, startable) for order in orders]
        with suppress(TimeoutError):
            async with asyncio.timeout(_DELIVERY_TIMEOUT_SECONDS):
                for order in orders:
                    for delivery in self._find_deliveries(order):
                        with suppress(LocumError):
                            await delivery
        for order, receipt in zip(orders, receipts, strict=True):
            if job := self.find(order["job"]):
                inputs = order.get("inputs", {})
                if delivered := [key for key in inputs if key in job.inputs.delivered_ids]:
                    receipt["delivered_inputs"] = delivered
                if order["cancel"] and job.cancel_delivery.is_confirmed:
                    receipt["cancel_delivered"] = True
        return receipts

    def _find_deliveries(self, order: Order) -> list[Delivery]:
        job = self.find(order["job"])
        if job is None:
            return []
        deliveries = list(filter(None, map(job.inputs.find_delivery, order.get("inputs", ()))))
        return [*deliveries, job.cancel_delivery] if order["cancel"] else deliveries

    def _execute_order(self, order: Order, startable: Startable) -> Receipt:
        job, receipt = self.find(order["job"]), Receipt()
        if job is None and "start" in order:
            try:
                job = self._start(order["job"], order["start"], startable)
            except Exception as error:
                self._remove_files(order["job"])
                return {"refusal": report(error, f"Starting the job {order['job']}")}
        if job:
            job.context.inherit(Source(*mark) for mark in order["marks"].items())
        if job and "inputs" in order:
            receipt = self._send(job, order["inputs"])
        if job and order["cancel"]:
            job.cancel()
        return receipt

    def note_files(self, job_id: str, parcel: Parcel) -> None:
        for file_id in parcel.get("files", ()):
            held = self._file_ids_by_job.setdefault(job_id, set())
            self._file_users[file_id] += file_id not in held
            held.add(file_id)

    def has_files(self, job_id: str) -> bool:
        return job_id in self._file_ids_by_job

    def release_files(self, job_id: str) -> None:
        job = self.find(job_id)
        if job is None or job.done:
            self._remove_files(job_id)

    def remove_unreferenced_files(self) -> None:
        """Free the files of evicted jobs that no page released. Precondition: no job is live."""
        files = self.session.files
        unreferenced = set(files.kept)
        for job in self.session.jobs if unreferenced else ():
            values = [event.data for event in job.read(0, sys.maxsize).events]
            references = files.referred_to_in([job.status().result, values])
            unreferenced -= {reference["file"] for reference in references}
        for file_id in unreferenced:
            files.remove(file_id)

    def _start(self, job_id: str, start: Start, startable: Startable) -> Job:
        session = self.session
        agent, definition = startable(start["name"])
        if agent.disabled:
            raise Declined("The agent is disabled on the native host.")
        if len(session.jobs) >= MAX_JOBS and sum(not job.done for job in session.jobs) >= MAX_JOBS:
            raise LimitExceeded(f"A user has at most {MAX_JOBS} live jobs on the native host.")
        if agent is not self._agent:
            self._agent, session.tools.own = agent, agent.tools
            session.deps = agent.deps() if agent.deps else None
        text = to_json(self._unpack(job_id, start["arguments"])).decode()
        return session.jobs.submit(
            definition, definition.validate(text, session.files), None, job_id
        )

    def _send(self, job: Job, inputs: dict[str, Parcel]) -> Receipt:
        """It stops at the first input that it cannot queue, so that no later one overtakes."""
        for input_id, parcel in inputs.items():
            if job.inputs.find_delivery(input_id):
                continue
            if job.done or job.inputs.is_full:
                break
            try:
                job.send(self._unpack(job.id, parcel), input_id=input_id)
            except Exception as error:
                reason = report(error, f"Sending input to the job {job.id}")
                return {"rejected_inputs": {input_id: reason}}
        return {}

    def _unpack(self, job_id: str, parcel: Parcel) -> Json:
        self.note_files(job_id, parcel)
        try:
            return unpack(parcel, self.session.files)
        except ValueError as error:
            raise LocumError(f"A file is not valid base64: {error}.") from None

    def _remove_files(self, job_id: str) -> None:
        for file_id in self._file_ids_by_job.pop(job_id, ()):
            self._file_users[file_id] -= 1
            if not self._file_users[file_id]:
                del self._file_users[file_id]
                with suppress(NotFound):
                    self.session.files.remove(file_id)
