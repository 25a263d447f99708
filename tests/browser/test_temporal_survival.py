"""A Temporal job outlives whatever started it. Every death here is of a real process or tab."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.processes import Lines
from support.temporal import APP, TemporalServer, start_worker


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    short_histories = ["--dynamic-config-value", "limit.historySize.suggestContinueAsNew=50000"]
    folder = tmp_path_factory.mktemp("temporal")
    with TemporalServer(folder, "--namespace", "empty", *short_histories) as server:
        yield server


@pytest.fixture
def worker(server, locum, monkeypatch):
    server.use(monkeypatch)
    monkeypatch.setenv("LOCUM_DATA_DIR", str(locum.folder / "data"))
    monkeypatch.delenv("LOCUM_TEMPORAL_QUEUE")
    return start_worker(locum, locum.write("app.py", APP.read_bytes()))


@contextmanager
def native_runtime(locum, *, killed):
    command = [sys.executable, APP.with_name("runtime.py"), locum.folder / "app.py"]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    answers = Lines(child.stdout)

    def ask(*words):
        print(json.dumps(words), file=child.stdin, flush=True)
        return json.loads(answers.wait_for(""))

    try:
        yield ask
        if not killed:
            child.stdin.close()
            assert child.wait() == 0
    finally:
        child.kill()
        child.wait()
        child.stdin.close()


def test_a_job_outlives_native_runtimes_that_are_killed_or_just_end(worker, locum, monkeypatch):
    ledger, gate, later = locum.write("ledger", ""), locum.folder / "gate", locum.folder / "later"
    with native_runtime(locum, killed=True) as ask:
        adding = ask("start", "add", {"ledger": str(ledger)})
        held = ask("start", "hold", {"gate": str(gate)})
        deaf = ask("start", "hold", {"gate": str(later), "deaf": True})
        forgotten = ask("start", "inflate", {})
        ask("send", adding, 5)
        for job, wanted in [(adding, "total 5"), (held, "ready"), (deaf, "ready")]:
            ask("output", job, wanted)
        ask("cancel", deaf)
        ask("output", deaf, "asked")
    gate.touch()
    worker.err.wait_for(f"{held} (hold): succeeded")

    with native_runtime(locum, killed=False) as ask:
        assert ask("wait", held) == ["succeeded", {"cancelling": False}, ["ready"], 0]
        ask("output", deaf, "asked")
        later.touch()
        assert ask("wait", deaf)[:2] == ["succeeded", {"cancelling": True}]
        ask("send", adding, 2)
        ask("output", adding, "total 7")

    with native_runtime(locum, killed=False) as ask:
        ask("send", adding, 0)
        assert ask("wait", adding) == ["succeeded", 7, ["ready", "total 5", "total 7"], 0]
    assert ledger.read_text() == f"{worker.pid}\n"

    monkeypatch.setenv("TEMPORAL_NAMESPACE", "empty")
    with native_runtime(locum, killed=False) as ask:
        state, error, *_ = ask("wait", forgotten)
    assert state == "lost" and "Temporal does not know this job" in error


def test_a_reopened_session_counts_the_output_that_is_too_old_to_replay(worker, locum):
    with native_runtime(locum, killed=True) as ask:
        job = ask("start", "inflate", {})
        worker.err.wait_for(f"{job} (inflate): started")
    shutil.copytree(locum.folder / "data", locum.folder / "backup")  # It holds no output.
    with native_runtime(locum, killed=True) as ask:
        for number in range(6):
            ask("send", job, 60_000)
            ask("output", job, number)
    shutil.rmtree(locum.folder / "data")
    (locum.folder / "backup").rename(locum.folder / "data")
    with native_runtime(locum, killed=False) as ask:
        ask("send", job, 0)
        state, _, kept, dropped = ask("wait", job)
    assert state == "succeeded" and 0 < dropped < 6 and kept == list(range(dropped, 6))


def test_a_job_outlives_the_page_and_the_host(worker, locum, open_tab):
    ledger = locum.write("ledger", "")
    app = locum.folder / "app.py"
    locum.write("index.html", "<!doctype html><title>Durable</title>")
    host = locum.dev(app)
    tab = open_tab(host.url).start()
    job = tab(
        """
        const session = await runtime.session({ id: "kept" });
        const job = await session.jobs.start("add", { ledger: argument });
        await job.send(5);
        for await (const event of job) if (event.data === "total 5") return job.id;
        throw new Error(JSON.stringify(await job.status()));
        """,
        str(ledger),
    )
    tab.page.close()
    host.kill()
    host.wait()

    # The page's storage belongs to its origin, so the port has to be the same.
    host = locum.start("dev", app, "--port", host.origin.rpartition(":")[2])
    status, events = open_tab(host.out.wait_for("http://")).start()(
        """
        const job = (await runtime.session({ id: "kept" })).jobs.get(argument);
        await job.send(2);
        await job.send(0);
        return [await job.wait(), (await job.read()).events];
        """,
        job,
    )
    assert (status["state"], status["result"]) == ("succeeded", 7), status
    outputs = [event["data"] for event in events if event["type"] == "output"]
    assert outputs == ["ready", "total 5", "total 7"]
    assert ledger.read_text() == f"{worker.pid}\n"
