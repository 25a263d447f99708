"""One job: its state, its events, its input and those who wait for it."""

import asyncio
import math
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import nullcontext, suppress
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic_core import from_json

from ..delegation.nesting import running_call
from ..delegation.origins import TRUSTED, Source
from ..errors import Closed, JobLost, LocumError
from ..exclusive_slot import join_group, share_slot_with
from ..failures import report
from ..ids import new_id
from ..outcomes import JobState, JobStatus, Progress
from ..remote.parcels import Parcel, pack, unpack
from ..threads import Home
from ..values import json_bytes, portable
from ..waiting import Signal
from .context import JobContext
from .definition import Arguments, JobTool
from .delivery import Delivery
from .event_log import JobEvent, JobEventLog, JobEventType, JobPage
from .input_queue import InputQueue
from .record import JobRecord
from .states import TRANSITIONS, Trigger

if TYPE_CHECKING:
    from ..run import Run
    from ..session import Session
    from .registry import JobRegistry

PAGE_EVENTS = 1_000
ENDED_WITH_ITS_RUNTIME = "The page or process that ran this job ended first."

_LABEL_CHARS = 200
_EVENT_FOR_STATE: dict[JobState, JobEventType] = {"running": "started", "cancelling": "cancelling"}


class Job:
    def __init__(
        self,
        registry: "JobRegistry",
        owner: str,
        definition: JobTool[Any, Any],
        arguments: Arguments,
        session: "Session",
        parent: "Run | None",
        job_id: str | None = None,
    ) -> None:
        self.id = job_id or new_id("job")
        self.recovered = False
        """It was live when its session's last runtime ended. Find it again, and never start it."""
        self.name = definition.name
        self.label = definition.label_for(arguments)[:_LABEL_CHARS]
        self.state: JobState = "queued"
        self.owner = owner
        self.definition = definition
        self.arguments = arguments
        self.context: JobContext = JobContext(self, session, parent)
        if definition.origin != TRUSTED:
            self.context.mark(Source(f"tool:{self.name}", definition.origin))
        self.task: asyncio.Task[None] | None = None
        self._registry = registry
        self.files = session.files
        self.session = session
        self._variables = copy_context()
        self.event_log = JobEventLog(
            registry.max_events, registry.max_event_bytes, self.note_change
        )
        self.inputs = InputQueue(self)
        self.cancel_delivery = Delivery()
        self.checkpoint: tuple[int, ...] = ()
        """A remote executor's position in the job's output. It is stored with the events."""
        self.is_detached = False
        """Its session has closed, and stores nothing more about it."""
        self._progress: Progress | None = None
        self._result_json = b"null"
        self._error: str | None = None
        self._restored = False
        self._home = Home()
        self._grew = Signal()
        self._settled = Signal()
        self.event_log.append("accepted")

    @property
    def done(self) -> bool:
        return not TRANSITIONS[self.state]

    @property
    def cancelling(self) -> bool:
        return self.state == "cancelling"

    @property
    def is_remote(self) -> bool:
        with suppress(LocumError):  # A job that has no executor fails when it starts.
            return bool(getattr(self._registry.executor_for(self), "is_remote", False))
        return False

    def status(self, *, max_result_bytes: float = math.inf) -> JobStatus:
        size = len(self._result_json)
        shape = self.definition.input
        return JobStatus(
            id=self.id,
            name=self.name,
            label=self.label,
            state=self.state,
            done=self.done,
            progress=self._progress,
            result=from_json(self._result_json) if size <= max_result_bytes else None,
            result_bytes=size,
            error=self._error,
            input_schema=from_json(json_bytes(shape.schema)) if shape else None,
            dropped_events=self.event_log.dropped,
        )

    def read(self, after: int = 0, limit: int = PAGE_EVENTS) -> JobPage:
        """The events past a cursor. Reading consumes nothing."""
        if self._restored and self.done and after > self.event_log.newest:
            after = self.event_log.newest - 1  # It is a cursor from before, past what was stored.
        return self.event_log.read(after, limit, job_done=self.done)

    async def next_page(self, after: int = 0) -> JobPage:
        """Like `read`, but waits until there is something to read."""
        await self._wait_for(self._grew, lambda: self.event_log.newest != after or self.done, None)
        return self.read(after)

    async def wait(self, timeout: float | None = None) -> JobStatus:
        """Wait for the end. A timeout is only a poll: it returns the status as it stands."""
        await self._wait_for(self._settled, lambda: self.done, timeout)
        if self.done:
            seq = len(self.session.log.events)
            await self.session.settled()
            if storage_error := self.session.get_storage_error(seq):
                status = self.status()
                return replace(status, error=f"{status.error or ''} {storage_error}".lstrip())
        return self.status()

    def __aiter__(self) -> AsyncIterator[JobEvent]:
        return _JobEvents(self)

    def send(self, value: object, *, input_id: str | None = None) -> Delivery:
        """Give the job an input of the type that it declared.

        Await the result to know that the job has it. Repeating an `input_id` sends nothing.
        """
        input_id = input_id or new_id("input")
        return self.inputs.find_delivery(input_id) or self.inputs.add(input_id, value)

    def cancel(self) -> Delivery:
        """Ask the job to stop. Asking again changes nothing.

        Await the result to know that the job has the request, or has ended.
        """
        if self._trigger("cancel") and self.task:
            self.task.cancel()
        if not self.is_remote:
            self.cancel_delivery.settle()
        return self.cancel_delivery

    # The rest is for the registry, the executor and the job's context.

    def record(self) -> JobRecord:
        log = self.event_log
        return JobRecord(
            self.status(),
            log.read(0, sys.maxsize, job_done=self.done).events,
            self.context.sources,
            log.outputs,
            log.newest,
            list(log.gap_starts),
            self.inputs.get_record(),
            self.checkpoint,
        )

    def restore(self, record: JobRecord) -> None:
        status, log = record.status, self.event_log
        self.state, self.label = status.state, status.label
        self._restored, self.recovered = True, not self.done
        self.context.sources = record.sources
        self._progress, self._error = status.progress, status.error
        self._result_json = json_bytes(status.result)
        self.checkpoint = record.checkpoint
        self.inputs.restore(record.inputs)
        if record.events:
            newest_seq = max(record.events[-1].seq, 0 if self.done else record.newest_seq)
            log.restore(record.events, newest_seq, record.outputs, record.gap_starts)
        elif self.state != "queued":  # Format 1 allows a live job's record to have no events.
            log.append("started")
        if self.done:
            self.cancel_delivery.settle()
        elif self.definition.outlives_runtime:
            log.add_gap()
            if self.session.recorder:
                self.session.recorder.flush()  # The next recovery must not reuse these numbers.

    def note_change(self) -> None:
        if self.session.recorder:
            self.session.recorder.note_job(self.id)

    def lose(self) -> None:
        self._error = ENDED_WITH_ITS_RUNTIME
        self._trigger("lose")

    def launch(self) -> None:
        self.task = asyncio.create_task(self._run(), context=self._variables)

    def end_waits(self) -> None:
        self.is_detached = True
        error = Closed(
            f"The session closed before the job {self.id} confirmed this request. "
            "A stored session sends it again when it is reopened."
        )
        self.cancel_delivery.settle(error)
        for queued in self.inputs.queued.values():
            queued.delivery.settle(error)
        self._grew.fire()
        self._settled.fire()

    def set_progress(self, progress: Progress) -> None:
        if not self.done:
            self._progress = progress
            self._home.call(self.log_event, "progress", progress)

    def add_output(self, value: object) -> None:
        if self.done:
            raise Closed(f"The job {self.id} has ended, so it cannot add output.")
        self._home.call(lambda: self.log_event("output", portable(value, self.files)))

    def relay(self, kind: Literal["progress", "output"], parcel: Parcel) -> None:
        """Take over what an `Execution` emitted."""
        value = unpack(parcel, self.files)
        self.set_progress(Progress(**value)) if kind == "progress" else self.add_output(value)

    def packed_arguments(self) -> Parcel:
        return pack(from_json(self.arguments.text), self.files)

    async def next_input(self) -> Any:
        return (await self.inputs.take()).validated

    async def next_packed_input(self) -> Parcel:
        return pack((await self.inputs.take()).data, self.files)

    async def _run(self) -> None:
        running_call.set(None)
        join_group(self.id)
        try:
            executor = self._registry.executor_for(self)
            async with getattr(executor, "slot", nullcontext)():
                self._trigger("start")
                if not self.recovered:
                    await self.session.saved()
                elif self.cancelling and self.task:
                    asyncio.get_running_loop().call_soon(self.task.cancel)
                value = await executor.run(self)
            self._result_json = json_bytes(portable(value, self.files))
        except asyncio.CancelledError:
            left_to_go_on = (
                self.definition.outlives_runtime and self.task and self.task.cancelling()
            )
            if self.cancelling or not left_to_go_on:
                self._trigger("stop")
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            self._error = report(error, f"The job {self.name}")
            self._trigger("start")
            self._trigger("lose" if isinstance(error, JobLost) else "raise")
        else:
            self._trigger("return")

    def _trigger(self, trigger: Trigger) -> bool:
        state = TRANSITIONS[self.state].get(trigger)
        if state is None:
            return False
        self.state = state
        if self.done:
            for input_id in list(self.inputs.queued):
                error = Closed(f"The job {self.id} ended ({state}) without confirming this input.")
                self.inputs.reject(input_id, error)
            self.cancel_delivery.settle()
            self.log_event("ended", state)
            self.arguments = Arguments()
            self._settled.fire()
        else:
            self.log_event(_EVENT_FOR_STATE[state])
        self._registry.announce(self)
        return True

    def log_event(self, kind: JobEventType, data: object = None) -> None:
        self.event_log.append(kind, data)
        self._grew.fire()

    async def _wait_for(
        self, signal: Signal, condition: Callable[[], bool], timeout: float | None
    ) -> None:
        with share_slot_with(self.id):
            await signal.until(lambda: condition() or self.is_detached, timeout)
        if self.is_detached and not condition():
            raise Closed(f"The session closed while the job {self.id} was still {self.state}.")


class _JobEvents:
    """Not a generator, which a timed-out wait would end for good."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._page = JobPage([], cursor=0, dropped=0, finished=False)
        self._unread: deque[JobEvent] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> JobEvent:
        while not self._unread:
            if self._page.finished:
                raise StopAsyncIteration
            self._page = await self._job.next_page(self._page.cursor)
            self._unread.extend(self._page.events)
        return self._unread.popleft()
