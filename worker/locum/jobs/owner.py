"""A session's view of a registry: its own jobs, and nobody else's."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..delegation.policy import Assessment, Authorization, Request, decide
from ..errors import Declined, InvalidValue, NotFound
from ..events import JobChanged
from ..ids import new_id
from ..messages import Notice
from ..values import portable_json
from .definition import Arguments, JobTool
from .job import Job
from .record import JobRecord
from .registry import JobRegistry

if TYPE_CHECKING:
    from ..run import Run
    from ..session import Session

_NOTICES_AT_ONCE = 20
# The log is never trimmed, so a large result stays with its job, which can be evicted.
_LOGGED_RESULT_BYTES = 16 * 2**10


class SessionJobs:
    """Iterate it for the session's jobs, oldest first, or index it by id."""

    def __init__(self, session: "Session", shared: JobRegistry | None) -> None:
        self.shared = shared
        self.ever_started = False
        self.evicted = 0
        """How many finished jobs are no longer kept."""
        self._registry = shared or JobRegistry()
        self._session = session
        self._owner = new_id("owner")
        self._jobs: dict[str, Job] = {}
        self._finished: deque[str] = deque()
        self._unannounced: dict[str, tuple[str, str]] = {}

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs.values()))

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, job_id: str) -> Job:
        if job_id not in self._jobs:
            evicted = f" {self.evicted} finished jobs are no longer kept." if self.evicted else ""
            raise NotFound(f"This session has no job {job_id!r}.{evicted}")
        return self._jobs[job_id]

    def start(
        self, job: JobTool[Any, Any] | str, arguments: Mapping[str, object] | None = None
    ) -> Job:
        """Start a job from the app, at once. One that needs a review takes `session.call`."""
        session = self._session
        definition = session.tools.own.get(job) if isinstance(job, str) else job
        if not isinstance(definition, JobTool):
            raise InvalidValue(f"{job!r} is not a @job of this session.")
        session.require_enabled()
        text = portable_json(arguments or {}, session.files)
        valid = definition.validate(text, session.files)
        request = Request(definition, text, Assessment(definition.risk_of(None, valid)))
        standing, marks = session.permissions.standing, session.log.history.marks
        decision = decide(
            request, Authorization(), standing, marks, asyncio.get_running_loop().time()
        )
        if decision.verdict != "allow":
            raise Declined(
                f"{definition.name} was not started. {decision.reason} "
                "Start it with session.call(), which can ask for a review."
            )
        return self.submit(definition, valid, None)

    # The rest is for the session and its tools.

    def submit(
        self,
        definition: JobTool[Any, Any],
        arguments: Arguments,
        parent: "Run | None",
        job_id: str | None = None,
    ) -> Job:
        self._session.require_open()
        job = Job(self._registry, self._owner, definition, arguments, self._session, parent, job_id)
        self._registry.subscribers[self._owner] = self._record
        self._registry.admit(job)
        return job

    def record_of(self, job_id: str) -> JobRecord | None:
        return self._jobs[job_id].record() if job_id in self._jobs else None

    def restore(self, records: list[JobRecord], unannounced: list[str], *, evicted: int) -> None:
        session, registry = self._session, self._registry
        self.evicted, self.ever_started = evicted, bool(records or evicted)
        registry.subscribers[self._owner] = self._record
        for record in records:
            status = record.status
            definition = session.tools.own.get(status.name)
            if not isinstance(definition, JobTool):
                definition = _stand_in(status.name)
            job = Job(registry, self._owner, definition, Arguments(), session, None, status.id)
            job.restore(record)
            self._jobs[job.id] = job
            if job.done:
                self._finished.append(job.id)
            elif definition.outlives_runtime:
                registry.readmit(job)
            else:
                job.lose()
        for job in filter(None, map(self._jobs.get, unannounced)):
            self._unannounced[job.id] = (job.name, job.state)

    def let_go(self) -> None:
        """Stop following the jobs that go on elsewhere, without asking them to stop."""
        for job in self:
            if job.task and not job.done and job.definition.outlives_runtime:
                job.task.cancel()
                self._session.adopt(job.task)
                self._registry.forget(job)
                job.end_waits()
                del self._jobs[job.id]

    def take_notices(self) -> list[Notice]:
        """Results stay out of notices, which a model would read as the user's own words."""
        if not self._unannounced:
            return []
        ended, self._unannounced = self._unannounced, {}
        if len(ended) <= _NOTICES_AT_ONCE:
            return [
                Notice(f"The job {job} ({name}) has ended: {state}. Use read_job for the details.")
                for job, (name, state) in ended.items()
            ]
        states = Counter(state for _, state in ended.values())
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        return [Notice(f"{len(ended)} jobs have ended: {counts}. Use list_jobs for the details.")]

    def skip_notice(self, job: Job) -> None:
        self._unannounced.pop(job.id, None)

    def cancel_all(self) -> list["asyncio.Task[None]"]:
        # Newest first, so that a freed place does not go to a job about to be cancelled.
        live = [job for job in reversed(self._jobs.values()) if not job.done]
        for job in live:
            job.cancel()
        return [job.task for job in live if job.task]

    def leave_registry(self) -> None:
        self._registry.subscribers.pop(self._owner, None)
        for job in self:
            job.end_waits()

    def _record(self, job: Job) -> None:
        self.ever_started = True
        self._jobs[job.id] = job
        self._session.log.append(JobChanged(job.status(max_result_bytes=_LOGGED_RESULT_BYTES)))
        if not job.done:
            return
        self._unannounced[job.id] = (job.name, job.state)
        self._finished.append(job.id)
        if len(self._finished) > self._registry.max_finished:
            oldest = self._jobs.pop(self._finished.popleft())
            if self._session.recorder:
                self._session.recorder.note_job(oldest.id)
            self.evicted += 1


@lru_cache
def _stand_in(name: str) -> JobTool[Any, Any]:
    """For a stored job that the app no longer defines."""

    async def undefined() -> None: ...

    stand_in = JobTool(undefined)
    stand_in.name = name  # A stored name need not be a valid one.
    return stand_in
