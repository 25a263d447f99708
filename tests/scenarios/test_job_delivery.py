"""What `job.send` and `job.cancel` report, to the app and to the model."""

import asyncio

from kit import advance, logged, raises, settle
from locum import Agent, Closed, JobContext, JobRegistry, ScriptedModel, call, job


@job(input=int)
async def collect(ctx: JobContext):
    numbers = []
    while number := await ctx.receive():
        numbers.append(number)
    return numbers


class UnreachableExecutor:
    is_remote = True

    async def run(self, job):
        await asyncio.Event().wait()


async def test_a_repeated_input_id_is_confirmed_and_not_delivered_again():
    async with Agent(ScriptedModel([]), tools=[collect]).session() as session:
        started = session.jobs.start(collect)
        for number, input_id in [(1, "a"), (1, "a"), (1, "b"), (0, "c")]:
            await started.send(number, input_id=input_id)
        assert (await started.wait()).result == [1, 1]
        await started.send(0, input_id="c")


async def test_the_model_is_not_told_that_an_unconfirmed_input_was_sent():
    registry = JobRegistry(executor=UnreachableExecutor())
    model = ScriptedModel([lambda request: call("send_job", job=started.id, input=1), "Done."])
    async with Agent(model, tools=[collect]).session(jobs=registry) as session:
        started = session.jobs.start(collect)
        run = session.send("Send 1.")
        await settle()
        await advance(11)
        await run
        (ended,) = logged(session, "call_ended")
        assert list(ended.output) == ["job", "unconfirmed"]
        delivery = started.send(2)
        await started.cancel()
        with raises(Closed, "without confirming this input"):
            await delivery
