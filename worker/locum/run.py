"""One delegation, from the request until control returns."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from .attachments import build_user_message, store_attachments
from .components.versions import SeenVersions
from .delegation.actors import mint
from .delegation.authority import Authority
from .delegation.custody import TRANSITIONS, Custody, Escalation, Move
from .delegation.escalation import Escalations
from .delegation.journal import PARTIAL_CLOSE, Journal
from .delegation.nesting import running_call
from .delegation.planning import authorize
from .delegation.spending import Spending
from .delegation.terms import Initiative, Terms
from .errors import Closed, InvalidValue, LimitExceeded, NotFound
from .events import CustodyChanged, MessageAdded, RunEnded, RunStarted, SteeringQueued
from .exclusive_slot import join_group, share_slot_with
from .failures import report
from .files import File, FileRef
from .log import EventStream
from .messages import UserMessage, checked_text
from .outcomes import NO_USAGE, Outcome, Proposal, Remaining, RunResult, Usage
from .step import Step
from .threads import Home
from .tools import Tool, Toolset
from .values import Json
from .waiting import Signal

if TYPE_CHECKING:
    from .context import Context
    from .session import Session

MAX_WAITING_STEERS = 10_000

Work = Callable[["Run"], Awaitable[None]]


class Run:
    """Await it for its result, iterate it for its events, or do neither: it runs all the same."""

    def __init__(
        self,
        session: "Session",
        run_id: str,
        work: Work,
        terms: Terms,
        *,
        has_model: bool,
        prompt: UserMessage | None = None,
    ) -> None:
        self.session = session
        self.id = run_id
        self.prompt = prompt.text if prompt else None
        self.has_model = has_model
        self.terms = terms
        self.initiative: Initiative = (
            "system" if terms.get("offer") else terms.get("initiative", "user")
        )
        self.home = Home()
        self.custody: Custody = "offered"
        self.started = False
        self.held = False
        """It was recovered from storage, and waits for `session.resume`."""
        self.result: RunResult | None = None
        self.step: Step | None = None
        self.work = work
        self.actor = mint(run_id, self.initiative)
        self.authority = Authority(self, terms)
        self.escalations = Escalations(self)
        self.spending = Spending(session.agent.budget, terms.get("budget", {}))
        self.journal = Journal(session, run_id, self.actor)
        self.seen = session.page.seen if has_model else SeenVersions()
        self.proposals: list[Proposal] = []
        self.failure: tuple[str, str | None] | None = None
        """The reason and the error, while the run is being rolled back."""
        self.left_out: str | None = None
        """Why a part of the plan will not be done."""
        self.output_tool: Tool | None = None
        self.typed_output: list[Any] = []
        """Empty until the answer has come, since None can be one."""
        self.opened_by: Context | None = None
        self.capture_context()
        self._tasks: set[asyncio.Task[None]] = set()
        self._on_stop: list[Callable[[], None]] = []
        self.undelivered = [] if prompt is None else [prompt]
        self._text = ""
        self._usage = NO_USAGE
        self._ended = Signal()
        self._feed = session.log.open_feed(run_id)

    @property
    def done(self) -> bool:
        return self.result is not None

    def interrupt(self) -> None:
        """End the run now, as `aborted`. What it applied stays, as one undo step. Jobs go on."""
        self.end("aborted", "interrupted")

    def supersede(self) -> None:
        """Like `interrupt`, for a run or an offer whose premise has changed."""
        self.end("aborted", "superseded")

    def pause(self) -> None:
        """End the run, so that `session.resume(run)` can continue it as a linked one."""
        if not self.done:
            self.session.runs.keep_paused(self)
            self.end("aborted", "paused")

    def withdraw(self) -> bool:
        """Take the run out of the queue. False if it has started or ended, or its session has."""
        if self.started or self.done or self.session.closed:
            return False
        self.end("aborted", "withdrawn")
        return True

    def steer(self, text: str, *, files: Iterable[File | FileRef] = ()) -> None:
        """Add a message to this run. The model sees it after the current step's last result.

        Args:
            files: Attachments. They count as imported, and so as untrusted.
        """
        if self.done or not self.has_model:
            raise Closed("The run has ended or has no model. Send a new message instead.")
        if len(self.undelivered) >= MAX_WAITING_STEERS:
            raise LimitExceeded(f"{MAX_WAITING_STEERS} messages already wait for the next step.")
        message = build_user_message(
            checked_text(text), store_attachments(files, self.session.files)
        )
        self.undelivered.append(message)
        self.session.log.append(SteeringQueued(self.id, message.text, message.files))

    def cancel_call(self, call_id: str) -> None:
        """Stop one call of the current step. The run and the other calls go on."""
        if self.step and call_id in self.step.calls:
            self.step.calls[call_id].stop("The user cancelled this call.")
        elif call_id not in self.session.log.history.call_ids:
            raise NotFound(f"This run has no call {call_id!r}.")

    async def wait(self) -> RunResult:
        """The same as `await run`. Cancelling the wait leaves the run going."""
        ahead = self.session.current
        if self.has_model and not self.done and ahead and ahead.step:
            me = asyncio.current_task()
            if any(call.task is me for call in ahead.step.calls.values()):
                raise InvalidValue(
                    "A tool cannot wait for its own run, or for one queued behind it. "
                    "Send the message in session.fork() instead."
                )
        with share_slot_with(self._get_slot_group()):
            while self.result is None:
                await self._ended.wait()
        result = self.result
        if result.outcome == "aborted":
            return result
        await self.session.settled()
        if not (storage_error := self.session.get_storage_error(self._feed.stored[-1].seq)):
            return result
        if result.outcome == "completed":
            return replace(result, outcome="partial", reason="not-saved", error=storage_error)
        return replace(result, error=f"{result.error or ''} {storage_error}".lstrip())

    def __await__(self) -> Generator[Any, None, RunResult]:
        return self.wait().__await__()

    def __aiter__(self) -> EventStream:
        return self.session.log.follow(self._feed)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.interrupt()

    # The rest is for the session, the loop and the call path.

    @property
    def has_steering(self) -> bool:
        return bool(self.undelivered)

    def capture_context(self) -> None:
        """The run's tasks inherit the caller's context variables."""
        self.variables = copy_context()
        self.variables.run(running_call.set, None)

    def start(self) -> None:
        self.started = True
        if (caller := self.opened_by) and not caller.was_stopped():
            caller.run.journal.add_child(self.journal, caller.call_id)
        self.session.log.append(RunStarted(self.id))
        self.spawn(self._drive)

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start a task that ends with the run."""
        task = asyncio.create_task(self._guard(work), context=self.variables.copy())
        self._tasks.add(task)

    @contextmanager
    def ending_with(self, callback: Callable[[], None]) -> Iterator[None]:
        """Call it once: as the block is left, or before the run's end is logged if that is first.

        A `finally` would be late, since a task learns of its cancellation only on its next turn.
        """
        self._on_stop.append(callback)
        try:
            yield
        finally:
            if callback in self._on_stop:
                self._on_stop.remove(callback)
                callback()

    def move(self, move: Move, escalation: Escalation | None = None) -> None:
        self.custody = TRANSITIONS[self.custody][move]
        self.session.log.append(CustodyChanged(self.id, self.custody, escalation))

    def deliver_messages(self) -> None:
        session = self.session
        for notice in (*session.jobs.take_notices(), *session.notices.take()):
            session.log.append(MessageAdded(self.id, notice))
        for message in self.undelivered:
            session.log.append(MessageAdded(self.id, message))
        self.undelivered.clear()

    def open_step(self, tools: Toolset, model: str | None = None) -> Step:
        if self.done or self.failure:
            raise asyncio.CancelledError
        self.seen.begin_step()
        self.spending.add(steps=model is not None)
        self.step = Step(self, self.step.number + 1 if self.step else 1, tools, model)
        return self.step

    def count_response(self, text: str, usage: Usage) -> None:
        self._text = text
        self.count_usage(usage)

    def count_usage(self, usage: Usage) -> None:
        self.spending.add(usage=usage)
        run: Run | None = self
        while run:
            run._usage += usage
            run.session.usage += usage
            run = run.session.works_for

    async def fail(
        self, reason: str, error: str | None, *, with_nothing_undone: Outcome = "error"
    ) -> None:
        """Roll back what can be, name what remains, and end."""
        if self.done:
            return
        self.failure = reason, error
        self._stop_acting("The run failed.")
        journal, outcome = self.journal, with_nothing_undone
        if any(entry.keeps_partial and entry.settled for entry in journal.entries.values()):
            outcome = "partial"
            remaining = journal.list_remaining(PARTIAL_CLOSE)
        elif journal.undoable:
            rollback = await self.session.undoing.undo(journal, rollback=True)
            remaining = rollback.remaining
            outcome = "partial" if remaining else "rolled-back" if rollback.undone else outcome
        else:
            remaining = journal.list_remaining()
        self.failure = None
        self.end(outcome, reason, error=error, remaining=remaining)

    def end(
        self,
        outcome: Outcome,
        reason: str | None,
        *,
        error: str | None = None,
        output: Json = None,
        remaining: tuple[Remaining, ...] = (),
    ) -> None:
        """Return control now. Nothing is awaited, so no tool or model can hold this up."""
        if self.done:
            return
        session, journal = self.session, self.journal
        if self.held and session.closed:
            reason = "closed"  # The session's last save may be past, with this message still held.
        if self.failure:
            # Cut short while rolling back. That goes on, and logs its own result.
            outcome, (reason, error) = "partial", self.failure
            remaining = journal.list_remaining()
        self._stop_acting(f"The run ended: {reason}.")
        if self.started and self.undelivered:
            self.deliver_messages()  # What the user said is kept for the next run.
        if self.opened_by:
            for source in self.authority.in_context() if self.has_model else self.authority.marks:
                self.opened_by.mark(source)
        session.undoing.keep(journal)
        self.custody = TRANSITIONS[self.custody]["return"]
        self.result = RunResult(
            *(self._text, outcome, reason, self._usage, error, output),
            *(journal.undoable and not self.failure, remaining, tuple(self.proposals)),
        )
        session.log.append(RunEnded(self.id, self.result))
        if self.typed_output and outcome == "completed":
            self.result = replace(self.result, output=self.typed_output[0])
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
            session.adopt(task)
        self._ended.fire()
        session.runs.advance_past(self)

    def _stop_acting(self, cause: str) -> None:
        while self._on_stop:
            self._on_stop.pop()()
        self.session.reviews.withdraw(self.id)
        if self.step:
            self.step.abort(cause)
            self.step = None
        self.escalations.stop_clock()

    def _get_slot_group(self) -> str:
        """Runs with a model take turns, so awaiting one also awaits those ahead of it."""
        return f"{self.session.id}/model" if self.has_model else self.id

    async def _drive(self) -> None:
        join_group(self._get_slot_group(), inherit=not self.has_model)
        await authorize(self)
        if not self.done:
            await self.work(self)

    async def _guard(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        task = asyncio.current_task()
        assert task is not None
        try:
            await work()
        except BaseException as error:
            if self.done or self.failure or isinstance(error, GeneratorExit):
                raise
            if task.cancelling() or isinstance(error, KeyboardInterrupt | SystemExit):
                # The event loop is shutting down, so the queue must not move on.
                self.session.runs.drop_all("interrupted", keep_held=True)
                raise
            await self.fail("internal-error", report(error, "The agent loop"))
        finally:
            self._tasks.discard(task)
