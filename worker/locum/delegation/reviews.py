"""A session's open reviews and questions. Everyone sees them, and the first answer wins."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from types import NotImplementedType
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import Closed, InvalidValue
from ..events import ReviewClosed, ReviewOpened
from ..failures import logger, report
from ..signatures import Shape
from ..values import portable, portable_json
from .review import Always, Answer, Closure, Review, ReviewKind
from .terms import checked

if TYPE_CHECKING:
    from ..session import Session

Reply: TypeAlias = Answer | bool | NotImplementedType | None
Handler: TypeAlias = Callable[[Review], Reply | Awaitable[Reply]]


@dataclass(slots=True)
class Resolution:
    how: Closure
    approved: tuple[str, ...] = ()
    value: Any = None
    always: Always | None = None
    problem: str | None = None
    seq: int = 0
    """Of its `review_closed` event."""


@dataclass(slots=True)
class _Open:
    review: Review
    shape: Shape | None
    resolution: "asyncio.Future[Resolution]"
    consulting: set["asyncio.Task[None]"] = field(default_factory=set)


class Reviews:
    def __init__(self, session: "Session") -> None:
        self.remote_reviewers: set[object] = set()
        self._session = session
        self._handlers: list[Handler] = []
        self._open: dict[str, _Open] = {}

    @property
    def pending(self) -> list[Review]:
        return [entry.review for entry in self._open.values()]

    def handle(self, handler: Handler) -> Callable[[], None]:
        """Be someone to ask, from the pending reviews on. Returns a function that undoes this.

        The handler returns an Answer, True or False; None to leave the review open; or
        NotImplemented if it is not one that it can answer. It is cancelled if another is first.
        """
        self._handlers.append(handler)
        for entry in self._open.values():
            self._consult(handler, entry)

        def remove() -> None:
            with suppress(ValueError):
                self._handlers.remove(handler)

        return remove

    def answer(self, review_id: str, answer: Answer | bool) -> None:
        """An invalid answer raises InvalidValue, and leaves the review open."""
        self.prepare(review_id, answer)()

    def prepare(self, review_id: str, answer: Answer | bool) -> Callable[[], None]:
        """Validate an answer, and return what gives it."""
        entry = self._open.get(review_id)
        if entry is None:
            raise Closed(f"The review {review_id} is no longer open.")
        given = Answer(approve=answer) if isinstance(answer, bool) else answer
        given = checked(given, Answer, "answer")
        if entry.shape is None:
            return partial(self._close, entry, _resolve_approval(entry.review, given))
        if "value" in given:
            files = self._session.files
            value = entry.shape.validate(portable_json(given["value"], files), files)
            resolution = Resolution("approved", value=value)
            return partial(self._close, entry, resolution, portable(value, files))
        if given.get("approve"):
            raise InvalidValue("A question is answered with a `value`.")
        return partial(self._close, entry, Resolution("rejected"))

    # The rest is for runs.

    @property
    def attended(self) -> bool:
        return bool(self._handlers or self.remote_reviewers)

    async def ask(self, review: Review, shape: Shape | None) -> Resolution:
        loop = asyncio.get_running_loop()
        entry = self._open[review.id] = _Open(review, shape, loop.create_future())
        timer = loop.call_later(review.timeout, self._close, entry, Resolution("timed-out"))
        self._session.log.append(ReviewOpened(review.run, review))
        for handler in self._handlers:
            self._consult(handler, entry)
        try:
            return await entry.resolution
        finally:
            timer.cancel()
            self._close(entry, Resolution("withdrawn"))

    def withdraw(self, run_id: str, kind: ReviewKind | None = None) -> None:
        for entry in list(self._open.values()):
            if entry.review.run == run_id and kind in (None, entry.review.kind):
                self._close(entry, Resolution("withdrawn"))

    def _consult(self, handler: Handler, entry: _Open) -> None:
        task = asyncio.create_task(self._get_answer(handler, entry))
        entry.consulting.add(task)
        self._session.adopt(task)

    async def _get_answer(self, handler: Handler, entry: _Open) -> None:
        try:
            reply = handler(entry.review)
            answer = await reply if isawaitable(reply) else reply
            if isinstance(answer, NotImplementedType):
                entry.consulting.discard(asyncio.current_task())
                if not entry.consulting and not self.remote_reviewers:
                    self._close(entry, Resolution("unavailable"))
            elif answer is not None and entry.review.id in self._open:
                self.answer(entry.review.id, answer)
        except Exception as error:
            problem = report(error, "A review handler")
            logger.warning("A review handler failed, which counts as a rejection: %s", problem)
            self._close(entry, Resolution("rejected", problem=problem))

    def _close(self, entry: _Open, resolution: Resolution, logged_value: Any = None) -> None:
        review = entry.review
        if self._open.pop(review.id, None) is None:
            return
        for task in entry.consulting - {asyncio.current_task()}:
            task.cancel()
        closed = ReviewClosed(
            review.run, review.id, resolution.how, resolution.approved, logged_value
        )
        self._session.log.append(closed)
        resolution.seq = closed.seq
        if not entry.resolution.done():
            entry.resolution.set_result(resolution)


def _resolve_approval(review: Review, answer: Answer) -> Resolution:
    if "approve" not in answer:
        raise InvalidValue("A review is answered with `approve`.")
    chosen = answer["approve"]
    ids = [item.id for item in review.items]
    if not chosen:
        return Resolution("rejected")
    if chosen is not True and (unknown := set(chosen) - set(ids)):
        raise InvalidValue(f"The review has no item {min(unknown)!r}.")
    approved = tuple(each for each in ids if chosen is True or each in chosen)
    return Resolution("approved", approved, always=answer.get("always"))
