"""An agent as a tool or a job of another, under that one's budget and ceiling."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from .context import Context
from .delegation.macros import Macro
from .delegation.nesting import limits_of
from .delegation.review import Answer, Review
from .delegation.terms import lowest
from .errors import ToolError
from .events import CallDecided, Event
from .ids import new_id
from .jobs.context import JobContext
from .jobs.definition import JobTool
from .run import Run
from .signatures import Shape
from .tools import FunctionTool, Tool
from .values import Json

if TYPE_CHECKING:
    from .agent import Agent
    from .session import Session

SUB_AGENT_ACTS = "sub-agent-acts"


def as_tool(agent: "Agent", name: str, description: str, *, parallel: bool) -> Tool:
    async def ask(ctx: Context, task: str) -> Json:
        """
        Args:
            task: All that it needs to know. It sees nothing of this conversation.
        """
        return await _delegate(agent, name, task, ctx.run, ctx.call_id, ctx)

    # Handing over changes nothing. The policy decides on each call that the sub-agent makes.
    return FunctionTool(ask, name=name, description=description, effect="read", parallel=parallel)


def as_job(agent: "Agent", name: str, description: str) -> Tool:
    async def ask(ctx: JobContext, task: str) -> Json:
        """
        Args:
            task: All that it needs to know. It sees nothing of this conversation.
        """

        async def delegate(macro: Macro) -> Json:
            return await _delegate(agent, name, task, macro.run, new_id("call"), ctx)

        result = await ctx.macro(delegate)
        if result.outcome != "completed":
            raise ToolError(result.error or f"{name} ended {result.outcome}: {result.reason}.")
        return result.output

    return JobTool(ask, name=name, description=description, effect="read")


async def _delegate(
    agent: "Agent", name: str, task: str, parent: Run, call_id: str, ctx: Context | JobContext
) -> Json:
    standing, terms = parent.session.permissions.standing, limits_of(parent)
    terms["autonomy"] = lowest(terms["autonomy"], standing.app_ceiling)
    terms["initiative"] = parent.initiative
    terms.pop("allow", None)  # It names the parent's tools, and it allowed this one.
    async with _session_under(parent.session, agent) as session:
        session.reviews.handle(lambda review: _ask_the_parents_user(parent, name, review))
        session.works_for = parent
        session.log.listen(partial(_tell_of_acts, parent, call_id, name))
        run = session.send(task, **terms)
        parent.journal.add_child(run.journal, call_id)
        run.spending.parent = parent.spending
        # The task may repeat whatever the parent has read.
        run.authority.marks.update(parent.authority.in_context())
        try:
            with parent.ending_with(run.interrupt):
                result = await run
        finally:
            for source in run.authority.in_context():
                ctx.mark(source)
    if result.outcome != "completed":
        raise ToolError(
            f"{name} ended {result.outcome} ({result.reason}). {result.error or result.text}"
        )
    return result.output if run.output_tool else result.text


@asynccontextmanager
async def _session_under(parent: "Session", agent: "Agent") -> AsyncIterator["Session"]:
    """What the user lowers, denies, trusts or revokes holds here too, also while it works."""
    session = agent.session()

    own, inherited = session.permissions.standing, parent.permissions.standing
    own.user_ceiling = inherited.user_ceiling
    own.trusted |= inherited.trusted
    own.denied |= inherited.denied

    def follow(event: Event) -> None:
        if event.type == "permission_changed" and not session.closed:
            session.permissions.inherit_change(event)

    above: Session | None = parent
    while above:
        for attach in above.agent.on_session:
            attach(session)
        above = above.works_for.session if above.works_for else None
    parent.log.listen(follow)
    try:
        async with session:
            yield session
    finally:
        parent.log.stop_listening(follow)


def _tell_of_acts(parent: Run, call_id: str, name: str, event: Event) -> None:
    """Only the parent's log is stored, and recovery must find there that something changed."""
    acts = (event.type == "call_started" and event.changes) or (
        event.type == "call_decided" and event.rule == SUB_AGENT_ACTS
    )
    if acts and not parent.done:
        reason = f"{name} is making a change."
        parent.session.log.append(CallDecided(parent.id, call_id, "allow", SUB_AGENT_ACTS, reason))


async def _ask_the_parents_user(parent: Run, name: str, review: Review) -> Answer:
    shape = Shape.of_schema(review.schema) if review.schema is not None else None
    resolution = await parent.escalations.review(
        review.kind,
        review.escalation,
        f"{name}: {review.message}",
        review.items,
        shape,
        review.sources,
    )
    if resolution.how != "approved":
        return {"approve": False}
    if shape:
        return {"value": resolution.value}
    answer: Answer = {"approve": list(resolution.approved) or True}
    return {**answer, "always": resolution.always} if resolution.always else answer
