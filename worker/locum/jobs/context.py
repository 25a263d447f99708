"""What a job can reach through its first parameter."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..context import BaseContext, Deps
from ..delegation.macros import Macro, MacroFunction
from ..delegation.nesting import limits_of, within
from ..delegation.origins import Marks, Source, bind_sources
from ..delegation.review import ReviewItem
from ..delegation.terms import Autonomy, Terms
from ..errors import Declined
from ..fetching.fetcher import Fetcher
from ..outcomes import Progress, RunResult
from ..tools import ToolLike

if TYPE_CHECKING:
    from ..run import Run
    from ..session import Session
    from .job import Job

T = TypeVar("T")


class Reporting(Protocol):
    """A job, or its execution in another process."""

    id: str

    @property
    def cancelling(self) -> bool: ...
    def set_progress(self, progress: Progress) -> None: ...
    def add_output(self, value: object) -> None: ...
    async def next_input(self) -> Any: ...


class JobContext(BaseContext[Deps]):
    """Annotate a job's first parameter with it, as `JobContext` or `JobContext[MyDeps]`."""

    __slots__ = ("_inherited_marks", "_job", "_limits", "_name", "_session", "_spending")

    def __init__(self, job: "Job", session: "Session", parent: "Run | None") -> None:
        self.deps = session.deps
        self._job: Reporting = job
        self._name = job.name
        self._session = session
        self._limits = limits_of(parent) if parent else Terms()
        self._spending = parent.spending if parent else None
        self._inherited_marks = Marks(parent.authority.marks if parent else ())
        # Its arguments may hold what its parent read.
        self.sources = tuple(self._inherited_marks)

    @property
    def job_id(self) -> str:
        return self._job.id

    @property
    def cancelling(self) -> bool:
        """Whether the job has been asked to stop."""
        return self._job.cancelling

    def output(self, value: object) -> None:
        """Add a copy of the value to the job's events."""
        self._job.add_output(value)

    async def receive(self) -> Any:
        """Wait for the next input, validated as the type given in `@job(input=...)`."""
        return await self._job.next_input()

    async def macro(self, function: MacroFunction, *, autonomy: Autonomy = "review") -> RunResult:
        """Act through a `system` run, within the limits of the run that started this job."""
        terms = within(
            self._limits, Terms(initiative="system", label=self._name, autonomy=autonomy)
        )
        async with self._session.macro(function, **terms) as run:
            run.spending.parent = self._spending
            marks = run.authority.marks
            # What the job has read is not at hand, so trust in it lasts for this run only.
            marks.update(bind_sources(self.sources, run.id))
            try:
                await run
                assert run.result is not None
                return run.result  # A storage failure is reported to the job's own waiters.
            finally:
                for source in marks:
                    self.mark(source)

    async def call(
        self,
        tool: ToolLike | str,
        arguments: Mapping[str, object] | None = None,
        *,
        autonomy: Autonomy = "review",
    ) -> RunResult:
        return await self.macro(lambda macro: macro.call(tool, arguments), autonomy=autonomy)

    async def ask(self, answer_type: type[T], message: str = "") -> T:
        """Ask the user for a value of this type. Raises Declined if no answer comes."""
        answers: list[T] = []

        async def ask(macro: Macro) -> None:
            answers.append(await macro.ask(answer_type, message))

        _require_completed(await self.macro(ask))
        return answers[0]

    def untrusted(self) -> list[Source]:
        """What may have dictated this job's arguments or input."""
        marks = (*self._session.log.history.marks, *self._inherited_marks)
        return self._session.permissions.standing.get_untrusted(marks)

    def inherit(self, sources: Iterable[Source]) -> None:
        """For a job that works for a session elsewhere: take on what is untrusted there."""
        for source in sources:
            self._inherited_marks.update([source])
            self.mark(source)

    def _report(self, progress: Progress) -> None:
        self._job.set_progress(progress)

    def _create_fetcher(self) -> Fetcher:
        return Fetcher(self._session, self.untrusted, self._review_fetch, self.mark)

    async def _review_fetch(self, item: ReviewItem) -> None:
        _require_completed(await self.macro(lambda macro: macro.run.authority.review_fetch(item)))


def _require_completed(result: RunResult) -> None:
    if result.outcome != "completed":
        raise Declined(result.error or f"No answer came: {result.reason}.")
