"""A result says so if the events that led to it are not stored."""

from disk import Disk
from kit import Gate, Workshop, advance, started
from locum import Agent, ModelError, ScriptedModel


async def open_session(disk, *script, **options):
    return await Agent(ScriptedModel(script), store=disk, **options).sessions.open("s")


async def test_a_run_whose_events_are_not_stored_is_partial():
    disk, gate = Disk(), Gate()
    session = await open_session(disk, "Saved.", [gate, "Unsaved."], "Saved again.")
    first, second = await started(session), await started(session)
    disk.full = True
    await gate.open()
    result = await second
    assert (result.outcome, result.reason, result.text) == ("partial", "not-saved", "Unsaved.")
    assert "The disk is full." in result.error
    assert (await first).outcome == "completed"

    disk.full = False
    await advance(1)
    assert (await session.send("Again.")).outcome == "completed"


async def test_a_failed_run_reports_both_errors():
    disk = Disk()
    session = await open_session(disk, ModelError("No such model."))
    disk.full = True
    result = await session.send("Go.")
    assert result.reason == "model-error"
    assert "No such model." in result.error and "The disk is full." in result.error


async def test_a_job_whose_end_is_not_stored_reports_the_error():
    disk, shop = Disk(), Workshop()
    session = await open_session(disk, tools=shop.tools)
    job = session.jobs.start("background", {"name": "j"})
    await advance(0)
    disk.full = True
    await shop.finish("j")
    status = await job.wait()
    assert status.result == "J" and "The disk is full." in status.error
