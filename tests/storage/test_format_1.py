"""What Locum 0.1.0 stored opens whole. That release wrote the data in `format_1/`."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from locum import Agent, ReplayModel
from support.processes import Locum
from support.servers import FileServer

FIXTURES = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())
ADD_CARD = json.dumps(["add_card", {"title": "Sugar"}])

SEED_AND_OPEN = """async ({ name, version, store, keyPath, indexes, records }) => {
    const request = indexedDB.open(name, version);
    request.onupgradeneeded = () => {
        const created = request.result.createObjectStore(store, { keyPath });
        for (const [index, path] of Object.entries(indexes)) created.createIndex(index, path);
        for (const record of records)
            created.put({ ...record, content: Uint8Array.fromBase64(record.content).buffer });
    };
    await new Promise((resolve) => { request.onsuccess = resolve; });
    request.result.close();
    window.runtime = await (await import("./locum/host.js")).start({ name: "format1" });
    const histories = {};
    for (const { id } of await runtime.sessions.list()) {
        const history = await (await runtime.session({ id })).history();
        histories[id] = history.map(({ role, text }) => [role, text]);
    }
    return histories;
}"""


@pytest.fixture
def agent(data_folder):
    data_folder.mkdir()
    shutil.copy(FIXTURES / "app.sqlite", data_folder)
    return runpy.run_path(FIXTURES / "app.py")["agent"]


def get_texts(session):
    return [[message.role, message.text] for message in session.history]


def check_files_and_jobs(session):
    contents = {file.name: file.data for file in session.files.kept.values()}
    assert contents == {"menu.csv": "tea,緑茶\n".encode(), "raw.bin": bytes(range(256))}
    (job,) = session.jobs
    outputs = [event.data for event in job.read().events if event.type == "output"]
    assert (job.status().result, outputs) == (1, ["Counted one."])


@pytest.mark.parametrize("session_id", ["main", "imported", "ag-ui:t"])
async def test_a_history_opens_whole_and_continues(agent, session_id):
    expected = EXPECTED["sqlite"][session_id]
    async with await agent.sessions.open(session_id) as session:
        assert len(session.log.events) == expected["event_count"]
        assert get_texts(session) == expected["history"]
        await session.send("Go on.")
    async with await agent.sessions.open(session_id) as reopened:
        assert reopened.history == session.history and session.history[-1].text == "Noted."


async def test_files_jobs_notices_denials_and_trust_are_kept(agent):
    async with await agent.sessions.open("main") as session:
        check_files_and_jobs(session)
        assert session.permissions.list().denied == ("helper",)
        assert (await session.send(ADD_CARD)).outcome == "completed"
        assert ["notice", "A notice that still waits."] in get_texts(session)

        await session.send(json.dumps(["read_web", {"text": "New content."}]))
        assert (await session.send(ADD_CARD)).reason == "review-unavailable"


async def test_a_stored_import_has_none_of_its_exporters_trust(agent):
    async with await agent.sessions.open("imported") as session:
        assert session.permissions.list().trusted == ()
        assert (await session.send(ADD_CARD)).reason == "review-unavailable"


async def test_an_orphaned_run_is_returned_with_its_sub_agents_change(agent):
    async with await agent.sessions.open("orphan") as session:
        (result,) = [event.result for event in session.log.events if event.type == "run_ended"]
        assert (result.outcome, result.reason) == ("partial", "orphaned")
        assert [each.tool for each in result.remaining] == ["helper"]
        assert [job.state for job in session.jobs] == ["lost"]
        (held,) = session.queue
        await session.resume(held)
        assert session.history[-2].files[0]["name"] == "queued.txt"


async def test_an_export_imports_whole(agent):
    await agent.sessions.import_((FIXTURES / "export.jsonl").read_bytes(), id="copy")
    async with await agent.sessions.open("copy") as session:
        check_files_and_jobs(session)
        assert get_texts(session) == EXPECTED["sqlite"]["main"]["history"]
        assert session.permissions.list().trusted == ()


async def test_a_recording_replays():
    app, model = runpy.run_path(FIXTURES / "app.py"), ReplayModel(FIXTURES / "recording.json")
    session = Agent(model, tools=[app["add_card"]]).session()
    assert [(await session.send(prompt)).text for prompt in model.prompts] == ["Noted."] * 2
    assert app["add_card"].function.__globals__["cards"] == ["Milk"]


def test_indexeddb_records_open_whole(page, tmp_path):
    with Locum(tmp_path) as locum:
        site = locum.build(shutil.copy(FIXTURES / "app.py", tmp_path))
    (site / "index.html").write_text("<!doctype html><title>Format 1</title>")
    with FileServer(site) as server:
        page.goto(server.url)
        dump = json.loads((FIXTURES / "indexeddb.json").read_bytes())
        histories = page.evaluate(SEED_AND_OPEN, dump)
        script = "async ([id, text]) => (await runtime.session({ id })).send(text).result"
        reasons = [page.evaluate(script, [id, ADD_CARD])["reason"] for id in ("main", "imported")]
    assert reasons == [None, "review-unavailable"]
    for session_id, expected in EXPECTED["indexeddb"].items():
        # Recovery completes the orphan's open step.
        recovered_count = 2 * (session_id == "orphan")
        assert histories[session_id][: len(expected["history"])] == expected["history"]
        assert len(histories[session_id]) == len(expected["history"]) + recovered_count
