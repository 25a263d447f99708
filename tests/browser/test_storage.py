"""Stored sessions in IndexedDB: reloads, two tabs, a restarted Worker, and storage that fails."""

import random

import pytest

from support.crashes import check_after_crashes
from support.effort import rounds
from support.processes import APPS, Locum
from support.servers import STRICT_POLICY, FileServer

OPEN = """
window.errors = [];
window.runtime = await locum.start({ onError: (text) => errors.push(text), ...window.options });
const whoami = { name: "whoami", effect: "read", execute: () => argument ?? null };
window.session = await runtime.session({ id: "s", tools: [whoami] });
window.seen = [];
session.subscribe((event) => seen.push(event));
"""

WORK = """
const pause = () => new Promise((resolve) => setTimeout(resolve, 2));
const execute = ({ mark }) => {
    localStorage.acts = `${localStorage.acts ?? ""} ${mark}`;
    return pause();
};
await session.addTool({ name: "act", execute, parameters: { type: "object" } });
const before = localStorage.seen ?? "";
session.subscribe(({ seq, at }) => { if (seq) localStorage.seen = `${before} ${seq}:${at}`; });
for (const run of session.queue) session.resume(run);
const act = () => ["act", { mark: crypto.randomUUID() }];
const send = () => session.send(script(act(), act()));
(async () => { for (;;) await Promise.all([send().result, send().result]); })();
await new Promise((resolve) => setTimeout(resolve, argument));
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("ledger")) as locum:
        folder = locum.build(APPS / "ledger" / "app.py")
    (folder / "index.html").write_text("<!doctype html><title>Ledger</title>")
    return folder


@pytest.fixture
def server(site):
    with FileServer(site, policy=STRICT_POLICY) as serving:
        yield serving


@pytest.fixture
def visit(open_tab, server):
    def visit(name=None):
        tab = open_tab(server.url)
        tab(OPEN, name)
        return tab

    return visit


@pytest.mark.timeout(900)
def test_reloads_lose_nothing_acknowledged_and_repeat_no_act(context, tab_type, server):
    page, chance = context.new_page(), random.Random(7)
    for _ in range(rounds(3, 30)):
        tab = tab_type(page, server.url)
        tab(OPEN)
        tab(WORK, chance.randint(100, 400))
    tab = tab_type(page, server.url)
    tab(OPEN)
    export = tab("return (await session.export()).text();")
    pairs = [each.split(":") for each in tab("return localStorage.seen;").split()]
    acknowledged = [(int(seq), float(at)) for seq, at in pairs]
    check_after_crashes(export, acknowledged, tab("return localStorage.acts;").split())


def test_a_second_tab_is_a_client_and_then_takes_over(visit):
    first, second, third = visit("first"), visit("second"), visit("third")
    ask = "return (await session.call('whoami').result).output;"
    assert [tab(ask) for tab in (second, first, third)] == ["second", "first", "third"]
    second("""
        window.waiting = (await session.jobs.start("double")).wait();
        window.run = session.send(script(["hang", {}]));
        window.queued = session.send(script("Later."));
        await until(run, "call_started");""")
    first.page.close()

    assert second("const { outcome, reason } = await run.result; return [outcome, reason];") == [
        "partial",
        "orphaned",
    ]
    assert second("return (await waiting).state;") == "lost"
    assert second("await until(queued, 'run_held'); return session.queue[0] === queued;")
    assert second("return (await session.resume(queued).result).text;") == "Later."
    assert [tab(ask) for tab in (third, second)] == ["third", "second"]
    numbers = "await session.saved(); return seen.filter((e) => e.seq).map((e) => e.seq);"
    assert second(numbers) == third(numbers) == list(range(1, len(third(numbers)) + 1))
    assert second("return errors;") == third("return errors;") == []


def test_a_blocking_tool_is_named_and_a_restart_recovers_the_session(open_tab, server):
    tab = open_tab(server.url)
    tab("window.blocked = new Promise((onBlocked) => { window.options = { onBlocked }; });")
    tab(OPEN, "me")
    assert tab("""
        const unnamed = await runtime.session();
        const run = session.call("block");
        const { name } = await blocked;
        await runtime.restart();
        return [name, (await run.result).remaining[0].tool,
            (await session.call("whoami").result).output,
            (await failure(unnamed.history())).split(".")[0]];
    """) == ["block", "block", "me", "The Worker was restarted"]


def test_sessions_are_listed_exported_imported_and_deleted(visit, open_tab, server):
    tab = visit()
    assert tab("""
        const file = await session.upload(new Blob(["abc"]));
        await session.send(script("Hello.")).result;
        await runtime.sessions.import(await runtime.sessions.export("s"), { id: "copy" });
        await runtime.sessions.delete("s");
        const copy = await runtime.session({ id: "copy" });
        return [(await runtime.sessions.list()).map(({ id, title }) => [id, title]),
            (await copy.history()).at(-1).text, await (await copy.download(file)).text()];
    """) == [[["copy", '["Hello."]']], "Hello.", "abc"]
    other = open_tab(server.url)
    listed = "return (await locum.start(argument)).sessions.list();"
    assert other(listed, {"name": "another app"}) == []


def test_a_full_quota_is_reported_and_nothing_is_lost(context, open_tab, server):
    tab = open_tab(server.url)
    devtools = context.new_cdp_session(tab.page)
    devtools.send("Storage.overrideQuotaForOrigin", {"origin": server.origin, "quotaSize": 2**20})
    tab(OPEN)
    problem, refusal, unsaved = tab("""
        await session.send(script("First.")).result;
        const block = () => crypto.getRandomValues(new Uint8Array(65536));
        const noise = Array.from({ length: 64 }, block);
        window.file = await session.upload(new Blob(noise));
        return [
            await failure(session.saved()),
            (await session.call("hang").result).error,
            await session.send(script("Kept.")).result,
        ];""")
    assert [unsaved[key] for key in ("outcome", "reason", "error")] == [
        "partial",
        "not-saved",
        problem,
    ]
    assert "quota is full" in problem and "this call was not made" in refusal
    assert tab("return errors;") == [problem]
    # Removing the file would not do: Chromium at times goes on refusing even small writes.
    devtools.send("Storage.overrideQuotaForOrigin", {"origin": server.origin, "quotaSize": 2**30})
    tab("await session.saved(); await runtime.restart();")
    assert tab("""
        return [(await session.history()).at(-1).text, (await session.download(file)).size];
    """) == ["Kept.", 64 * 65536]


@pytest.mark.parametrize(
    ("sabotage", "cause"),
    [
        ("indexedDB.open = () => { throw new DOMException('Denied.'); };", "unavailable: Denied."),
        (
            """await new Promise((done) => {
                indexedDB.open("locum:/some/where/locum/", 2).onsuccess = done; });""",
            "newer version",
        ),
    ],
)
def test_storage_that_cannot_be_opened_leaves_sessions_in_memory(open_tab, server, sabotage, cause):
    tab = open_tab(server.url)
    tab(sabotage)
    tab.start()
    assert cause in tab("return failure(runtime.session({ id: 's' }));")
    assert tab("return (await (await runtime.session()).send(script('Hi.')).result).text;") == "Hi."


def test_a_guest_takes_over_from_a_tab_that_closed_just_as_it_joined(visit, open_tab, server):
    first, second = visit(), open_tab(server.url)
    # It closes after it has accepted the guest, and before anything else gets through.
    first("""const post = BroadcastChannel.prototype.postMessage;
        BroadcastChannel.prototype.postMessage = function (data) {
            if (data.accepted) post.call(this, data);
            window.accepted = true;
        };""")
    second("window.opening = (await locum.start()).session({ id: 's' });")
    first("while (!window.accepted) await new Promise((resolve) => setTimeout(resolve, 10));")
    first.page.close()
    assert second("return (await (await opening).send(script('Mine.')).result).text;") == "Mine."
