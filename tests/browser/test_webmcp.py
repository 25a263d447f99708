"""The test plays the browser's agent, through the polyfill and through Chromium's own API."""

import pytest
from playwright.sync_api import expect

from support.docs import ROOT, examples
from support.effort import thorough_only
from support.pages import Watched
from support.processes import APPS, Locum
from support.servers import STRICT_POLICY, FileServer

POLYFILL = ROOT / "host/js/node_modules/@mcp-b/webmcp-polyfill/dist/index.iife.js"
DESK = ["board_add", "board_cards", "list-components", "note_append", "note_send", "note_text"]
HELPERS = """
window.components = await import("./locum/components.js");
window.presence = document.querySelector("locum-presence");
window.tools = () => document.modelContext.getTools();
window.use = async (name, input, options) => {
    const tool = (await tools()).find((each) => each.name === name);
    const given = argument === "polyfill" ? JSON.stringify(input) : input;
    return JSON.parse(await document.modelContext.executeTool(tool, given, options));
};
window.extras = [];
window.add = (id, type, further = {}, act = {}) => {
    const run = () => id;
    const acts = { go: { description: "Go.", effect: "reversible", run, ...act } };
    const history = { actors: () => [], undo() {} };
    const about = { id, type, label: id, summary: "", tier: "full", history };
    extras.push(components.register({ ...about, acts, ...further }));
};
"""
FRESH = """
withdraw();
await session.close();
for (const unregister of extras.splice(0)) unregister();
while (board.cards.length) board.remove(-1);
note.write("");
Object.assign(note, { entries: [], sent: [], imported: false });
presence.session = window.session = await runtime.session();
window.withdraw = publishToBrowser(session, argument);
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("webmcp")) as locum:
        site = locum.build(APPS / "desk" / "app.py")
    (example,) = examples("docs/webmcp.md", "js")
    shared = "Object.assign(window, { runtime, session, withdraw, publishToBrowser });"
    (site / "example.js").write_text(example + shared)
    with FileServer(site, policy=STRICT_POLICY) as server:
        yield server


@pytest.fixture(scope="module", params=["polyfill", pytest.param("chromium", marks=thorough_only)])
def running(request, browser, browser_type, browser_type_launch_args, server, tab_type):
    if request.param == "chromium":
        flags = [*browser_type_launch_args["args"], "--enable-features=WebMCP"]
        browser = browser_type.launch(**{**browser_type_launch_args, "args": flags})
        request.addfinalizer(browser.close)
    with browser.new_context() as context:
        watched = Watched(context.new_page())
        tab = tab_type(watched.page, server.url)
        if request.param == "polyfill":
            tab("delete Document.prototype.modelContext;")
            tab.page.evaluate(POLYFILL.read_text("utf-8"))
        elif not tab("return 'modelContext' in document;"):
            pytest.skip("This Chromium has no WebMCP.")
        tab(HELPERS, request.param)
        tab("await import('./example.js');")
        desk = Desk(tab, watched, request.param)
        desk.lists(DESK)
        yield desk


class Desk:
    def __init__(self, tab, watched, kind):
        self.js, self.page, self.watched, self.kind = tab, tab.page, watched, kind

    def lists(self, names):
        self.js(
            """for (const deadline = Date.now() + 20_000; ; ) {
                const names = (await tools()).map(({ name }) => name).sort();
                if (`${names}` === `${argument}`) return;
                if (Date.now() > deadline) throw new Error(`The tools are ${names}.`);
                await new Promise((later) => setTimeout(later, 20));
            }""",
            sorted(names),
        )

    def use(self, name, **given):
        return self.js("return use(...argument);", [name, given])

    def begin(self, name, **given):
        """Returns once the review is shown and its item is ticked."""
        self.js(
            """window.abort = new AbortController();
            window.pending = use(...argument, { signal: abort.signal }).catch((e) => e.name);""",
            [name, given],
        )
        expect(self.watched.button("Reject")).to_be_visible()
        self.js("presence.choose(presence.proposals[0].id, true);")
        expect(self.watched.button("Approve")).to_be_visible()

    def answer(self, button):
        self.watched.button(button).click()
        return self.js("return pending;")

    def fresh(self, **terms):
        self.js(FRESH, terms)
        self.lists(DESK)

    def trusted(self):
        self.fresh(autonomy="auto")
        self.js("await session.permissions.trust('agent:browser');")

    def cards(self):
        return self.js("return board.cards.map(({ title }) => title);")


@pytest.fixture
def desk(running):
    running.fresh()
    running.watched.forget()
    yield running
    assert running.watched.errors == []


def test_a_change_is_reviewed_attributed_and_undone(desk):
    desk.begin("board_add", title="Tea")
    expect(desk.page.locator("locum-presence")).to_contain_text("Browser agent")
    assert desk.cards() == []
    assert desk.answer("Approve") == {"outcome": "completed", "output": None}
    assert desk.use("board_cards") == {"outcome": "completed", "output": ["Tea"]}
    actor = desk.js("return components.actorOf(board.cards[0].actor);")
    assert (actor["kind"], actor["initiative"]) == ("agent", "system")
    desk.js("await session.undo();")
    assert desk.use("board_cards")["output"] == []

    desk.begin("board_add", title="Coffee")
    assert desk.answer("Reject")["reason"] == "rejected"
    assert desk.cards() == []


@pytest.mark.parametrize("trusted", [False, True])
def test_neither_trust_nor_autonomy_alone_spares_the_review(desk, trusted):
    if trusted:
        desk.js("await session.permissions.trust('agent:browser');")
    else:
        desk.fresh(autonomy="auto", initiative="user")
    desk.begin("board_add", title="Tea")
    assert desk.answer("Reject")["outcome"] == "aborted"


def test_a_trusted_agent_acts_unasked_until_it_reads_something_untrusted(desk):
    desk.trusted()
    assert desk.use("board_add", title="Tea")["outcome"] == "completed"
    desk.begin("note_send")
    desk.answer("Reject")
    desk.js("note.imported = true;")
    desk.use("note_text")
    desk.begin("board_add", title="Coffee")
    assert desk.js("return session.reviews.pending[0].items[0].reason;") == (
        "Untrusted content from component:note is in the context."
    )
    desk.answer("Reject")
    assert desk.cards() == ["Tea"]


def test_what_it_has_read_goes_stale_between_calls_but_not_by_its_own_acts(desk):
    desk.trusted()
    desk.use("board_cards")
    assert [desk.use("board_add", title=each)["outcome"] for each in "ab"] == ["completed"] * 2
    desk.js("board.add('mine');")
    stale = desk.use("board_add", title="c")
    assert stale["reason"] == "superseded" and "again with board_cards" in stale["error"]
    desk.use("board_cards")
    desk.use("board_add", title="d")
    assert desk.cards() == ["a", "b", "mine", "d"]


def test_bad_arguments_and_a_missing_presence_are_explained(desk):
    desk.trusted()
    assert "title" in desk.use("board_add", title=5)["error"]
    desk.js("presence.session = undefined; await presence.updateComplete;")
    assert "<locum-presence>" in desk.use("board_add", title="Tea")["error"]
    assert desk.cards() == []


def test_tools_have_their_schemas_and_hints(desk):
    desk.js("note.imported = true; add('door', 'door');")
    desk.lists([*DESK, "door_go"])
    tools = {
        each["name"]: each
        for each in desk.js("return (await tools()).map(({ window, ...t }) => t);")
    }
    assert tools["board_add"]["inputSchema"]["required"] == ["title"]
    hinted = {
        hint: [name for name, each in tools.items() if each["annotations"].get(hint)]
        for hint in ("readOnlyHint", "untrustedContentHint", "consequentialHint")
    }
    assert hinted == {
        "readOnlyHint": ["board_cards", "list-components", "note_text"],
        "untrustedContentHint": ["note_append", "note_send", "note_text"],
        "consequentialHint": ["note_send"] if desk.kind == "chromium" else [],
    }


def test_the_list_follows_components_availability_and_denials(desk):
    desk.trusted()
    desk.js("""window.open = false;
        add("door", "door", {}, { available: () => open, run: () => (open = false) });
        add("lamp", "lamp");""")
    desk.lists([*DESK, "lamp_go"])
    desk.js("open = true; extras.pop()();")
    desk.lists([*DESK, "door_go"])
    # An act that takes its own tool away still gets its result.
    assert desk.use("door_go") == {"outcome": "completed", "output": False}
    desk.lists(DESK)
    desk.js("await session.permissions.deny('note'); await session.permissions.deny('board_add');")
    desk.lists(["board_cards", "list-components"])
    desk.js("await session.close();")
    desk.lists([])


def test_sensitive_components_cannot_be_seen_named_or_reached(desk):
    desk.trusted()
    desk.js("""add("secret-vault", "vault", { sensitive: true });
        add("secret-pin", "pin", { parent: "secret-vault" });
        add("secret-door", "door", { sensitive: true });
        add("front", "door");""")
    desk.lists([*DESK, "door_go"])
    assert [each["id"] for each in desk.use("list-components")] == ["note", "board", "front"]
    assert desk.use("door_go")["output"] == "front"
    desk.js("add('back', 'door');")
    for given in ({}, {"component": "secret-door"}, {"component": ["front"]}):
        refusal = desk.use("door_go", **given)["error"]
        assert refusal == "door_go needs `component`, which is one of: front, back."
    assert desk.use("door_go", component="back")["output"] == "back"


def test_an_abort_withdraws_the_review(desk):
    if desk.kind == "polyfill":
        pytest.skip("The polyfill does not pass an abort on.")
    desk.begin("board_add", title="Tea")
    assert desk.js("abort.abort(); return pending;") == "AbortError"
    assert desk.js("return (await until(session, 'run_ended')).result.reason;") == "interrupted"
    expect(desk.watched.button("Approve")).to_be_hidden()
    assert desk.cards() == []


def test_the_user_can_stop_a_call_and_withdrawing_stops_it_too(desk):
    desk.begin("board_add", title="Tea")
    desk.page.keyboard.press("Escape")
    assert desk.js("return pending;")["reason"] == "interrupted"
    desk.begin("board_add", title="Tea")
    ended = desk.js("const [run] = session.runs; withdraw(); return run.result;")
    assert ended["reason"] == "interrupted"
    desk.lists([])


def test_without_the_api_the_session_is_not_even_touched(page, server):
    page.goto(server.url)
    page.evaluate("""async () => {
        delete Document.prototype.modelContext;
        const { publishToBrowser } = await import("./locum/webmcp.js");
        const { proxy, revoke } = Proxy.revocable({}, {});
        revoke();
        publishToBrowser(proxy)();
    }""")
