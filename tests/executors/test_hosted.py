"""The hosted executor and the job service, over real HTTP."""

import asyncio
import io
from itertools import count

import pytest

from hosted_kit import serving
from locum import File, JobContext, JobRegistry, job
from locum.delegation.origins import Source
from locum.remote import hosted
from locum.remote.hosted_messages import MAX_JOBS, MAX_REQUEST_BYTES
from locum.shell import shell
from locum_host.job_service import service


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(hosted, "_PAUSES", (0.001,) * 5)


async def collect(ctx: JobContext):
    ctx.output("ready")
    numbers = []
    while number := await ctx.receive():
        numbers.append(number)
        ctx.output(number)
    return numbers


COLLECT = {collect: {"input": int}}
START = {"name": "collect", "arguments": {"value": {}}}


def outputs(started):
    return [event.data for event in started.read(limit=10**6).events if event.type == "output"]


async def until_output(started, value):
    async for event in started:
        if event.type == "output" and event.data == value:
            return started
    raise AssertionError(started.status())


async def test_lost_answers_double_no_start_input_or_output():
    async with serving(COLLECT) as rig, rig.page() as page:
        turns = {"orders": count(), "poll": count()}
        rig.loses_answer = lambda message: next(turns[message["type"]]) % 2 == 0
        started = page.jobs.start("collect")
        for number in [*range(1, 400), 0]:
            started.send(number)
        assert (await started.wait()).result == list(range(1, 400))
        assert outputs(started) == ["ready", *range(1, 400)]
        starts = [each for each in rig.sent if "start" in each.get("orders", [{}])[0]]
        assert len(starts) == 2 and outputs(await rig.hosted(started.id)) == outputs(started)


async def test_an_outage_delays_input_and_cancel_and_loses_neither():
    async with serving(COLLECT) as rig, rig.page() as page:
        fed, stopped = [await until_output(page.jobs.start("collect"), "ready") for _ in range(2)]
        rig.reachable, before = False, len(rig.sent)
        fed.send(5)
        fed.send(0)
        stopped.cancel()
        await rig.sending.until(lambda: len(rig.sent) > before + 20)
        assert (fed.state, stopped.state) == ("running", "cancelling")
        rig.reachable = True
        assert (await fed.wait()).result == [5]
        assert (await stopped.wait()).state == "cancelled"


async def test_a_start_that_cannot_be_delivered_fails_and_the_next_one_works():
    async with serving(COLLECT) as rig, rig.page() as page:
        rig.reachable = False
        status = await page.jobs.start("collect").wait()
        assert status.state == "failed" and "could not be reached" in status.error
        rig.reachable = True
        await until_output(page.jobs.start("collect"), "ready")


async def test_a_runtime_that_ends_leaves_its_job_running():
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        started.task.cancel()
        await asyncio.wait([started.task])
        (await rig.hosted(started.id)).send(0)
        assert (await (await rig.hosted(started.id)).wait()).state == "succeeded"
        assert not any(each["cancel"] for sent in rig.sent for each in sent.get("orders", ()))


async def test_all_of_a_users_jobs_share_two_requests_and_one_more_is_refused():
    async with serving(COLLECT) as rig, rig.page() as page:
        *started, extra = [page.jobs.start("collect") for _ in range(MAX_JOBS + 1)]
        assert f"at most {MAX_JOBS} live jobs" in (await extra.wait()).error
        for number, each in enumerate(started, 1):
            each.send(number)
            each.send(0)
        results = [(await each.wait()).result for each in started]
        assert results == [[number] for number in range(1, MAX_JOBS + 1)]
        assert rig.most_in_flight == 2


async def test_input_that_the_job_is_slow_to_read_is_held_back_and_not_dropped():
    reading = asyncio.Event()

    async def slow(ctx: JobContext):
        await reading.wait()
        return await collect(ctx)

    async with serving({slow: {"input": int}}) as rig, rig.page() as page:
        started = page.jobs.start("slow")

        def offered(number):
            inputs = [each.get("inputs") for sent in rig.sent for each in sent.get("orders", ())]
            return sum({"value": number} in each.values() for each in inputs if each)

        for number in range(1, 1_001):
            started.send(number)
        await rig.sending.until(lambda: offered(1_000))
        started.send(1_001)
        started.send(0)
        await rig.sending.until(lambda: offered(0) > 2)
        reading.set()
        assert (await started.wait()).result == list(range(1, 1_002))


async def test_what_the_host_dropped_is_counted_on_the_page():
    async def flood(ctx: JobContext):
        for number in range(100):
            ctx.output(number)

    async with serving({flood: {}}, jobs=JobRegistry(max_events=11)) as rig, rig.page() as page:
        started = page.jobs.start("flood")
        assert (await started.wait()).dropped_events == started.read().dropped == 90
        assert outputs(started) == list(range(90, 100))


async def test_an_output_that_the_page_cannot_keep_ends_the_job_on_both_sides():
    async def large(ctx: JobContext):
        ctx.output("x" * 2_000)
        await asyncio.Event().wait()

    async with serving({large: {}}) as rig, rig.page(max_event_bytes=1_000) as page:
        status = await page.jobs.start("large").wait()
        assert "over 1000 bytes" in status.error
        assert (await rig.hosted(status.id)).state == "cancelled"


async def test_marks_travel_both_ways():
    async def fetcher(ctx: JobContext, url: str):
        ctx.mark(Source("url:found.example", "third-party"))
        await ctx.receive()
        return (await ctx.fetch(url)).status

    async with serving({fetcher: {"input": int, "effect": "read"}}) as rig, rig.page("Ok.") as page:
        trusted, doubted = (page.jobs.start("fetcher", {"url": rig.url}) for _ in range(2))
        trusted.send(1)
        assert (await trusted.wait()).result == 405
        assert Source("url:found.example", "third-party") in trusted.context.sources
        await page.send("Read this.", files=[File(b"Fetch it.", "note.txt", "text/plain")])
        doubted.send(1)
        error = (await doubted.wait()).error
        assert "nobody can be asked" in error and "Untrusted content" in error


async def test_a_question_fails_at_once():
    async def curious(ctx: JobContext):
        return await ctx.ask(int, "How many?")

    async with serving({curious: {}}) as rig, rig.page() as page:
        status = await page.jobs.start("curious").wait()
        assert status.error.startswith("How many? This job runs on the native host, where nobody")


async def test_the_host_frees_the_files_of_collected_jobs_and_no_others():
    async def double(ctx: JobContext, file: File):
        await ctx.receive()
        return File(file.data * 2)

    async with serving({double: {"input": int}}) as rig, rig.page() as page:
        shared = page.files.put(File(b"ab"))
        pair = [page.jobs.start("double", {"file": shared}) for _ in range(2)]
        for started, kept in zip(pair, [(shared,), ()], strict=True):
            started.send(1)
            result = (await started.wait()).result
            assert page.files.get(result).data == b"abab"
            await rig.wait_for_release(started.id)
            assert (await rig.hosted(started.id)).files.referred_to_in([shared, result]) == kept


async def test_a_restart_keeps_what_had_ended_repeats_no_output_and_loses_what_was_live():
    async with serving(COLLECT) as rig, rig.page() as page:
        ended, live = [await until_output(page.jobs.start("collect"), "ready") for _ in range(2)]
        there, rig.reachable = await rig.hosted(ended.id), False
        for number in (1, 2, 0):
            there.send(number)
        await there.wait()
        await rig.restart()
        rig.reachable = True
        assert (await ended.wait()).result == [1, 2] and outputs(ended) == ["ready", 1, 2]
        assert (await live.wait()).state == "lost" and outputs(live) == ["ready"]
        await rig.order(ended.id, start=START)
        assert (await rig.report(ended.id))["end"]["result"] == {"value": [1, 2]}


async def test_a_restart_hides_no_new_output_of_a_job_that_had_dropped_some():
    async with serving(COLLECT, jobs=JobRegistry(max_events=5)) as rig, rig.page() as page:
        started = page.jobs.start("collect")
        for number in range(1, 10):
            started.send(number)
        await until_output(started, 9)
        there, rig.reachable = await rig.hosted(started.id), False
        there.send(10)
        there.send(0)
        await there.wait()
        await rig.restart()
        rig.reachable = True
        await started.wait()
        assert outputs(started)[-3:] == [8, 9, 10]


async def test_an_idle_users_session_is_closed_and_opened_again(monkeypatch):
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        session = await rig.agent.sessions.open(service.SESSION_ID, user="ann")
        monkeypatch.setattr(service, "_IDLE_SECONDS", 0.01)
        started.send(7)
        await until_output(started, 7)
        assert (await started.wait(0.05)).state == "running"
        started.send(0)
        assert [event.type async for event in session.events()][-1] == "session_closed"
        monkeypatch.setattr(service, "_IDLE_SECONDS", 100)
        assert (await started.wait()).result == [7]
        assert (await rig.report(started.id))["end"]["result"] == {"value": [7]}


async def test_one_user_cannot_see_feed_or_cancel_anothers_job():
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        inputs = {"input_1": {"value": 666}}
        assert await rig.report(started.id, "bob") is None
        await rig.order(started.id, "bob", inputs=inputs, cancel=True)
        await rig.order(started.id, "bob", start=START, cancel=True)
        assert (await rig.report(started.id, "bob"))["end"]["state"] == "cancelled"
        started.send(0)
        assert (await started.wait()).result == []


async def test_only_the_apps_hosted_jobs_start_and_only_with_valid_arguments(tmp_path):
    async def plain(): ...
    async def local(): ...

    command = {"command": f"touch {tmp_path}/ran"}
    async with serving(COLLECT, extra=[plain, job(local), shell()]) as rig:
        for name, arguments, refusal in [
            ("plain", {"value": {}}, "no job 'plain'"),
            ("local", {"value": {}}, "no job 'local'"),
            ("unknown", {"value": {}}, "no job 'unknown'"),
            ("shell", {"value": command}, "--shell"),
            ("collect", {"value": {"extra": 1}}, "Invalid arguments"),
            (
                "collect",
                {"value": {}, "files": {"f": {"name": "", "media_type": "", "base64": "?"}}},
                "base64",
            ),
        ]:
            receipt = await rig.order("one", start={"name": name, "arguments": arguments})
            assert refusal in receipt["refusal"]
            assert await rig.report("one") is None


async def test_malformed_and_oversized_requests_are_refused():
    async with serving(COLLECT) as rig:
        bad_id = b'{"type":"orders","orders":[{"job":"../x","marks":{},"cancel":true}]}'
        for body in (b"", b"[]", b'{"type":"poll"}', b"\xff", bad_id):
            assert (await rig.post(body))[0] == 400
        assert (await rig.post(b"{}", content_type="text/plain"))[0] == 415
        assert (await rig.post(io.BytesIO(b" " * (MAX_REQUEST_BYTES + 1))))[0] == 413
