"""Against a real Temporal server, with real `locum worker` processes."""

import asyncio
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from conformance import CHECKS, Functions, conform
from locum import Agent, JobRegistry, LimitExceeded, ScriptedModel, job
from locum.values import MAX_DEPTH
from support.processes import Locum
from support.temporal import APP, TemporalServer, start_worker

agent = runpy.run_path(str(APP))["agent"]

WITH_CONFORMANCE = f"""
    import runpy, sys
    sys.path.append({str(Path(__file__).parent)!r})
    from conformance import Agent, Functions, ScriptedModel
    own = runpy.run_path({str(APP)!r})["agent"].tools.values()
    agent = Agent(ScriptedModel([]), tools=[*own, *Functions(on="temporal").tools])
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with TemporalServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture(scope="module")
def shared_worker(server, tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("worker")) as locum, pytest.MonkeyPatch.context() as patch:
        server.use(patch, "shared")
        worker = start_worker(locum, locum.write("the app.py", WITH_CONFORMANCE))
        patch.undo()
        yield worker


@pytest.fixture
def served(server, shared_worker, monkeypatch):
    server.use(monkeypatch, "shared")


@pytest.fixture
def unserved(server, monkeypatch):
    server.use(monkeypatch)


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "ledger").touch()
    return tmp_path / "ledger"


def starts(ledger):
    return [int(pid) for pid in ledger.read_text().split()]


def outputs(started):
    return [event.data for event in started.read(limit=10**6).events if event.type == "output"]


async def until(started, condition):
    async for _ in started:
        if condition():
            return
    raise AssertionError(started.status())


async def ready(session, name, **arguments):
    started = session.jobs.start(name, arguments)
    await until(started, lambda: "ready" in outputs(started))
    return started


async def adding(session, name, ledger):
    started = await ready(session, name, ledger=str(ledger))
    started.send(5)
    await until(started, lambda: "total 5" in outputs(started))
    return started


@pytest.mark.parametrize("check", CHECKS)
async def test_conformance(served, check):
    await conform(check, Functions(on="temporal"))


async def test_values_cross_as_they_do_for_a_local_job(served):
    deep = []
    for _ in range(MAX_DEPTH - 3):
        deep = [deep]
    value = [None, 2**53 - 1, 2**70, 1e-300, float("nan"), "é\0😀", {"files": {"file": 1}}, deep]
    local = job(agent.tools["same"].function)
    async with agent.session() as session:
        here, there = [
            await session.jobs.start(each, {"value": value}).wait() for each in (local, "same")
        ]
    assert (there.state, there.result) == ("succeeded", here.result), there.error


async def test_a_flood_is_bounded_in_order_and_counted(served):
    async with agent.session(jobs=JobRegistry(max_events=10**6, max_event_bytes=2**30)) as session:
        started = session.jobs.start("flood", {"count": 3_000, "size": 20_000})
        status = await started.wait()
    numbers = [number for number, _ in outputs(started)]
    assert status.state == "succeeded"
    assert numbers == sorted(set(numbers)) and numbers[-1] == 2_999
    assert status.dropped_events == 3_000 - len(numbers) > 0
    assert (status.progress.fraction, status.progress.message) == (1, "x" * 10_000)


@pytest.mark.parametrize(
    ("name", "arguments", "what"),
    [
        ("big", {"text": "x" * 2**20, "size": 0}, "The arguments"),
        ("big", {"text": "", "size": 800_000}, "The result"),
        ("flood", {"count": 1, "size": 2**20}, "An output"),
    ],
    ids=["arguments", "result", "output"],
)
async def test_an_oversized_value_fails_the_job_clearly(served, name, arguments, what):
    async with agent.session() as session:
        status = await session.jobs.start(name, arguments).wait()
    assert status.state == "failed"
    assert status.error.startswith(what) and "limit is 1 MiB" in status.error


async def test_send_rejects_an_input_that_exceeds_a_limit(served):
    async with agent.session(jobs=JobRegistry(max_event_bytes=2**30)) as session:
        started = session.jobs.start("measure")
        with pytest.raises(LimitExceeded, match="limit is 1 MiB"):
            started.send("x" * 2**20)
        for size in [3, *[10**6] * 16]:
            started.send("x" * size)
        with pytest.raises(LimitExceeded, match="at most 5,000 inputs, of 16 MiB in all"):
            started.send("x" * 10**6)
        await started.send("")
        assert (await started.wait()).state == "succeeded"
    assert outputs(started) == [3, *[10**6] * 16]


async def test_an_exception_is_an_outcome_and_is_not_retried(served, ledger):
    async with agent.session() as session:
        status = await session.jobs.start("crash", {"ledger": str(ledger)}).wait()
    assert (status.state, status.error[:14], len(starts(ledger))) == ("failed", "SystemExit: xx", 1)


async def test_a_blocking_job_keeps_its_heartbeat_and_sees_a_cancel(served, monkeypatch, tmp_path):
    monkeypatch.setenv("LOCUM_TEMPORAL_TIMEOUT", "2")
    async with agent.session() as session:
        gate = str(tmp_path / "never")
        both = [await ready(session, name, gate=gate) for name in ("hold", "hog")]
        assert (await both[0].wait(4)).state == "running"
        for started in both:
            started.cancel()
        for started in both:
            assert (await started.wait()).result == {"cancelling": True}


async def test_a_job_that_the_worker_lacks_fails_clearly(served):
    @job(on="temporal")
    async def newer():
        pass

    async with Agent(ScriptedModel([]), tools=[newer]).session() as session:
        assert "has no job 'newer'. Restart it" in (await session.jobs.start(newer).wait()).error


@pytest.mark.parametrize(("action", "state"), [("cancel", "cancelled"), ("terminate", "lost")])
async def test_temporals_own_commands_end_a_job(served, server, ledger, action, state):
    async with agent.session() as session:
        started = await ready(session, "add_repeatably", ledger=str(ledger))
        server.command("workflow", action, "-w", started.id)
        assert (await started.wait()).state == state


async def test_with_no_worker_a_job_says_so_and_can_be_cancelled(unserved, locum, ledger):
    async with agent.session() as session:
        both = [session.jobs.start("add", {"ledger": str(ledger)}) for _ in range(2)]
        for started in both:
            await until(started, lambda started=started: started.status().progress)
            assert "Waiting for a Temporal worker" in started.status().progress.message
        both[0].cancel()
        assert (await both[0].wait()).state == "cancelled"
        both[1].send(0)
        start_worker(locum)
        assert (await both[1].wait()).progress.message == "Adding"
    assert len(starts(ledger)) == 1


async def test_only_a_repeatable_job_outlives_a_killed_worker(unserved, locum, monkeypatch):
    monkeypatch.setenv("LOCUM_TEMPORAL_TIMEOUT", "2")
    ledgers = [locum.write(name, "") for name in ("once", "again", "cancelled")]
    first = start_worker(locum)
    async with agent.session() as session:
        once = await adding(session, "add", ledgers[0])
        again = await adding(session, "add_repeatably", ledgers[1])
        cancelled = await adding(session, "add_repeatably", ledgers[2])
        first.kill()
        status = await once.wait()
        assert status.state == "lost" and "not repeatable" in status.error
        cancelled.cancel()
        assert (await cancelled.wait()).state in ("cancelled", "lost")
        for number in (2, 0):
            again.send(number)
        second = start_worker(locum)
        assert (await again.wait()).result == 7
    assert outputs(again) == ["ready", "total 5", "ready", "total 5", "total 7"]
    assert [*map(starts, ledgers)] == [[first.pid], [first.pid, second.pid], [first.pid]]


async def test_a_stopping_worker_finishes_what_it_can_and_hands_on_the_rest(unserved, locum):
    ledgers = [locum.write(name, "") for name in ("finishes", "again")]
    first = start_worker(locum)
    async with agent.session() as session:
        finishes = await adding(session, "add", ledgers[0])
        again = await adding(session, "add_repeatably", ledgers[1])
        cut_short = await ready(session, "hold", gate=str(locum.folder / "never"))
        first.send_signal(signal.SIGTERM)
        first.err.wait_for("Stopping.")
        finishes.send(0)
        assert (await finishes.wait()).result == 5
        first.send_signal(signal.SIGTERM)
        assert (await cut_short.wait()).state == "lost"
        assert await asyncio.to_thread(first.wait) == 0
        second = start_worker(locum)
        again.send(0)
        assert (await again.wait()).result == 5
    assert starts(ledgers[1]) == [first.pid, second.pid]
    assert "Traceback" not in first.err.whole()


async def test_a_job_outlasts_an_outage_of_the_server(locum, monkeypatch, ledger):
    with TemporalServer(locum.folder, "--db-filename", locum.folder / "temporal.db") as server:
        server.use(monkeypatch)
        start_worker(locum)
        async with agent.session() as session:
            gate = locum.folder / "gate"
            ends_meanwhile = await ready(session, "hold", gate=str(gate))
            started = await adding(session, "add", ledger)
            server.kill()
            gate.touch()
            for number in (2, 0):
                started.send(number)
            refused = await session.jobs.start("add", {"ledger": str(ledger)}).wait()
            assert "No Temporal server answers" in refused.error
            await asyncio.to_thread(server.start)
            assert (await started.wait()).result == 7
            assert (await ends_meanwhile.wait()).state == "succeeded"
    assert outputs(started) == ["ready", "total 5", "total 7"] and len(starts(ledger)) == 1


def test_the_docs_example_runs_on_its_own_worker_and_not_on_a_twins(unserved, locum, monkeypatch):
    monkeypatch.delenv("LOCUM_TEMPORAL_QUEUE")
    docs = (Path(__file__).parents[2] / "docs" / "temporal.md").read_text("utf-8")
    source = docs.split("```python")[1].split("```")[0]
    ours, theirs = (locum.write(f"{who}/app/app.py", source) for who in ("ours", "theirs"))
    other = start_worker(locum, theirs)
    run = locum.start("run", ours, "Go.")
    run.err.wait_for("Waiting for a Temporal worker")
    start_worker(locum, ours).err.wait_for("(count_primes): succeeded")
    assert run.wait() == 0 and "9592" in run.err.whole()
    other.send_signal(signal.SIGINT)
    assert other.wait() == 0 and "started" not in other.err.whole()


@pytest.mark.parametrize(
    ("setting", "value", "said"),
    [
        ("TEMPORAL_ADDRESS", "127.0.0.1:{closed}", "No Temporal server answers at 127.0.0.1"),
        ("TEMPORAL_NAMESPACE", "missing", "missing"),
        ("TEMPORAL_PROFILE", "missing", "Temporal's settings are wrong"),
    ],
)
async def test_a_wrong_setting_is_named_on_both_sides(
    unserved, locum, monkeypatch, setting, value, said
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(setting, value.format(closed=closed.getsockname()[1]))
        worker = locum.start("worker", APP)
        async with agent.session() as session:
            status = await session.jobs.start("inflate").wait()
        assert status.state == "failed" and said in status.error
        assert worker.wait() == 1
    assert said in worker.err.whole() and "Traceback" not in worker.err.text


def test_without_the_extra_both_sides_say_what_to_install():
    program = f"""
import asyncio, sys
sys.modules["temporalio"] = None
from locum.apps import load_app
from locum_host.cli import main

async def start():
    print((await load_app({str(APP)!r}).session().jobs.start("inflate").wait()).error)

asyncio.run(start())
main()
"""
    command = [sys.executable, "-c", program, "worker", APP]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the `temporal` extra" in done.stdout and "the `temporal` extra" in done.stderr
