"""The Worker's side of one job on a native host: what it has yet to say, and what it has heard."""

import asyncio
from itertools import islice

from ..delegation.origins import Source
from ..errors import JobLost, LocumError
from ..jobs.job import Job
from ..values import json_bytes
from ..waiting import Signal
from .hosted_messages import End, Order, Receipt, Report, Start
from .parcels import Parcel, unpack

BATCH_BYTES = 2**19

_BATCH_INPUTS = 100
_UNKNOWN = "The native host no longer knows this job, or never got it."


class HostedJob:
    def __init__(self, job: Job, changed: Signal) -> None:
        self.job = job
        self.start: Start | None = None
        """Until the host has confirmed it."""
        if not job.recovered:
            self.start = {"name": job.name, "arguments": job.packed_arguments()}
        self.may_have_started = job.recovered
        """A request that holds the start has left, so a failure no longer proves anything."""
        self.failed_starts = 0
        self.has_host_files = False
        self.cursor = 0
        self.outcome: asyncio.Future[End | BaseException] = asyncio.Future()
        self._changed = changed
        self._cancel_is_due = False
        self._failure: Exception | None = None
        self._has_events = job.recovered

    def cancel(self) -> None:
        self._cancel_is_due = True
        if not self.may_have_started:
            self.settle(asyncio.CancelledError())
        self._changed.fire()

    async def watch_inputs(self) -> None:
        while True:
            self._changed.fire()
            await self.job.inputs.changed.wait()

    def has_order(self, host_is_reachable: bool) -> bool:
        if not self.may_have_started:
            return host_is_reachable
        return bool(self.start or self._cancel_is_due or self.job.inputs.queued)

    def order(self) -> Order:
        marks = {source.name: source.origin for source in self.job.context.untrusted()}
        order: Order = {"job": self.job.id, "marks": marks, "cancel": self._cancel_is_due}
        if self.start:
            order["start"] = self.start
        elif self.job.inputs.queued:
            order["inputs"] = self._pack_inputs()
        return order

    def confirm(self, receipt: Receipt) -> None:
        if "refusal" in receipt:
            self.settle(LocumError(receipt["refusal"]))
        self.start = None
        for input_id in receipt.get("delivered_inputs", ()):
            self.job.inputs.confirm(input_id)
        for input_id, reason in receipt.get("rejected_inputs", {}).items():
            self.job.inputs.reject(input_id, LocumError(reason))
        if receipt.get("cancel_delivered"):
            self._cancel_is_due = False
            self.job.cancel_delivery.settle()

    def take(self, report: Report | None) -> None:
        if report is None:
            return self.settle(JobLost(_UNKNOWN))
        is_replay = self.cursor == 0 and self._has_events
        self.cursor, self._has_events = report["cursor"], True
        for name, origin in report["marks"].items():
            self.job.context.mark(Source(name, origin))
        try:
            if not self._failure:
                self._relay(report, is_replay)
        except LocumError as error:
            # As it would in place, an output that does not fit ends the job.
            self._failure = error
            self.cancel()
        if end := report["end"]:
            for input_id in end["delivered_inputs"]:
                self.job.inputs.confirm(input_id)
            self.has_host_files = end["has_files"]
            self.settle(self._failure or end)

    def settle(self, outcome: End | BaseException) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def result(self) -> object:
        end = self.outcome.result()
        if isinstance(end, BaseException):
            raise end
        if end["state"] == "cancelled":
            raise asyncio.CancelledError
        if end["state"] != "succeeded":
            raise (JobLost if end["state"] == "lost" else LocumError)(end["error"])
        return unpack(end["result"], self.job.files)

    def _relay(self, report: Report, is_replay: bool) -> None:
        """After a restart on either side, the host reports from the job's first event."""
        log = self.job.event_log
        output_index = report["outputs"] - sum(kind == "output" for kind, _ in report["events"])
        if (missing_outputs := output_index - log.outputs) >= 0:
            log.skip(missing_outputs if is_replay else report["dropped"], outputs=missing_outputs)
        for kind, parcel in report["events"]:
            if output_index >= log.outputs:
                self.job.relay(kind, parcel)
            output_index += kind == "output"

    def _pack_inputs(self) -> dict[str, Parcel]:
        parcels: dict[str, Parcel] = {}
        size = 0
        for input_id in islice(self.job.inputs.queued, _BATCH_INPUTS):
            parcel = self.job.inputs.pack_input(input_id)
            size += len(json_bytes(parcel))
            if parcels and size > BATCH_BYTES:
                break
            parcels[input_id] = parcel
        return parcels
