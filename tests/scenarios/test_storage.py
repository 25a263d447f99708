"""What is stored, when, and what a crash leaves. A crash here is a copy of the records."""

import asyncio
import math

from desk import Office
from disk import Disk
from kit import (
    Gate,
    Workshop,
    advance,
    attended,
    ending,
    logged,
    only_job,
    pending,
    raises,
    requests,
    roles,
    settle,
    started,
    statuses,
    told,
    use,
)
from locum import (
    Agent,
    Busy,
    File,
    InvalidValue,
    JobRegistry,
    NotFound,
    ScriptedModel,
    StorageError,
    call,
    job,
    tool,
)


async def opened(disk, *script, tools=None, name="s", **options):
    tools = Workshop().tools if tools is None else tools
    return await Agent(ScriptedModel(script), tools=tools, store=disk, **options).sessions.open(
        name
    )


async def reopened(disk, *script, **options):
    await settle()
    return await opened(disk.after_a_crash(), *script, **options)


def last_result(session):
    return logged(session, "run_ended")[-1].result


async def test_a_closed_session_opens_as_it_was():
    disk, shop = Disk(), Workshop()
    session = await opened(disk, use("alone", "a"), "Done.", tools=shop.tools)
    picture = session.files.put(File(b"\n\x00", "é\n.png", "image/png"))
    session.files.remove(session.files.put(File(b"gone")))
    run = await started(session)
    await shop.finish("a", {"big": 2**53 + 1, "none": None, "half": 0.5, "whole": 1.0})
    await run
    session.notify("The page has changed.")
    session.permissions.deny("shared")
    session.permissions.set_autonomy("review")
    await session.close()

    again = await opened(disk, "Again.")
    assert again.log.events == session.log.events[:-1]
    assert (again.history, again.usage) == (session.history, session.usage)
    assert again.files.kept == {picture["file"]: File(b"\n\x00", "é\n.png", "image/png")}
    assert again.permissions.standing == session.permissions.standing
    await again.send("More.")
    assert [each.text for each in again.history[-3:]] == [
        "The page has changed.",
        "More.",
        "Again.",
    ]


async def test_only_a_change_waits_for_its_commit():
    disk, shop = Disk(), Workshop()
    session = await opened(disk, use("alone", "read"), use("shared", "write"), tools=shop.tools)
    disk.gate = Gate()
    await started(session)
    session.jobs.start("background", {"name": "job"})
    await shop.finish("read")
    assert shop.began == ["read"]
    await disk.gate.open()
    assert sorted(shop.began) == ["job", "read", "write"]


async def test_a_result_waits_for_its_commit_and_an_interrupt_does_not():
    disk = Disk()
    session = await opened(disk, "Done.", Gate())
    disk.gate = Gate()
    completed = asyncio.ensure_future(session.send("One.").wait())
    interrupted = await started(session)
    interrupted.interrupt()
    assert (await interrupted).outcome == "aborted" and not completed.done()
    await disk.gate.open()
    assert completed.result().text == "Done."


async def test_an_orphaned_run_is_returned_with_its_acts_and_nothing_runs_again():
    disk, shop = Disk(), Workshop()
    calls = [use("shared", "done"), use("shared", "flying"), use("alone", "waiting")]
    run = await started(await opened(disk, calls, tools=shop.tools))
    await shop.finish("done")
    run.steer("Mind the step.")

    after = Workshop()
    again = await reopened(disk, "Hello.", tools=after.tools)
    await settle()
    assert statuses(again) == {"done": "succeeded", "flying": "abandoned", "waiting": "skipped"}
    result = last_result(again)
    assert (result.outcome, result.reason) == ("partial", "orphaned")
    assert [(each.call, each.why) for each in result.remaining] == [
        ("done", "It was applied."),
        ("flying", "Its effects are unknown."),
    ]
    assert roles(again.history) == ["user", "assistant", "tool", "tool", "tool", "user"]
    assert (after.began, requests(again), again.current) == ([], [], None)


async def test_a_cut_stream_is_no_answer_and_an_open_review_is_withdrawn():
    streaming, reviewing = Disk(), Disk()
    await started(await opened(streaming, ["Half", Gate()]))
    again = await reopened(streaming)
    assert roles(again.history) == ["user"] and last_result(again).outcome == "aborted"
    assert again.usage.input_tokens is None

    office = Office()
    await started(attended(await opened(reviewing, call("mail", what="a"), tools=office.tools)))
    again = await reopened(reviewing, tools=office.tools)
    assert [event.how for event in logged(again, "review_closed")] == ["withdrawn"]
    assert list(statuses(again).values()) == ["skipped"]


async def test_queued_messages_wait_for_the_user_through_any_number_of_reloads():
    disk = Disk()
    session = await opened(disk, Gate())
    session.send("First.")
    session.send("Second.", files=[File(b"note")], autonomy="suggest").steer("And this.")
    session.send("Third.")
    await settle()
    disk = disk.after_a_crash()
    await (await opened(disk)).close()

    again = await opened(disk, "New.", "Resumed.")
    second, third = again.queue
    assert [(run.prompt, run.held) for run in again.queue] == [("Second.", True), ("Third.", True)]
    assert (await again.send("Now.")).text == "New."
    assert third.withdraw() and (await again.resume(second)).text == "Resumed."
    assert second.authority.authorization.ceiling == "suggest"
    assert again.files.get(again.history[-3].files[0]).data == b"note"
    assert again.history[-2].text == "And this." and len(logged(again, "run_held")) == 2


async def test_finished_jobs_stay_readable_and_live_ones_are_lost():
    disk, shop = Disk(), Workshop()
    session = await opened(disk, tools=shop.tools, jobs=JobRegistry(max_running=2, max_finished=1))
    for name in ("evicted", "kept"):
        finished = session.jobs.start("background", {"name": name})
        await shop.finish(name, "x" * 20_000)
    asking = [session.jobs.start("ask") for _ in range(3)]
    await advance(2)

    again = await reopened(disk, "Noted.", tools=[])
    assert again.jobs[finished.id].status() == finished.status() and again.jobs.evicted == 1
    assert again.jobs[finished.id].read() == finished.read()
    assert [again.jobs[each.id].state for each in asking] == ["lost"] * 3
    assert again.jobs[asking[0].id].read().events[2].data == "Which number?"
    assert again.jobs[asking[0].id].read(99).events[-1].data == "lost"
    await again.send("Well?")
    assert roles(again.history) == ["notice"] * 4 + ["user", "assistant"]


async def test_origin_marks_survive_a_reload():
    disk = Disk()
    tools = [tool(lambda: "Planted.", name="web", origin="third-party")]
    await (await opened(disk, call("web"), "Read.", tools=tools)).send("Go.")
    again = attended(await reopened(disk, call("web"), tools=tools))
    await started(again)
    assert [source.name for source in pending(again).sources] == ["tool:web"]


async def test_a_full_disk_refuses_changes_and_loses_nothing():
    disk, shop = Disk(), Workshop()
    session = await opened(disk, use("shared", "a"), "Sorry.", tools=shop.tools)
    heard = []
    session.log.listen(lambda event: event.type == "storage_changed" and heard.append(event.error))
    disk.full = True
    run = await started(session)
    session.jobs.start("background", {"name": "b"})
    await settle()
    assert "The disk is full" in told(session)["a"] and shop.began == []
    assert ending(run) == ("completed", None) and only_job(session).state == "failed"
    with raises(StorageError, "The disk is full"):
        await session.saved()
    assert b"Sorry." in await session.agent.sessions.export("s")
    disk.full = False
    await advance(2)
    assert heard == ["The session s cannot be saved. The disk is full.", None]
    assert (await reopened(disk)).log.events == session.log.events


async def test_a_store_that_hangs_is_reported_and_holds_nothing_up():
    disk, shop = Disk(), Workshop()
    session = await opened(disk, use("shared", "a"), "Sorry.", tools=shop.tools)
    disk.gate = Gate()
    run = await started(session)
    await advance(11)
    assert (await run).text == "Sorry." and "has not answered" in told(session)["a"]
    await disk.gate.open()
    await session.saved()
    assert (await reopened(disk)).history == session.history and shop.began == []


async def test_any_damaged_or_missing_record_is_named_and_left_alone():
    disk = Disk()
    session = await opened(disk, "One.", "Two.")
    await session.send("1")
    await session.send("2")
    await session.close()
    ((key, records),) = disk.records.items()
    assert len(records) > 2
    for name, content in records.items():
        for damaged in (content[:-1], content.replace(b"e", b"a"), None):
            broken = disk.after_a_crash()
            await broken.write(key, {name: damaged})
            before = dict(broken.records[key])
            with raises(StorageError, "is left as it is"):
                await opened(broken)
            assert broken.records[key] == before and not broken.locks


async def test_sessions_are_listed_forked_and_deleted_for_each_user():
    disk = Disk()
    stored = Agent(ScriptedModel(["Hello."]), store=disk).sessions
    first, same = await asyncio.gather(stored.open("a"), stored.open("a"))
    await first.send("The title.")
    fork = await stored.open("b", fork_of=first)
    assert first is same and fork.history == first.history
    with raises(InvalidValue, "already exists"):
        await stored.open("b", fork_of=first)
    with raises(Busy, "another tab or process"):
        await opened(disk, name="a")
    assert (await stored.open("a", user="ana")).history == []
    assert {(info.id, info.title) for info in await stored.list()} == {
        ("a", "The title."),
        ("b", ""),
    }
    await stored.delete("a")
    assert first.closed and [info.id for info in await stored.list()] == ["b"]
    assert [info.id for info in await stored.list(user="ana")] == ["a"]
    with raises(NotFound):
        await stored.export("a")
    assert (await reopened(disk, name="b")).history == fork.history


async def test_an_export_imports_whole_and_as_untrusted():
    shop = Workshop()
    session = await opened(Disk(), "Hello.", tools=shop.tools)
    finished = session.jobs.start("background", {"name": "j"})
    await session.send("Hi \u2028 é.", files=[File(b"\xff", "a.bin")])
    await shop.finish("j")
    stored, data = session.agent.sessions, session.export()
    with raises(InvalidValue, "already exists"):
        await stored.import_(data)
    await stored.import_(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n", id="copy")
    copy = await stored.open("copy")
    assert (copy.history, copy.files.kept) == (session.history, session.files.kept)
    assert only_job(copy).status() == finished.status()
    assert any(name.startswith("import_") for name in copy.log.history.marks.by_name)


async def test_a_bad_export_is_refused_by_its_cause():
    session = await opened(Disk(), "Hello.")
    await session.send("Hi.", files=[File(b"a")])
    stored, data = session.agent.sessions, session.export()
    lines = data.splitlines()
    for bad, cause in [
        (b"", "does not begin"),
        (data.replace(b'"format":2', b'"format":3'), "format 3"),
        (data[:-5], f"line {len(lines)}"),
        (b"\n".join(lines[:-1]), "files or jobs are missing"),
        (b"\n".join(lines[:3] + lines[4:]), "breaks off after 2"),
        (data.replace(b'"run":"run_', b'"run":"other_', 1), "do not fit"),
    ]:
        with raises(StorageError, cause):
            await stored.import_(bad, id="copy")
    assert [info.id for info in await stored.list()] == ["s"]


async def test_what_happens_while_the_store_recovers_is_written_too():
    disk = Disk()
    session = await opened(disk)
    disk.full = True
    await settle()
    disk.full, disk.gate = False, Gate()
    await advance(1)
    session.notify("During the retry.")
    await disk.gate.open()
    assert [each.text for each in (await reopened(disk)).notices.waiting] == ["During the retry."]


async def test_saved_waits_for_a_retry_that_is_under_way():
    disk = Disk()
    session = await opened(disk)
    disk.full = True
    await settle()
    disk.full, disk.gate = False, Gate()
    await advance(1)
    saving = asyncio.ensure_future(session.saved())
    await settle()
    assert not saving.done()
    await disk.gate.open()
    await saving


async def test_saved_covers_a_live_jobs_output():
    disk = Disk()
    session = await opened(disk)
    session.jobs.start("ask")
    await settle()
    await session.saved()
    assert only_job(await reopened(disk)).read().events[2].data == "Which number?"


async def test_no_change_starts_unrecorded_while_a_server_shuts_down():
    disk, office, answer = Disk(), Office(), Gate()
    session = await opened(
        disk, [answer, "One."], call("plain", what="a"), "Two.", tools=office.tools
    )
    await started(session)
    disk.gate = Gate()
    session.send("Queued.")
    await settle()
    ending_server = asyncio.ensure_future(session.agent.sessions.shut_down())
    await settle()
    await answer.open()
    await disk.gate.open()
    await ending_server
    assert [run.prompt for run in (await reopened(disk)).queue] == ["Queued."]
    assert office.done == []


async def test_a_session_that_closed_on_a_hanging_store_is_not_handed_out():
    disk = Disk()
    disk.gate = Gate()
    session = await opened(disk)
    session.begin_closing()
    await advance(11)
    with raises(StorageError, "still being saved"):
        await session.agent.sessions.open("s")
    await disk.gate.open()
    assert not (await session.agent.sessions.open("s")).closed


async def test_odd_values_neither_stop_the_saving_nor_the_opening():
    disk, deep = Disk(), [math.nan, -0.0, 10**400]
    for _ in range(98):
        deep = [deep]
    session = await opened(disk, call("odd"), "Done.", tools=[tool(lambda: deep, name="odd")])
    await session.send("Go.", files=[File(bytearray(b"a"), "caf\udce9")])
    for bad in (
        lambda: File(b"", "a", None),
        lambda: File("a"),
        lambda: session.send("a", run_id=1),
    ):
        with raises(InvalidValue, ", not a"):
            bad()
    await session.saved()
    again = await reopened(disk)
    assert [*again.files.kept.values()] == [File(b"a", "caf\\udce9")]
    assert again.history == session.history
    assert await again.agent.sessions.import_(session.export(), id="copy") == "copy"


async def test_an_import_brings_no_trust_and_no_hold_on_a_live_job():
    ran = []

    @job(on="host")
    async def abroad():
        ran.append("ran")

    session = await opened(Disk(), tools=[abroad])
    session.permissions.trust("tool:web")
    live = session.jobs.start(abroad)
    data, stored = session.export(), session.agent.sessions
    live.cancel()
    for name, export in [("copy", data), ("forged", data.replace(b'"done":false', b'"done":true'))]:
        await stored.import_(export, id=name, user="ben")
        copy = await stored.open(name, user="ben")
        assert only_job(copy).state == "lost" and not copy.permissions.standing.trusted
        await settle()
        assert only_job(copy).read().events[-1].data == "lost" and ran == []


async def test_a_sub_agents_change_is_journalled_first_and_listed_after_a_crash():
    for kind in ("as_tool", "as_job"):
        disk, office, thought = Disk(), Office(), Gate()
        script = [[thought, call("plain", what="a")], Gate()]
        child = Agent(ScriptedModel(script), tools=office.tools)
        tools = [getattr(child, kind)("helper", "Helps.")]
        session = await opened(disk, call("helper", task="Do it."), "Started.", tools=tools)
        session.reviews.handle(lambda review: True)
        await started(session)
        disk.gate = Gate()
        await thought.open()
        assert office.done == []
        await disk.gate.open()
        assert office.done == ["a"]
        result = last_result(await reopened(disk))
        assert (result.outcome, [each.tool for each in result.remaining]) == ("partial", ["helper"])
