"""A run hands control to a person, and gets it back or ends."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

from ..errors import Closed, Declined
from ..ids import new_id
from ..signatures import Shape
from ..values import portable_text
from .custody import Escalation
from .origins import Source
from .review import Review, ReviewItem, ReviewKind
from .reviews import Resolution
from .spending import Exhausted

if TYPE_CHECKING:
    from ..run import Run

HOW_TO_REVIEW = (
    "Nobody is there to ask. Put <locum-presence> on the page, call "
    "session.reviews.handle(handler) in JavaScript or Python, or use `locum run` on a terminal."
)


class Escalations:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._open = 0
        self._asking_for_budget = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_started = 0.0

    async def review(
        self,
        kind: ReviewKind,
        escalation: Escalation | None,
        message: str,
        items: Sequence[ReviewItem] = (),
        shape: Shape | None = None,
        sources: Sequence[Source] | None = None,
    ) -> Resolution:
        """Return an approval or a rejection. With neither, the run ends instead."""
        run = self._run
        if run.done:
            raise Closed("The run has ended, so it can ask nothing more.")
        resolution = Resolution("unavailable")
        if run.session.reviews.attended:
            review = Review(
                id=new_id("review"),
                run=run.id,
                kind=kind,
                escalation=escalation,
                message=message,
                items=tuple(items),
                sources=tuple(run.authority.untrusted() if sources is None else sources),
                schema=shape.schema if shape else None,
                timeout=run.session.agent.review_timeout,
            )
            resolution = await self._hand_over(review, shape)
        if run.done or run.failure:
            raise asyncio.CancelledError
        if kind == "budget" and resolution.how != "approved":
            self._end("budget-exhausted", message)
        if resolution.how == "timed-out":
            self._end("review-timeout", f"{message} Nobody answered in time.")
        if resolution.how == "unavailable":
            reasons = "".join(f" {item.tool}: {item.reason}" for item in items[:5])
            self._end("review-unavailable", f"{message}{reasons} {HOW_TO_REVIEW}")
        return resolution

    async def question(self, answer_type: Any, message: str) -> Any:
        shape = _answer_shape(answer_type)
        text = portable_text(
            message or shape.schema.get("description") or "The agent has a question."
        )
        resolution = await self.review("question", "elicitation", text, shape=shape)
        if resolution.how != "approved":
            raise Declined(resolution.problem or "The user declined to answer.")
        return resolution.value

    async def afford(self, bars: Callable[[], Exhausted | None]) -> None:
        """Go on if the budget allows, or if a person grants the same again."""
        async with self._asking_for_budget:
            while problem := bars():
                await self.review("budget", "budget-exhausted", problem.message)
                self.stop_clock()
                problem.spending.renew(problem)
                self.start_clock()

    def start_clock(self) -> None:
        spending = self._run.spending
        if "seconds" in spending.budget and not (spending.out_of_time or self._open):
            loop = asyncio.get_running_loop()
            self._timer_started = loop.time()
            self._timer = loop.call_later(
                spending.budget["seconds"] - spending.seconds, self._time_up
            )

    def stop_clock(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._run.spending.seconds += asyncio.get_running_loop().time() - self._timer_started

    async def _hand_over(self, review: Review, shape: Shape | None) -> Resolution:
        run = self._run
        if review.kind == "offer":
            return await run.session.reviews.ask(review, shape)
        self._open += 1
        if self._open == 1:
            run.move("ask", review.escalation)
            self.stop_clock()  # A person's time is not the run's.
        try:
            return await run.session.reviews.ask(review, shape)
        finally:
            self._open -= 1
            if not self._open and not run.done:
                run.move("resume")
                if run.custody == "acting":
                    self.start_clock()

    def _time_up(self) -> None:
        self._timer = None
        self._run.spending.out_of_time = True
        self._run.spawn(lambda: self.afford(self._run.spending.bars_waiting))

    def _end(self, reason: str, message: str) -> NoReturn:
        self._run.end("partial", reason, error=message)
        raise asyncio.CancelledError


@lru_cache(maxsize=128)
def _answer_shape(answer_type: Any) -> Shape:
    return Shape(answer_type, "answer", for_form=True)
