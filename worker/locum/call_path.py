"""The one path that every call takes: validate, policy, schedule, execute, record."""

import asyncio
from contextvars import Context as Variables
from typing import TYPE_CHECKING, Any

from .activity import enter
from .context import Context
from .delegation.nesting import running_call
from .delegation.origins import TRUSTED, Source
from .delegation.policy import Assessment, Decision, Request
from .errors import ArgumentsRejected, NotExecuted, Stale, StorageError, ToolError
from .events import CallDecided, CallEnded, CallEndedLate, CallStarted
from .exclusive_slot import Claim
from .failures import report
from .long_results import shorten
from .outcomes import CallStatus, Proposal
from .tools import Tool
from .values import Json, as_text, json_object, portable

if TYPE_CHECKING:
    from .step import Step

REJECTED = "The user rejected this call. Do not try to do it another way."

_NEVER_STARTED = "The call never started, and had no effect."
_NAMES_SUGGESTED = 50
_UNASSESSED = Assessment()


class Call:
    __slots__ = (
        "_arguments",
        "_assessing",
        "_claim",
        "_context",
        "_decision",
        "_step",
        "_text",
        "_tool",
        "began",
        "id",
        "name",
        "parallel",
        "result",
        "task",
        "variables",
    )
    _tool: Tool
    _text: str
    _arguments: Any

    def __init__(self, step: "Step", call_id: str, name: str) -> None:
        self.id = call_id
        self.name = name
        self.parallel = False
        self.began = False
        self.result: CallEnded | None = None
        self.task: asyncio.Task[None] | None = None
        self.variables: Variables | None = None
        """The context variables of its task."""
        self._step = step
        self._context: Context = Context(step.run, call_id)
        self._claim: Claim | None = None
        self._decision: Decision | None = None
        self._assessing: asyncio.Lock | None = None

    def submit(self, name: str, arguments: str) -> None:
        """Queue the call, or answer it at once with what the model has to correct."""
        step = self._step
        tool = step.tools.get(name)
        if tool is None:
            names = ", ".join(list(step.tools)[:_NAMES_SUGGESTED]) or "none"
            self._record("invalid", f"There is no tool named {name!r}. Available tools: {names}.")
            return
        try:
            self._arguments = tool.validate(arguments, step.session.files)
        except Exception as error:
            problem = report(error, f"Validating the arguments of {name}")
            self._record("invalid", f"{problem} Correct the arguments and call it again.")
            return
        self._tool, self._text = tool, arguments
        self.parallel = tool.parallel
        step.scheduler.submit(self)

    def start(self) -> None:
        step = self._step
        # Not the context of the sibling whose end happened to admit this call.
        self.variables = step.variables.copy()
        self.task = step.loop.create_task(self._take_turn(), context=self.variables)

    def share_slot(self) -> None:
        """The call has made its change and only waits now, so it continues as a parallel one."""
        self._release_slot()
        self._step.scheduler.share(self)

    def stop(self, cause: str, status: CallStatus = "skipped") -> None:
        """Answer the call now. The tool is asked to stop, and keeps its place until it does."""
        if self.result:
            return
        if self.task:
            self.task.cancel()
            self._step.session.adopt(self.task)
        if self.began:
            if self._claim:
                self._claim.is_stopped = True
            self._record("abandoned", f"{cause} The call had started, so its effects are unknown.")
            self._step.watch_straggler(self)
        else:
            self._record(status, f"{cause} {_NEVER_STARTED}")
            self._step.scheduler.release(self)

    async def screen(self) -> tuple[Request, Decision]:
        """What the policy says of this call, as things stand now."""
        authority, tool = self._step.run.authority, self._tool
        request = Request(tool, self._text, _UNASSESSED)
        decision = None if tool.always_assessed else authority.decide(request)
        if decision is None or decision.approval or decision.verdict in ("review", "suggest"):
            # The step and the call's own task may both ask, and a question must come only once.
            self._assessing = self._assessing or asyncio.Lock()
            async with self._assessing:
                request.assessment = await tool.assess(self._context, self._arguments)
            decision = authority.decide(request)
            # Only an approval is bound to all that the actor has read, so only then is it fetched.
            seen = self._step.run.seen.components
            if seen and (decision.verdict == "review" or decision.approval):
                others = await self._step.session.page.versions_of(seen)
                request.assessment.versions = others | request.assessment.versions
                decision = authority.decide(request)
        return request, decision

    def log_decision(self, decision: Decision) -> None:
        if decision is not self._decision and decision != self._decision:
            self._decision = decision
            verdict, rule, reason = decision.verdict, decision.rule, decision.reason
            self._step.log.append(CallDecided(self._step.run.id, self.id, verdict, rule, reason))

    async def _take_turn(self) -> None:
        name = self._tool.name
        self._claim = (
            None if self.parallel else Claim(self._step.session.exclusive_slot, self.id, name)
        )
        try:
            if clearance := await self._get_clearance():
                await self._execute(clearance)
        except asyncio.CancelledError:
            if not self.result:
                self._record("failed", f"{name} was cancelled, so its effects are unknown.")
        except ArgumentsRejected as error:
            self._record("invalid", f"{error} Correct the arguments and call it again.")
        except Stale as error:
            self._record("stale", str(error))
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            self._record("failed", report(error, f"The tool {name}"))
        finally:
            self._release_slot()
        self._step.scheduler.release(self)

    async def _get_clearance(self) -> tuple[Request, Decision] | None:
        """Nothing is awaited between the decision that allows the call and its start."""
        step, run = self._step, self._step.run
        while True:
            request, decision = await self.screen()
            if self.result:
                return None
            if decision.verdict == "allow" and self._must_wait_for_undo():
                self._release_slot()  # The undo function may make calls of its own.
                await run.session.undoing.write_log.wait_for_undo()
                continue
            may_start = decision.verdict == "allow" and not run.spending.bars_call()
            if not may_start:
                self._release_slot()  # Other runs need not wait for a review of this call.
            elif self._claim and not step.session.exclusive_slot.try_acquire(self._claim):
                if blocker := await step.session.exclusive_slot.acquire(self._claim):
                    cause = f"The earlier call {blocker.call_id} would not stop."
                    self._record("skipped", f"{cause} {_NEVER_STARTED}")
                    return None
                continue
            self.log_decision(decision)
            if decision.verdict == "deny":
                self._record("refused", f"{decision.reason} Nothing was done.")
            elif decision.verdict == "suggest":
                self._propose(request, decision)
            elif decision.verdict == "review" and not step.reviewed:
                await step.review_done.wait()
            elif decision.verdict == "review":
                if not await run.authority.review("calls", {self.id: (request, decision)}):
                    self._record("refused", REJECTED)
            elif not may_start:
                await run.escalations.afford(run.spending.bars_call)
            else:
                run.authority.use(self.id, request, decision)
                run.spending.add(calls=1)
                return request, decision
            if self.result:
                return None

    def _must_wait_for_undo(self) -> bool:
        writes = self._tool.runs_app_code and self._tool.effect != "read"
        return writes and self._step.session.undoing.write_log.blocks_calls

    async def _execute(self, clearance: tuple[Request, Decision]) -> None:
        step, tool, context = self._step, self._tool, self._context
        journal, entry = step.run.journal, None
        started = CallStarted(step.run.id, self.id, tool.effect != "read")
        if started.changes:
            entry = journal.begin_call(context, clearance[0], self._arguments)
            started.summary = entry.summary
            started.label = journal.labels.get(entry.component or "")
        self.began = True
        running_call.set(context)
        if self._claim:
            self._claim.enter()
        step.log.append(started)
        if entry and not await self._journal(clearance):
            return
        enter(tool.name)
        timer = tool.timeout and step.loop.call_later(
            tool.timeout, self.stop, f"{tool.name} timed out after {tool.timeout:g} s."
        )
        returned = False
        try:
            value = await tool.execute(context, self._arguments)
            returned = True
        except (NotExecuted, ArgumentsRejected) as error:
            if entry and (entry.settled or tool.runs_app_code):
                # It came midway, and the statuses `stale` and `invalid` would claim no effect.
                raise ToolError(str(error)) from None
            journal.remove_entry(self.id)
            raise
        finally:
            if entry:
                journal.end_call(entry, returned=returned)
            if timer:
                timer.cancel()
            if tool.result_origin != TRUSTED:
                context.mark(Source(f"tool:{tool.name}", tool.result_origin))
        if entry:
            entry.undo = tool.undo_for(context, self._arguments, value)
        try:
            output = portable(value, step.session.files)
        except Exception as error:
            problem = report(error, f"Copying the result of {tool.name}")
            self._record("failed", f"{tool.name} ran, but its result is unusable. {problem}")
        else:
            self._record("succeeded", output)

    async def _journal(self, clearance: tuple[Request, Decision]) -> bool:
        """Wait until the start is stored. What the user forbids meanwhile still counts."""
        run, events = self._step.run, self._step.log.events
        logged, sources = len(events), tuple(run.authority.in_context())
        try:
            await run.session.saved()
        except (StorageError, asyncio.CancelledError) as error:
            run.journal.remove_entry(self.id)
            if isinstance(error, StorageError):
                raise ToolError(f"{error} So this call was not made.") from None
            raise
        objection = len(events) > logged and run.authority.objection_since(*clearance, sources)
        if objection:
            run.journal.remove_entry(self.id)
            self._record("refused", f"Its permission was withdrawn. {objection} Nothing was done.")
            return False
        return True

    def _release_slot(self) -> None:
        if self._claim:
            self._step.session.exclusive_slot.release(self._claim)

    def _propose(self, request: Request, decision: Decision) -> None:
        run, assessment = self._step.run, request.assessment
        arguments = json_object(self._text, "arguments", run.session.files)
        run.proposals.append(
            Proposal(self.id, self._tool.name, arguments, assessment.component, assessment.change)
        )
        self._record("proposed", f"{decision.reason} It is shown as a proposal, and did not run.")

    def _record(self, status: CallStatus, output: Json) -> None:
        step = self._step
        if self.result:
            step.log.append(CallEndedLate(step.run.id, self.id, status, output))
            return
        text = as_text(output)
        limit = step.session.agent.max_result_chars
        shortened = len(text) > limit
        if shortened:
            text = shorten(text, self.id, limit)
        files = step.session.files.referred_to_in(output)
        # The message for an abandoned call is our own, whatever the tool had read by then.
        sources = () if status == "abandoned" else self._context.sources
        self.result = CallEnded(
            step.run.id, self.id, status, text, output, shortened, sources, files
        )
        step.log.append(self.result)
        step.count_result()
