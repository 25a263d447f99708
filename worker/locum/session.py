"""A history, its runs, and the jobs that they start."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from .attachments import build_user_message, store_attachments
from .components.page import Page
from .delegation.macros import MacroFunction, perform_run, run_macro
from .delegation.nesting import running_call
from .delegation.permissions import Permissions
from .delegation.planning import checked_terms
from .delegation.reviews import Reviews
from .delegation.terms import PlannedCall, Terms
from .delegation.undo import Undoing
from .errors import Closed, LimitExceeded
from .events import HistorySeeded, SessionClosed
from .exclusive_slot import ExclusiveSlot
from .files import File, FileRef, Files
from .history import checked_history
from .ids import new_id
from .jobs.owner import SessionJobs
from .jobs.registry import JobRegistry
from .log import EventStream, Log
from .loop import converse
from .messages import Message, Notice, ToolCall, checked_text
from .models import resolve_model
from .models.base import Model
from .models.selection import describe_model
from .notices import MAX_WAITING_NOTICES, Notices
from .outcomes import NO_USAGE, UndoResult
from .output import output_tool
from .run import Run
from .run_queue import RunQueue
from .toolbox import Toolbox
from .tools import ToolLike, name_of
from .unsent import requeue_message
from .values import portable

if TYPE_CHECKING:
    from .agent import Agent
    from .storage.recorder import Recorder

CLOSE_GRACE_SECONDS = 2.0


class Session:
    """Made by `Agent.session`."""

    def __init__(
        self,
        agent: "Agent",
        *,
        history: Iterable[Message],
        deps: Any,
        registry: JobRegistry | None,
    ) -> None:
        seed = checked_history(history)
        self.agent = agent
        self.id = new_id("session")
        self.deps = agent.deps() if deps is None and agent.deps else deps
        self.log = Log()
        self.files = Files()
        self.notices = Notices(self.log)
        self.tools = Toolbox(agent.tools)
        self.jobs = SessionJobs(self, registry)
        self.runs = RunQueue(self)
        self.exclusive_slot = ExclusiveSlot()
        self.reviews = Reviews(self)
        self.permissions = Permissions(self)
        self.undoing = Undoing(self)
        self.page = Page(self)
        self.model = agent.model
        self.usage = NO_USAGE
        """The sum over all of this session's steps."""
        self.model_cache: dict[object, Any] = {}
        self.recorder: Recorder | None = None
        """Only a stored session has one."""
        self.works_for: Run | None = None
        """In a sub-agent's session: the run that it reports its usage and its acts to."""
        self.closed = False
        self.disabled = False
        self._given_deps = deps
        self._stopping_tasks: set[asyncio.Task[Any]] = set()
        self._closing: asyncio.Task[None] | None = None
        if seed:
            self.log.append(HistorySeeded(seed))
        for component in agent.components:
            self.page.mount(component)

    @property
    def history(self) -> list[Message]:
        """A copy of what the model has been shown. Every call in it has its result."""
        return list(self.log.history.messages)

    @property
    def current(self) -> Run | None:
        """The run that has the model now."""
        return self.runs.current

    @property
    def queue(self) -> list[Run]:
        """The runs that wait: for the user if they are `held`, or else for the current one."""
        return [*self.runs.held.values(), *self.runs.waiting]

    def send(
        self,
        text: str,
        *,
        files: Iterable[File | FileRef] = (),
        output: Any = None,
        run_id: str | None = None,
        **terms: Unpack[Terms],
    ) -> Run:
        """Start a run with this message, or queue one if another has the model.

        Args:
            files: Attachments. They count as imported, and so as untrusted.
            output: The type of `result.output`, in place of the agent's.
        """
        text, checked = checked_text(text), checked_terms(terms, self.files)
        answer = self.agent.output if output is None else output_tool(output)
        prompt = build_user_message(text, store_attachments(files, self.files))
        run = self.runs.add(run_id, converse, checked, has_model=True, prompt=prompt)
        run.output_tool = answer
        return run

    def call(
        self,
        tool: ToolLike | str,
        arguments: Mapping[str, object] | None = None,
        *,
        run_id: str | None = None,
        **terms: Unpack[Terms],
    ) -> Run:
        """Make one call as a run with no model. The value is `result.output`."""
        name, copy = name_of(tool), portable(arguments or {}, self.files)
        return self.macro(lambda macro: macro.call(name, copy), run_id=run_id, **terms)

    def perform(
        self,
        calls: Iterable[PlannedCall | ToolCall],
        *,
        run_id: str | None = None,
        **terms: Unpack[Terms],
    ) -> Run:
        """Make these calls in order, as one run with no model. They are its plan."""
        checked = checked_terms({**terms, "plan": calls}, self.files)
        return self.runs.add(run_id, perform_run, checked, has_model=False)

    def macro(
        self, function: MacroFunction, *, run_id: str | None = None, **terms: Unpack[Terms]
    ) -> Run:
        """Run an async function of the app's, which acts through a `Macro`, as one run."""
        checked = checked_terms(terms, self.files)
        return self.runs.add(run_id, partial(run_macro, function), checked, has_model=False)

    def resume(self, paused: Run | str, *, run_id: str | None = None) -> Run:
        """Send a held run, or create a run that is linked to a paused or an unsent one.

        A run is unsent if it was stopped while its message was queued.
        """
        paused_id = paused if isinstance(paused, str) else paused.id
        if held := self.runs.held.get(paused_id):
            self.runs.release(held)
            return held
        if requeued := requeue_message(self, paused_id, run_id):
            if isinstance(paused, Run):
                requeued.output_tool = paused.output_tool
            return requeued
        run = self.runs.resume(paused_id, run_id)
        if run.has_model:
            self.notices.add("The user paused the work, and has resumed it. Go on.")
        return run

    async def undo(self, run: Run | str | None = None) -> UndoResult:
        """Undo an ended run, or else the latest one that has anything to undo."""
        self.require_open()
        journal = self.undoing.find(run.id if isinstance(run, Run) else run)
        if caller := running_call.get():
            caller.run.journal.mark_as_undo(caller.call_id)
        return await self.undoing.undo(journal, rollback=False)

    def set_model(self, model: Model | str) -> None:
        """Use another model from the next step on. The history carries over."""
        self.use_model(resolve_model(model))
        if not self.closed:
            self.log.append(describe_model(self.model, is_named=isinstance(model, str)))

    def notify(self, text: str) -> None:
        """Tell the model something at its next step, such as what the page shows now."""
        self.require_open()
        if len(self.notices.waiting) >= MAX_WAITING_NOTICES:
            raise LimitExceeded(f"{MAX_WAITING_NOTICES} notices already wait for the next step.")
        self.notices.keep(Notice(checked_text(text)))

    def events(self, after: int = 0) -> EventStream:
        """Iterate the events whose `seq` is past `after`, and then live ones, until it closes."""
        return self.log.follow(self.log.feed, after)

    def fork(self) -> "Session":
        """A new session with this history and its files, and none of the jobs or runs."""
        fork = self.agent.session(
            history=self.log.history.messages, deps=self._given_deps, jobs=self.jobs.shared
        )
        fork.model = self.model
        changes = (event for event in reversed(self.log.events) if event.type == "model_changed")
        if change := next(changes, None):
            fork.log.append(replace(change))
        fork.files.copy_from(self.files)
        for notice in self.notices.waiting:
            fork.notices.keep(notice)
        fork.page.seen.copy_from(
            self.page.seen, between_steps=not (self.current and self.current.step)
        )
        fork.permissions.restrict_like(self.permissions)
        return fork

    async def saved(self) -> None:
        """Wait until all that has happened so far is stored. Raises StorageError if it is not."""
        if self.recorder:
            await self.recorder.saved()
        elif self.works_for and not self.closed:
            await self.works_for.session.saved()

    def export(self) -> bytes:
        """The log, files and jobs, as JSON Lines."""
        from .storage.sessions import export_of

        return export_of(self)

    async def close(self) -> None:
        """Interrupt the runs, ask the jobs to stop, and give both a moment to clean up."""
        await asyncio.shield(self.begin_closing())
        await self.saved()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    # The rest is for runs, calls and jobs.

    def use_model(self, model: Model) -> None:
        """Like `set_model`, but the choice is not logged, and so ends with this runtime."""
        self.model = model
        self.model_cache.clear()

    def begin_closing(self) -> "asyncio.Task[None]":
        if self._closing is None:
            self.closed = True
            self.runs.drop_all("closed", keep_held=True)
            self._stopping_tasks.update(self.jobs.cancel_all())
            self._closing = asyncio.create_task(self._finish_closing())
        return self._closing

    async def settled(self) -> None:
        """Like `saved`, but a failure has been reported already, and is not raised."""
        if commit := self.recorder and self.recorder.pending:
            await asyncio.shield(commit)

    def get_storage_error(self, seq: int) -> str | None:
        """After `settled`: why the events up to `seq` are not stored, or None if they are."""
        return self.recorder.error if self.recorder and self.recorder.committed < seq else None

    def require_open(self) -> None:
        if self.closed:
            raise Closed(f"The session {self.id} is closed.")

    def require_enabled(self) -> None:
        self.require_open()
        if self.agent.disabled or self.disabled:
            raise Closed("The agent is disabled, and starts nothing until it is enabled again.")

    def adopt(self, task: "asyncio.Task[Any]") -> None:
        """Own a task until it ends."""
        self._stopping_tasks.add(task)
        task.add_done_callback(self._stopping_tasks.discard)

    async def _finish_closing(self) -> None:
        if self._stopping_tasks:
            await asyncio.wait(self._stopping_tasks, timeout=CLOSE_GRACE_SECONDS)
        self.jobs.leave_registry()
        await self.tools.close()
        if self.recorder:
            await self.recorder.close()
            self.runs.drop_all("closed")  # The store keeps those that were held.
        self.log.append(SessionClosed())
