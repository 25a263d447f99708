"""One model response and its calls."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from typing import TYPE_CHECKING

from .call_path import REJECTED, Call
from .events import CallAccepted, ReasoningDelta, ResponseEnded, StepEnded, StepStarted, TextDelta
from .exclusive_slot import STOP_TIMEOUT_SECONDS
from .failures import report
from .messages import Native
from .outcomes import Stop, Usage
from .scheduler import Scheduler
from .tools import Toolset
from .waiting import Signal

if TYPE_CHECKING:
    from .run import Run

_UNKNOWN_USAGE = Usage()


class Step:
    """The model writes its response into this, and the calls start as they arrive."""

    def __init__(self, run: "Run", number: int, tools: Toolset, model: str | None) -> None:
        self.run = run
        self.session = run.session
        self.log = run.session.log
        self.number = number
        self.tools = tools
        self.loop = asyncio.get_running_loop()
        self.variables = copy_context()
        self.scheduler = Scheduler()
        self.calls: dict[str, Call] = {}
        self.response: ResponseEnded | None = None
        self.ended = False
        self.reviewed = False
        self.review_done = Signal()
        self.over = Signal()
        self._run_id = run.id
        self._has_model = self._streaming = model is not None
        self.error: Exception | None = None
        self._account: Callable[[], tuple[Usage | None, Native | None]] | None = None
        self._unanswered = 0
        self._under_review: list[Call] = []
        self._all_answered: asyncio.Future[None] | None = None
        self._grace_timers: list[asyncio.TimerHandle] = []
        if model is not None:
            self.log.streaming_run = run.id
            self.log.append(StepStarted(run.id, number, model))

    def text(self, delta: str) -> None:
        if self._streaming:
            self.log.text.append(delta)
            self.log.publish(TextDelta(self._run_id, delta), self._run_id)

    def reasoning(self, delta: str) -> None:
        if self._streaming:
            self.log.reasoning.append(delta)
            self.log.publish(ReasoningDelta(self._run_id, delta), self._run_id)

    def call(self, call_id: str, name: str, arguments: str) -> None:
        if not self.ended:
            self._accept(call_id, name, arguments).submit(name, arguments)

    def cut_off_call(self, call_id: str, name: str, arguments: str) -> None:
        if not self.ended:
            self._accept(call_id, name, arguments).stop(
                "The token limit cut this call off. Make it again, with less in one response."
            )

    def on_end(self, account: Callable[[], tuple[Usage | None, Native | None]]) -> None:
        self._account = account

    def end_response(self, stop: Stop, usage: Usage | None, error: str | None = None) -> None:
        if not self._streaming:
            return
        self._streaming = False
        log = self.log
        text, reasoning = "".join(log.text), "".join(log.reasoning)
        log.text, log.reasoning = [], []
        counted, native = self._account() if self._account else (None, None)
        usage = usage or counted or _UNKNOWN_USAGE
        self.response = ResponseEnded(self._run_id, text, reasoning, stop, usage, error, native)
        log.append(self.response)
        self.run.count_response("" if stop == "failed" else text, usage)

    async def break_response(self, error: Exception) -> None:
        """Calls that have begun go on. The others were part of a response that never ended."""
        await asyncio.sleep(0)  # A call that was admitted in this very turn gets to begin.
        self.error = error
        begun = any(call.began for call in self.calls.values())
        self.end_response("broken" if begun else "failed", None, report(error, "The model"))
        self.scheduler.waiting.clear()
        for call in self._open_calls():
            if not call.began:
                call.stop("The model's response broke off.")

    async def finish(self) -> None:
        """Let the remaining calls run, and end the step once each has its result."""
        await self._review_together()
        self.reviewed = True
        self.review_done.fire()
        self.scheduler.finish_response()
        if self._unanswered:
            self._all_answered = asyncio.Future(loop=self.loop)
            await self._all_answered
        self._end()

    def abort(self, cause: str) -> None:
        """End the step now, with one result for every call."""
        if self.ended:
            return
        self.end_response("interrupted", None)
        self.scheduler.waiting.clear()
        for call in self.calls.values():
            call.stop(cause)
        self._end()

    def count_result(self) -> None:
        self._unanswered -= 1
        if self._under_review and all(call.result for call in self._under_review):
            self.session.reviews.withdraw(self._run_id, "calls")
        if not self._unanswered and self._all_answered and not self._all_answered.done():
            self._all_answered.set_result(None)

    def watch_straggler(self, call: Call) -> None:
        """Nothing may overlap a stopped call that is still running, or wait for it for ever."""

        def give_up() -> None:
            if call in self.scheduler.running:
                if self.scheduler.running.isdisjoint(self._open_calls()):
                    self._skip_waiting(f"The earlier call {call.id} would not stop.")
                self.watch_straggler(call)

        self._grace_timers.append(self.loop.call_later(STOP_TIMEOUT_SECONDS, give_up))

    async def _review_together(self) -> None:
        """One review for all the calls that need one, before any exclusive call has run."""
        asked = {}
        for call in self.calls.values():
            if call.began or call.result:
                continue
            try:
                request, decision = await call.screen()
            except Exception:
                continue  # It may depend on an earlier call. Its own turn will tell.
            if decision.verdict == "review" and not call.result:
                call.log_decision(decision)
                asked[call.id] = (request, decision)
        asked = {key: each for key, each in asked.items() if not self.calls[key].result}
        if asked:
            self._under_review = [self.calls[call_id] for call_id in asked]
            approved = await self.run.authority.review("calls", asked)
            self._under_review = []
            for call_id in asked:
                if call_id not in approved:
                    self.calls[call_id].stop(REJECTED, "refused")

    def _open_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if not call.result]

    def _accept(self, call_id: str, name: str, arguments: str) -> Call:
        history = self.log.history
        if not call_id or call_id in history.call_ids:
            call_id = history.unused_call_id()
        call = self.calls[call_id] = Call(self, call_id, name)
        self._unanswered += 1
        self.log.append(CallAccepted(self._run_id, call_id, name, arguments))
        return call

    def _skip_waiting(self, cause: str) -> None:
        self.scheduler.waiting.clear()
        for call in self._open_calls():
            if call not in self.scheduler.running:
                call.stop(cause)

    def _end(self) -> None:
        if self.ended:
            return
        self.ended = True
        for timer in self._grace_timers:
            timer.cancel()
        if self._has_model:
            self.log.append(StepEnded(self._run_id, self.number))
        self.run.authority.drop_unused_approvals()
        self.over.fire()
