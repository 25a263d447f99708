"""The simulated app's tools. Each tells the witness what it sees, and does what its order says."""

import asyncio

from locum import Context, JobContext, ToolError, tool
from locum.errors import Stale
from locum.jobs.definition import JobTool

from .network import send_request


class PlannedFailure(Exception):
    pass


_ERRORS = {"refuse": ToolError, "raise": PlannedFailure, "stale": Stale}


async def act(ctx: Context, n: int):
    life = ctx.deps
    order = life.witness.orders[n]
    life.witness.begin(order, ctx, life.loop.now)
    order.state, value = "running", None
    life.sheet.write_cell(order, ctx)
    try:
        value = await _carry_out(order, ctx)
    finally:
        order.state = "returned" if value else "raised"
    return value


async def undo(ctx, n):
    witness = ctx.deps.witness
    order = witness.orders[n]
    witness.require(order.state == "returned", "was undone, though it had not been done.", order)
    witness.require(not order.undone, "was undone twice.", order)
    await asyncio.sleep(order.lingers)
    if n % 7 == 0:
        raise ToolError("It is too late.")
    ctx.deps.sheet.restore_cell(order)
    order.undone = True


async def work(ctx: JobContext, n: int):
    life = ctx.deps
    witness = life.witness
    order = witness.orders[n]
    witness.require(order.state == "returned", "began as a job that nobody had started.", order)
    witness.require(order.job_state is None, "was executed twice, as a job.", order)
    witness.require(order.life == witness.life, "began as a job after a recovery.", order)
    stopped = witness.wishes(ctx._session).stopped
    witness.require(ctx.job_id not in stopped, "began after it was cancelled.", order)
    running = sum(each.job_state in ("running", "receiving") for each in witness.orders)
    witness.require(running < life.registry.max_running, "began past max_running.", order)
    order.root_session = ctx._session
    order.job, order.job_state, state = ctx.job_id, "running", "failed"
    try:
        ctx.output("Begun.")
        value = await _carry_out(order, ctx)
        state = "succeeded"
        return value
    except asyncio.CancelledError:
        asked = ctx.job_id in witness.may_be_cancelled or ctx._session.closed
        witness.require(asked, "was cancelled, and nobody had asked for that.", order)
        state = "cancelled"
        raise
    finally:
        order.job_state = state


class WatchedJob(JobTool):
    """A job may begin long after it was authorized, so the call that starts it is judged."""

    async def execute(self, context, arguments):
        life = context.deps
        order = life.witness.orders[arguments["n"]]
        life.witness.begin(order, context, life.loop.now)
        order.state = "raised"
        started = await super().execute(context, arguments)
        order.state, order.job = "returned", started["job"]
        return started


async def _carry_out(order, ctx):
    try:
        if order.extra:
            await _EXTRAS[order.extra](order, ctx)
        await asyncio.sleep(order.seconds)
    except asyncio.CancelledError:
        if not order.lingers:
            raise
        if order.job_state == "receiving":
            order.job_state = "running"
        await asyncio.sleep(order.lingers)
    if order.ending != "return":
        raise _ERRORS[order.ending]("As planned.")
    return order.value


async def _ask(order, ctx):
    await ctx.ask(int, "Which one?")


async def _call(order, ctx):
    dice, terms = ctx.deps.dice, dict(order.terms)
    wanted = dice.pick("review", "auto")
    # The run that a job opens keeps its parent's ceiling and allowlist.
    if terms.get("autonomy") != "suggest" and (terms.pop("plan", None) or wanted == "review"):
        terms["autonomy"] = "review"
    terms["label"] = "work"
    name = dice.pick("edit", "tally", "publish", "look")
    inner = ctx.deps.witness.order(name, terms=terms, taint=order.taint)
    await ctx.call(name, {"n": inner.n}, autonomy=wanted)


async def _receive(order, ctx):
    witness = ctx.deps.witness
    order.job_state = "receiving"
    value = await ctx.receive()
    order.job_state = "running"
    sent = witness.inputs_sent[ctx.job_id]
    # The model's inputs are negative, and may have come ahead of the clients'.
    witness.require(value < 0 or sent[:1] == [value], f"got the input {value} of {sent}.", order)


_EXTRAS = {"ask": _ask, "call": _call, "fetch": send_request, "receive": _receive}

PLAIN_TOOLS = [
    tool(act, name="look", parallel=True, effect="read"),
    tool(act, name="browse", parallel=True, effect="read", origin="third-party"),
    tool(act, name="upload", parallel=True, effect="read"),
    tool(act, name="secret", parallel=True, effect="read", sensitive=True),
    tool(act, name="inspect", effect="read", timeout=5),
    tool(act, name="tally", parallel=True, timeout=5),
    tool(act, name="edit", undo=undo, risk=lambda ctx, n: ctx.deps.witness.orders[n].risky),
    tool(act, name="publish", effect="irreversible"),
]
WORK = WatchedJob(work, input=int, parallel=True)
