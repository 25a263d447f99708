"""Input, cancel and cursors of a Temporal job, across crashes of a runtime or a host."""

import asyncio

import pytest

from disk import Disk
from hosted_kit import serving
from locum import Agent, JobContext, ScriptedModel
from locum.remote import hosted
from support.temporal import TemporalServer, start_worker
from test_temporal import adding, agent, outputs, until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("temporal")
    with TemporalServer(directory, "--db-filename", directory / "temporal.db") as server:
        yield server


@pytest.fixture
def ledger(server, locum, monkeypatch):
    server.use(monkeypatch)
    start_worker(locum)
    return locum.write("ledger", "")


def open_session(store):
    return Agent(ScriptedModel([]), tools=agent.tools.values(), store=store).sessions.open("s")


async def test_input_and_cursors_survive_a_crash_during_an_outage(server, ledger):
    session = await open_session(store := Disk())
    started = await adding(session, "add", ledger)
    cursor = started.read().cursor
    server.kill()
    started.send(2)
    started.send(30)
    await session.saved()
    store = store.after_a_crash()
    await session.agent.sessions.shut_down()
    await asyncio.to_thread(server.start)
    async with await open_session(store) as session:
        recovered = session.jobs[started.id]
        recovered.send(0)
        assert (await recovered.wait()).result == 37
    unread = [event.data for event in recovered.read(cursor).events if event.type == "output"]
    assert unread == ["total 7", "total 37"]


async def test_an_input_that_temporal_has_is_not_repeated_after_a_crash(ledger):
    session = await open_session(store := Disk())
    started = await adding(session, "add", ledger)
    started.send(2)
    await session.saved()
    snapshot = store.after_a_crash()
    await until(started, lambda: "total 7" in outputs(started))
    await session.agent.sessions.shut_down()
    async with await open_session(snapshot) as session:
        recovered = session.jobs[started.id]
        assert len(recovered.inputs.queued) == 1
        await recovered.send(0)
        assert (await recovered.wait()).result == 7
    assert outputs(recovered) == ["ready", "total 5", "total 7"]


async def test_an_awaited_cancel_is_in_temporals_history(server, ledger):
    async with agent.session() as session:
        started = await adding(session, "add", ledger)
        await started.cancel()
        # This blocks the event loop, so the runtime cannot send anything meanwhile.
        assert b"WorkflowExecutionCancelRequested" in server.command(
            "workflow", "show", "-w", started.id
        )


async def test_input_in_transit_when_the_host_restarts_arrives_once(ledger, monkeypatch):
    async def add(ctx: JobContext, ledger: str): ...

    monkeypatch.setattr(hosted, "_PAUSES", (0.01,) * 5)
    async with serving({add: {"input": int}}) as rig, rig.page() as page:
        rig.agent = Agent(ScriptedModel([]), tools=agent.tools.values())
        started = await adding(page, "add", ledger)
        rig.loses_answer = lambda message: message["type"] == "orders"
        started.send(2)
        await until(started, lambda: "total 7" in outputs(started))
        rig.reachable, request_count = False, len(rig.sent)
        started.send(30)
        await rig.sending.until(lambda: len(rig.sent) > request_count + 3)
        await rig.restart()
        rig.reachable, rig.loses_answer = True, lambda message: False
        started.send(0)
        status = await started.wait()
    assert (status.result, status.dropped_events) == (37, 0)
    assert outputs(started) == ["ready", "total 5", "total 7", "total 37"]
