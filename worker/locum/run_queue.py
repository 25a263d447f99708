"""A session's open runs. Those with a model take turns, and the others start at once."""

import asyncio
from collections import OrderedDict
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic_core import from_json

from .delegation.macros import perform_run
from .delegation.nesting import limits_of, running_call, within
from .delegation.terms import Terms
from .errors import Closed, InvalidValue, LimitExceeded, NotFound
from .events import RunQueued
from .ids import new_id
from .messages import UserMessage
from .run import Run, Work

if TYPE_CHECKING:
    from .session import Session

MAX_OPEN_RUNS = 10_000

_PAUSED_RUNS_KEPT = 100


class RunQueue:
    def __init__(self, session: "Session") -> None:
        self.open: dict[str, Run] = {}
        self.current: Run | None = None
        self.waiting: OrderedDict[Run, None] = OrderedDict()
        self.held: dict[str, Run] = {}
        self._session = session
        self._paused: dict[str, Run] = {}

    def add(
        self,
        run_id: str | None,
        work: Work,
        terms: Terms,
        *,
        has_model: bool,
        prompt: UserMessage | None = None,
        continues: str | None = None,
    ) -> Run:
        session = self._session
        session.require_enabled()
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise RuntimeError("A run needs an event loop: start it from async code.") from None
        if len(self.open) >= MAX_OPEN_RUNS:
            raise LimitExceeded(f"{MAX_OPEN_RUNS} runs are already open in this session.")
        if run_id is not None and not isinstance(run_id, str):
            raise InvalidValue(f"A run's id is a string, not a {type(run_id).__name__}.")
        if run_id in self.open:
            raise InvalidValue(f"The run {run_id!r} already exists.")
        outer = running_call.get()
        if outer and (outer.session is not session or outer.run.done):
            outer = None
        if outer:
            terms = within(limits_of(outer.run), {"initiative": outer.run.initiative, **terms})
            if prompt:  # A model may have written it, from untrusted content.
                prompt = replace(
                    prompt, sources=(*prompt.sources, *outer.run.authority.untrusted())
                )
        run_id = run_id or new_id("run")
        run = Run(session, run_id, work, terms, has_model=has_model, prompt=prompt)
        self.open[run_id] = run
        label, files = terms.get("label"), prompt.files if prompt else ()
        session.log.append(
            RunQueued(run_id, run.prompt, label, run.initiative, has_model, continues, files, terms)
        )
        if outer:
            run.opened_by = outer
            run.authority.marks.update(outer.run.authority.marks)
        if terms.get("offer"):
            run.spawn(partial(self._offer, run))
        else:
            self._admit(run)
        return run

    def hold(self, run: Run) -> None:
        run.held = True
        self.open[run.id] = self.held[run.id] = run

    def release(self, run: Run) -> None:
        self._session.require_enabled()
        self.held.pop(run.id).held = False
        run.capture_context()
        self._admit(run)

    def keep_paused(self, run: Run) -> None:
        acting = run.custody in ("acting", "escalated") and not run.failure
        if not acting or not (run.has_model or run.work is perform_run):
            raise Closed("Only a run that is acting, with a model or a plan, can be paused.")
        if run.step and any(call.began and not call.result for call in run.step.calls.values()):
            run.left_out = "paused"  # A call that is cut off is not made again.
        self._paused[run.id] = run
        if len(self._paused) > _PAUSED_RUNS_KEPT:
            del self._paused[next(iter(self._paused))]

    def resume(self, paused_id: str, run_id: str | None) -> Run:
        """The same terms, with what is left of the budget and the plan, and no approvals."""
        paused = self._paused.get(paused_id)
        if paused is None:
            raise NotFound(f"The run {paused_id} is not paused, or has been resumed already.")
        terms: Terms = {**paused.terms, "offer": False, "initiative": paused.initiative}
        if (plan := paused.authority.authorization.plan) is not None:
            terms["plan"] = [
                {"tool": each.tool.name, "arguments": from_json(each.arguments)} for each in plan
            ]
        run = self.add(run_id, paused.work, terms, has_model=paused.has_model, continues=paused_id)
        run.spending, run.left_out = paused.spending, paused.left_out
        run.output_tool = paused.output_tool
        run.authority.marks = paused.authority.marks
        del self._paused[paused_id]
        return run

    def drop_all(self, reason: str, *, keep_held: bool = False) -> None:
        # The current run last, so that its end starts no other.
        for run in sorted(self.open.values(), key=lambda run: run is self.current):
            if not (keep_held and run.held):
                run.end("aborted", reason)

    def advance_past(self, run: Run) -> None:
        del self.open[run.id]
        self.waiting.pop(run, None)
        self.held.pop(run.id, None)
        if run is self.current:
            self.current = None
            self._start_next()

    async def _offer(self, run: Run) -> None:
        message = run.terms.get("label") or run.prompt or "The app offers to act."
        if (await run.escalations.review("offer", None, message)).how == "approved":
            self._admit(run)
        else:
            run.end("aborted", "rejected")

    def _admit(self, run: Run) -> None:
        if run.has_model:
            self.waiting[run] = None
            self._start_next()
        else:
            run.start()

    def _start_next(self) -> None:
        if self.current is None and self.waiting:
            self.current, _ = self.waiting.popitem(last=False)
            self.current.start()
