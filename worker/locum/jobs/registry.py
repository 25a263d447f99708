"""Admits jobs within its limits, and tells each owner about its own."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from ..errors import DefinitionError, JobLost, LimitExceeded
from ..host import current_host
from .job import ENDED_WITH_ITS_RUNTIME, Job


class Executor(Protocol):
    """Where jobs run. The registry never closes one: whoever made it does.

    One that has a method `slot`, which gives an async context, keeps a job queued until it enters.
    One with `is_remote = True` sends `job.inputs.queued` itself, and confirms each input and
    `job.cancel_delivery` once the other side has it.
    """

    async def run(self, job: Job) -> object:
        """Run `job.definition` with `job.arguments` and `job.context`, and return its value.

        Cancelling this coroutine is the request to stop, if `job.cancelling`. Otherwise only this
        runtime is ending. Raise JobLost if the outcome is unknown.
        """


class InlineExecutor:
    """Runs a job on the agent's own event loop."""

    async def run(self, job: Job) -> object:
        if job.recovered:
            raise JobLost(ENDED_WITH_ITS_RUNTIME)
        return await job.definition.perform(job.context, job.arguments)


class JobRegistry:
    def __init__(
        self,
        *,
        executor: Executor | None = None,
        max_running: int | None = None,
        max_live: int = 20_000,
        max_finished: int = 1_000,
        max_events: int = 10_000,
        max_event_bytes: int = 4 * 2**20,
    ) -> None:
        """
        Args:
            executor: Where jobs with no `on` run. By default, on the agent's event loop.
            max_running: Further jobs stay `queued`. By default, all of them run.
            max_live: Past this many unfinished jobs, a new one is refused.
            max_finished: How many finished jobs each session keeps.
            max_events: How many events each job keeps.
            max_event_bytes: How many bytes of event data each job keeps.
        """
        self.executor = executor or InlineExecutor()
        self.max_running = max_live if max_running is None else max_running
        self.max_live = max_live
        self.max_finished = max_finished
        self.max_events = max_events
        self.max_event_bytes = max_event_bytes
        if min(self.max_running, max_live, max_finished, max_events, max_event_bytes) < 1:
            raise DefinitionError("Each limit of a job registry is at least 1.")
        self.subscribers: dict[str, Callable[[Job], None]] = {}
        self._queued: OrderedDict[Job, None] = OrderedDict()
        self._running: set[Job] = set()

    @property
    def live(self) -> int:
        return len(self._queued) + len(self._running)

    def executor_for(self, job: Job) -> Executor:
        if place := job.definition.on:
            return current_host().executor(place)
        return job.definition.executor or self.executor

    def admit(self, job: Job) -> None:
        if self.live >= self.max_live:
            raise LimitExceeded(
                f"{self.max_live} jobs are already live. Wait for one to end, or cancel one."
            )
        self._queued[job] = None
        self.announce(job)

    def readmit(self, job: Job) -> None:
        """A recovered job is under way already, so no limit applies."""
        self._running.add(job)
        job.launch()

    def forget(self, job: Job) -> None:
        self._queued.pop(job, None)
        self._running.discard(job)

    def announce(self, job: Job) -> None:
        """Called on each change of state."""
        if job.done:
            self.forget(job)
        if subscriber := self.subscribers.get(job.owner):
            subscriber(job)
        while self._queued and len(self._running) < self.max_running:
            following, _ = self._queued.popitem(last=False)
            self._running.add(following)
            following.launch()
