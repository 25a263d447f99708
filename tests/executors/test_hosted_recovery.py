"""Input, cancel, files and cursors of a hosted job, across outages and crashes of the page."""

import asyncio
import json
from binascii import crc32

import pytest

from disk import Disk
from hosted_kit import serving
from locum import Closed, File, InvalidValue, JobContext, JobRegistry, LocumError
from locum.remote import hosted
from locum_host.job_service import service
from test_hosted import COLLECT, outputs, until_output


@pytest.fixture(autouse=True)
def short_retry_delays(monkeypatch):
    monkeypatch.setattr(hosted, "_PAUSES", (0.001,) * 5)


async def wait_for_requests(rig, request_count=20):
    expected_count = len(rig.sent) + request_count
    await rig.sending.until(lambda: len(rig.sent) >= expected_count)


async def crash_page(page, store):
    """Return the store as it is now, and stop the page without cancelling its jobs."""
    snapshot = store.after_a_crash()
    await page.agent.sessions.shut_down()
    return snapshot


def has_inputs(message):
    return any("inputs" in order for order in message.get("orders", ()))


async def test_send_and_cancel_resolve_only_when_the_host_has_them():
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        host_job, rig.reachable = await rig.hosted(started.id), False
        requests = [asyncio.ensure_future(each) for each in (started.send(5), started.cancel())]
        await wait_for_requests(rig)
        assert not any(request.done() for request in requests)
        rig.reachable = True
        await asyncio.gather(*requests)
        assert [event.type for event in host_job.read().events][3:5] == ["input", "cancelling"]


async def test_input_that_had_not_left_the_page_is_delivered_after_a_crash():
    async with serving(COLLECT) as rig:
        page = await rig.open_stored_page(store := Disk())
        started = await until_output(page.jobs.start("collect"), "ready")
        rig.reachable = False
        started.send(1)
        started.send(2)
        await page.saved()
        store = await crash_page(page, store)
        rig.reachable = True
        async with await rig.open_stored_page(store) as page:
            page.jobs[started.id].send(0)
            assert (await page.jobs[started.id].wait()).result == [1, 2]


async def test_input_whose_receipt_was_lost_is_not_repeated_after_a_crash():
    async with serving(COLLECT) as rig:
        page = await rig.open_stored_page(store := Disk())
        started = await until_output(page.jobs.start("collect"), "ready")
        rig.loses_answer = has_inputs
        started.send(1)
        await until_output(started, 1)
        started.send(2)
        rig.reachable = False
        await page.saved()
        store = await crash_page(page, store)
        rig.reachable, rig.loses_answer = True, lambda message: False
        async with await rig.open_stored_page(store) as page:
            page.jobs[started.id].send(0)
            assert (await page.jobs[started.id].wait()).result == [1, 2]


async def test_the_input_that_ends_a_job_is_confirmed_without_its_receipt():
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        rig.loses_answer = has_inputs
        await started.send(0)
        assert (await started.wait()).result == []


async def test_send_raises_if_the_host_restarts_before_it_has_the_input():
    async with serving(COLLECT) as rig, rig.page() as page:
        started = await until_output(page.jobs.start("collect"), "ready")
        rig.reachable = False
        delivery = started.send(1)
        await rig.restart()
        rig.reachable = True
        with pytest.raises(Closed, match=r"ended \(lost\) without confirming this input"):
            await delivery


async def test_send_raises_if_the_host_rejects_the_input_and_later_inputs_arrive():
    async with serving(COLLECT, jobs=JobRegistry(max_event_bytes=10)) as rig, rig.page() as page:
        started = page.jobs.start("collect")
        first, oversized, *_ = [started.send(number) for number in (1, 10**12, 2, 0)]
        with pytest.raises(LocumError, match="over 10 bytes"):
            await oversized
        await first
        assert (await started.wait()).result == [1, 2]


async def test_a_job_whose_start_arrived_is_not_reported_as_failed():
    async with serving(COLLECT) as rig, rig.page() as page:
        rig.loses_answer = lambda message: message["type"] == "orders"
        started = page.jobs.start("collect")
        started.send(0)
        retries = asyncio.ensure_future(wait_for_requests(rig, 30))
        await asyncio.wait([retries, started.task], return_when=asyncio.FIRST_COMPLETED)
        rig.loses_answer = lambda message: False
        assert (await started.wait()).state == "succeeded"


async def create_report(ctx: JobContext):
    await ctx.receive()
    return File(b"report")


async def test_the_host_keeps_a_jobs_files_until_the_page_has_stored_them(monkeypatch):
    loop = asyncio.get_running_loop()
    get_real_time = loop.time
    async with serving({create_report: {"input": int}}) as rig:
        page = await rig.open_stored_page(store := Disk())
        started = page.jobs.start("create_report")
        await rig.sending.until(lambda: any(each["type"] == "orders" for each in rig.answered))
        store.full = True
        started.send(1)
        result = (await started.wait()).result
        monkeypatch.setattr(loop, "time", lambda: get_real_time() + 120)
        await rig.report("unrelated")  # The timers that are due run during this round trip.
        store = await crash_page(page, store)
        async with await rig.open_stored_page(store) as page:
            assert (await page.jobs[started.id].wait()).result == result
            assert page.files.get(result).data == b"report"
            await rig.wait_for_release(started.id)
        assert not (await rig.hosted(started.id)).files.kept


async def test_an_idle_host_frees_only_the_unreleased_files_of_evicted_jobs(monkeypatch):
    functions, registry = {create_report: {"input": int}}, JobRegistry(max_finished=1)
    async with serving(functions, jobs=registry) as rig:
        for job_id in ("evicted", "retained"):
            await rig.order(job_id, start={"name": "create_report", "arguments": {"value": {}}})
            host_job = await rig.hosted(job_id)
            host_job.send(1)
            result = (await host_job.wait()).result
        monkeypatch.setattr(service, "_IDLE_SECONDS", 0)
        await rig.report("unrelated")
        assert [event.type async for event in host_job.session.events()][-1] == "session_closed"
        assert list(host_job.files.kept) == [result["file"]]


async def test_a_stored_cursor_continues_from_the_same_output_after_two_crashes():
    async with serving(COLLECT) as rig:
        page = await rig.open_stored_page(store := Disk())
        job_id, cursors = page.jobs.start("collect").id, []
        for numbers in ((1, 2, 3), (4,)):
            for number in numbers:
                page.jobs[job_id].send(number)
                await until_output(page.jobs[job_id], number)
            cursors.append(page.jobs[job_id].read().cursor)
            await page.saved()
            store = await crash_page(page, store)
            page = await rig.open_stored_page(store)
        for number in (5, 0):
            page.jobs[job_id].send(number)
        assert (await page.jobs[job_id].wait()).dropped_events == 0
        await page.close()
        async with await rig.open_stored_page(store) as page:
            for cursor, expected in zip(cursors, ([4, 5], [5]), strict=True):
                unread = page.jobs[job_id].read(cursor)
                assert [each.data for each in unread.events if each.type == "output"] == expected
                assert unread.dropped == 0 and unread.finished


async def test_a_cursor_that_was_not_stored_is_rejected():
    async with serving(COLLECT) as rig:
        page = await rig.open_stored_page(store := Disk())
        started = await until_output(page.jobs.start("collect"), "ready")
        await page.saved()
        store.full = True
        started.send(1)
        cursor = (await until_output(started, 1)).read().cursor
        async with await rig.open_stored_page(await crash_page(page, store)) as page:
            recovered = page.jobs[started.id]
            for number in (2, 0):
                recovered.send(number)
            await recovered.wait()
            with pytest.raises(InvalidValue, match=f"The cursor {cursor} was not stored"):
                recovered.read(cursor)
            assert outputs(recovered) == ["ready", 1, 2]


async def test_a_live_job_whose_stored_record_has_no_events_is_recovered():
    async with serving(COLLECT) as rig:
        page = await rig.open_stored_page(store := Disk())
        started = await until_output(page.jobs.start("collect"), "ready")
        await page.saved()
        store = await crash_page(page, store)
        (records,) = store.records.values()
        status = json.loads(records[f"job/{started.id}"][4:])["status"]
        record = {"status": status, "events": [], "sources": [], "outputs": 1, "numbering": 1.5}
        content = json.dumps(record).encode()
        records[f"job/{started.id}"] = crc32(content).to_bytes(4) + content
        async with await rig.open_stored_page(store) as page:
            recovered = page.jobs[started.id]
            for number in (1, 0):
                recovered.send(number)
            assert (await recovered.wait()).dropped_events == 0
            assert outputs(recovered) == ["ready", 1]
