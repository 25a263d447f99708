"""Exclusive calls of one session never overlap, across steps and runs."""

import asyncio

from kit import (
    Workshop,
    advance,
    answer,
    attended,
    only_job,
    results,
    scripted,
    settle,
    started,
    use,
)
from locum import Context, JobContext, job, tool


async def test_calls_of_separate_runs_take_turns_in_order():
    shop = Workshop()
    session = shop.session()
    runs = [session.call("alone", {"name": name}) for name in "abcd"]
    session.call("shared", {"name": "parallel"})
    await settle()
    assert shop.running == ["a", "parallel"]
    runs[1].interrupt()
    for finished, expected in [("a", "c"), ("c", "d")]:
        await shop.finish(finished)
        assert shop.running == ["parallel", expected]


async def test_sessions_do_not_wait_for_each_other():
    shop = Workshop()
    await started(shop.session(use("alone", "a")))
    await started(shop.session(use("alone", "b")))
    assert shop.running == ["a", "b"]


async def interrupt_stubborn_call(shop):
    session = shop.session(use("alone", "a", stubborn=True), use("alone", "b"), "Done.")
    (await started(session)).interrupt()
    await started(session)
    assert shop.running == ["a"]
    return session


async def test_the_next_run_waits_for_an_interrupted_call_that_is_still_running():
    shop = Workshop()
    await interrupt_stubborn_call(shop)
    await shop.finish("a")
    assert shop.running == ["b"]


async def test_a_call_is_skipped_if_the_interrupted_one_does_not_stop():
    shop = Workshop()
    session = await interrupt_stubborn_call(shop)
    await advance(5)
    assert "The earlier call a would not stop" in results(session)[-1].text
    await shop.finish("a")
    assert shop.began == ["a"]


async def test_a_cancelled_call_that_still_runs_blocks_the_parallel_calls_of_its_step():
    shop = Workshop()
    run = await started(shop.session([use("alone", "a", stubborn=True), use("shared", "b")]))
    run.cancel_call("a")
    await settle()
    assert shop.running == ["a"]
    await shop.finish("a")
    assert shop.running == ["b"]


async def test_calls_that_a_tool_opens_take_turns_inside_its_slot():
    shop = Workshop()

    async def open_two(ctx: Context):
        await asyncio.gather(*(ctx.session.call("alone", {"name": name}) for name in "ab"))

    session = scripted(tools=[*shop.tools, open_two])
    session.call(open_two)
    session.call("alone", {"name": "outside"})
    await settle()
    for name in ("a", "b", "outside"):
        assert shop.running == [name]
        await shop.finish(name)


async def test_a_nested_call_that_outlives_its_parent_keeps_the_slot():
    shop = Workshop()

    async def open_one(ctx: Context):
        ctx.session.call("alone", {"name": "nested"})
        await shop.gates["parent"]

    session = scripted(tools=[*shop.tools, open_one])
    session.call(open_one)
    session.call("alone", {"name": "outside"})
    await settle()
    await shop.finish("parent")
    assert shop.running == ["nested"]


async def test_a_tool_that_awaits_a_job_admits_that_jobs_calls_and_no_others():
    shop = Workshop()

    @job(effect="read")
    async def work(ctx: JobContext):
        await shop.gates["job"]
        await ctx.call("alone", {"name": "in job"})

    async def await_job(ctx: Context):
        await only_job(ctx.session).wait()

    session = scripted(tools=[*shop.tools, work, await_job])
    session.jobs.start(work)
    session.call(await_job)
    session.call("alone", {"name": "outside"})
    await settle()
    for finished, expected in [("job", "in job"), ("in job", "outside")]:
        await shop.finish(finished)
        assert shop.running == [expected]


async def test_a_tool_that_awaits_a_queued_run_admits_the_calls_of_the_run_ahead():
    shop = Workshop()

    async def ask_model(ctx: Context):
        return (await ctx.session.send("Second.")).text

    script = [shop.gates["response"], use("alone", "a")], "First.", "Second."
    session = scripted(*script, tools=[*shop.tools, ask_model])
    await started(session)
    outer = session.call(ask_model)
    await settle()
    await shop.gates["response"].open()
    await shop.finish("a")
    assert (await outer).output == "Second."


async def test_a_call_is_decided_again_after_waiting_and_blocks_nobody_during_a_review():
    shop, changes = Workshop(), []
    session = attended(
        scripted(tools=[*shop.tools, tool(lambda: changes.append(1), name="change")])
    )
    session.call("alone", {"name": "a"})
    session.call("change")
    session.call("alone", {"name": "b"})
    await settle()
    session.permissions.set_autonomy("review")
    await shop.finish("a")
    await answer(session)
    assert (shop.running, changes) == (["b"], [])
    await shop.finish("b")
    assert changes == [1]
