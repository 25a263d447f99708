"""A job's input, from `send` until the job reads it or a remote executor confirms it.

An input keeps one id from the client to the job. Each hop resends until it has a confirmation, and
the next hop discards the ids that it knows, so the input arrives once and in order.
"""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import Closed, InvalidValue, LimitExceeded, LocumError
from ..failures import logger
from ..remote import temporal_limits
from ..remote.parcels import Parcel, pack
from ..values import Json, json_bytes, portable
from ..waiting import Signal
from .delivery import Delivery
from .record import InputRecord

if TYPE_CHECKING:
    from .job import Job

MAX_UNREAD_INPUTS = 1_000
MAX_DELIVERED_IDS = 10_000


@dataclass(slots=True)
class QueuedInput:
    data: Json
    validated: Any = None
    delivery: Delivery = field(default_factory=Delivery)


class InputQueue:
    def __init__(self, job: "Job") -> None:
        self.queued: OrderedDict[str, QueuedInput] = OrderedDict()
        self.delivered_ids: OrderedDict[str, None] = OrderedDict()
        self.changed = Signal()
        self.temporal_count = 0
        self.temporal_bytes = 0
        self._job = job

    @property
    def is_full(self) -> bool:
        return len(self.queued) >= MAX_UNREAD_INPUTS

    def find_delivery(self, input_id: str) -> Delivery | None:
        if input_id in self.delivered_ids:
            delivery = Delivery()
            delivery.settle()
            return delivery
        return self.queued[input_id].delivery if input_id in self.queued else None

    def add(self, input_id: str, value: object) -> Delivery:
        job = self._job
        shape = job.definition.input
        if shape is None:
            raise InvalidValue(f"The job {job.name} takes no input.")
        if job.done:
            raise Closed(f"The job {job.id} has ended ({job.state}), so it takes no input.")
        if job.is_detached and job.is_remote:
            raise Closed(f"The session of the job {job.id} is closed, so the job takes no input.")
        if self.is_full:
            raise LimitExceeded(f"The job {job.id} has {MAX_UNREAD_INPUTS} unread inputs.")
        data = portable(value, job.files)
        queued = QueuedInput(data, shape.validate(json_bytes(data).decode(), job.files))
        count, size = self.temporal_count, self.temporal_bytes
        if job.definition.on == "temporal":
            count += 1
            size += temporal_limits.check_size(pack(data, job.files), "An input")
            temporal_limits.check_input_totals(count, size)
        job.log_event("input", data)
        self.temporal_count, self.temporal_bytes = count, size
        self.queued[input_id] = queued
        # A recovered job that is not remote is about to end as lost.
        if not job.is_remote and not job.recovered:
            queued.delivery.settle()
            self._remember_id(input_id)
        self.changed.fire()
        return queued.delivery

    async def take(self) -> QueuedInput:
        """For a job in this runtime or its CPU pool."""
        self._job.definition.required_input()
        while not self.queued:
            await self.changed.wait()
        input_id, queued = next(iter(self.queued.items()))
        self.confirm(input_id)
        return queued

    def pack_input(self, input_id: str) -> Parcel:
        return pack(self.queued[input_id].data, self._job.files)

    def confirm(self, input_id: str) -> None:
        """The id may be unknown here, if an earlier runtime sent the input and did not store it."""
        if queued := self.queued.pop(input_id, None):
            queued.delivery.settle()
        self._remember_id(input_id)
        self._job.note_change()

    def reject(self, input_id: str, error: LocumError) -> None:
        queued = self.queued.pop(input_id, None)
        if queued is None or queued.delivery.is_confirmed:
            return
        queued.delivery.settle(error)
        self._job.note_change()
        if not queued.delivery.is_awaited:
            logger.warning("An input for the job %s was dropped. %s", self._job.id, error)
            self._job.event_log.skip(1, outputs=0)

    def get_record(self) -> InputRecord:
        unconfirmed = {
            input_id: queued.data
            for input_id, queued in self.queued.items()
            if not queued.delivery.is_confirmed
        }
        delivered_ids = list(self.delivered_ids)
        return InputRecord(unconfirmed, delivered_ids, self.temporal_count, self.temporal_bytes)

    def restore(self, record: InputRecord) -> None:
        if not self._job.done:
            self.queued.update((key, QueuedInput(data)) for key, data in record.unconfirmed.items())
        self.delivered_ids = OrderedDict.fromkeys(record.delivered_ids)
        self.temporal_count, self.temporal_bytes = record.temporal_count, record.temporal_bytes

    def _remember_id(self, input_id: str) -> None:
        self.delivered_ids[input_id] = None
        if len(self.delivered_ids) > MAX_DELIVERED_IDS:
            self.delivered_ids.popitem(last=False)
