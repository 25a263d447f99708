"""The default page and its elements, under a strict content security policy."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from locum_host.bundling.assets import asset
from support.pages import NARROW, WIDE
from support.panel import STARTING, Panel
from support.processes import APPS, Locum
from support.servers import STRICT_POLICY, FileServer

MARKUP = '<img src="planted.png" onerror="window.ran=1"><b>bold</b><script>window.ran=1</script>'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("talk")) as locum:
        site = locum.build(APPS / "talk" / "app.py")
    (site / "inspect.html").write_text(
        '<!doctype html><link rel="icon" href="./locum/icon.svg"><locum-inspector lang="en">'
        '</locum-inspector><script type="module" src="./locum/inspector.js"></script>'
    )
    with FileServer(site, policy=STRICT_POLICY) as server:
        yield server


@pytest.fixture(scope="module")
def running(browser, server):
    with browser.new_context(viewport=NARROW) as context:
        panel = Panel(context.new_page())
        panel.page.goto(server.url)
        panel.js("await agent.ready")
        panel.loaded_at_first = list(server.requested)
        yield panel


@pytest.fixture
def panel(running):
    running.page.set_viewport_size(NARROW)
    running.start_afresh()
    running.forget()
    yield running
    assert running.errors == []


def test_the_host_and_client_stay_within_15_kb_gzipped():
    def loaded_by(path):
        imports = re.findall(r'(?:from|import)"(\.[^"]+)"', path.read_text())
        return {path}.union(*(loaded_by((path.parent / each).resolve()) for each in imports))

    files = loaded_by(asset("locum") / "host.js")
    assert len(files) > 1
    assert sum(len(gzip.compress(path.read_bytes())) for path in files) <= 15_000


def test_the_terminal_and_the_inspector_load_only_when_used(panel, server):
    assert not [path for path in panel.loaded_at_first if re.search("terminal|inspector", path)]
    panel.run("console ready")
    expect(panel.jobs.locator(".xterm-rows")).to_contain_text("ready")
    assert [path for path in server.requested if "terminal" in path]


def test_talking_and_undoing_by_keyboard(panel):
    panel.audit()
    panel.say("count")
    expect(panel.log.get_by_role("row")).to_have_text(["warehouse crates", "north 19", "south 22"])
    panel.press(panel.log.locator("summary").first)
    expect(panel.log.locator("details[open]")).to_contain_text(re.compile(r"Result\s*19"))
    panel.say("note Tea")
    expect(panel.button("Undo these changes")).to_be_visible()
    panel.audit()
    panel.press("Undo these changes")
    expect(panel.log).to_contain_text("The agent's changes were undone.")
    expect(panel.log).to_be_focused()
    panel.say("fail")
    expect(panel.presence).to_contain_text("its changes were rolled back")
    panel.audit()


def test_steering_queueing_and_escape_by_keyboard(panel):
    panel.say("hang")
    expect(panel.button("Queue")).to_be_visible()
    panel.say("say Withdrawn.")
    panel.press("Withdraw")
    expect(panel.log).not_to_contain_text("Withdrawn.")
    panel.say("say Queued.")
    panel.page.keyboard.insert_text("say Steered.")
    panel.press("Steer")
    expect(panel.log).to_contain_text("will read this at its next step")
    panel.audit()
    panel.page.keyboard.press("Escape")
    expect(panel.log).to_contain_text("The agent was stopped.")
    panel.press("Send now")
    expect(panel.log.locator("locum-markdown")).to_have_text(["Queued."])
    expect(panel.button("Send now")).to_have_count(0)
    history = panel.js("return session.history()")
    said = [message["text"] for message in history if message["role"] == "user"]
    assert said == ["hang", "say Steered.", "say Queued."]


def test_a_review_and_a_question_by_keyboard(panel):
    panel.say("publish Prices, Hours")
    panel.hold_focus()
    expect(panel.review).to_contain_text("It cannot be undone.")
    panel.audit()
    assert panel.focus_stayed()
    panel.press(panel.review.get_by_role("checkbox").last, "Space")
    panel.press("Approve 1 of 2")
    expect(panel.log.locator("summary")).to_contain_text(["succeeded", "refused"])

    panel.say("ship")
    panel.tab_to(panel.review.get_by_label("City"))
    panel.page.keyboard.type("Łódź")
    panel.press("Later")
    expect(panel.review.get_by_label("City")).to_be_hidden()
    panel.audit()
    panel.press("Open")
    panel.press(panel.review.get_by_label("Speed"), "f")
    panel.press(panel.review.get_by_label("fragile"), "Space")
    panel.audit()
    panel.press("Answer")
    expect(panel.review).to_have_count(0)
    panel.say("ship")
    panel.press("Dismiss")
    expect(panel.log.locator("locum-markdown")).to_have_count(3)
    answered, dismissed = [m["text"] for m in panel.js("return session.history()") if "call" in m][
        2:
    ]
    parcel = {"city": "Łódź", "kilos": 2, "speed": "fast", "extras": ["fragile"], "insured": False}
    assert json.loads(answered) == parcel
    assert "declined" in dismissed


def test_jobs_and_a_terminal_by_keyboard(panel):
    panel.say("audit")
    expect(panel.jobs.get_by_role("progressbar")).to_have_attribute("value", "0.6")
    panel.enter("Input for audit", "many")
    expect(panel.jobs).to_contain_text("valid integer")
    panel.audit()
    panel.page.keyboard.press("Control+a")
    panel.enter("Input for audit", "73")
    expect(panel.button("audit succeeded 73")).to_be_focused()
    assert panel.announced()[-1] == "The agent's job audit has ended: succeeded."

    panel.say("console \x1b[38;2;255;128;0morange\x1b[0m \x1b[32mgreen\x1b[0m $ ")
    panel.press("Type in the terminal")
    panel.page.keyboard.type("ls")
    screen = panel.jobs.locator(".xterm-rows")
    expect(screen).to_contain_text("orange green $ ls")
    expect(screen.get_by_text("orange")).to_have_css("color", "rgb(255, 128, 0)")
    expect(screen.get_by_text("green")).to_have_css("color", "rgb(78, 154, 6)")
    panel.page.keyboard.press("Shift+Tab")
    expect(panel.button("Type in the terminal")).to_be_focused()
    panel.page.set_viewport_size(WIDE)
    panel.audit()
    panel.press("Cancel console")
    expect(panel.jobs).to_contain_text("cancelled")


def test_attachments_reach_the_model_and_files_can_be_saved(panel):
    panel.choose("Attach files", "año 2027.txt", b"19")
    expect(panel.button("Remove año 2027.txt")).to_be_visible()
    panel.say("files")
    expect(panel.log.locator("locum-markdown")).to_contain_text("o 2027.txt")
    panel.say("ledger")
    assert panel.download("Save ledger.csv") == b"north,19"
    panel.say("note Tea")
    expect(panel.review).to_contain_text("Untrusted content from “año 2027.txt”")
    panel.audit()


def test_a_message_that_is_refused_stays_in_the_box(panel):
    panel.js("await agent.runtime.disable()")
    panel.say("say Kept.")
    expect(panel.page.locator("locum-composer")).to_contain_text("disabled")
    panel.js("await agent.runtime.enable()")
    expect(panel.page.get_by_label("Message")).to_have_value("say Kept.")
    panel.page.keyboard.press("Enter")
    expect(panel.log.locator("locum-markdown")).to_have_text("Kept.")


def test_markup_stays_text_everywhere(panel, server):
    links = "![a](planted.png) ![b](https://example.org/b.png) [c](javascript:window.ran=1)"
    panel.run(f"echo {MARKUP} {links}")
    panel.run(f"console {MARKUP}")
    panel.js("await session.jobs.start('audit', { text: argument })", MARKUP)
    panel.js("session.call('publish', { text: argument }, { label: argument })", MARKUP)
    answer = panel.log.locator("locum-markdown").first
    expect(answer).to_have_text(f"{MARKUP} Image: a Image: b example.org c")
    expect(answer.get_by_role("link")).to_have_attribute("href", "https://example.org/b.png")
    expect(panel.presence.locator(".status")).to_contain_text(MARKUP)
    expect(panel.review).to_contain_text(MARKUP)
    expect(panel.jobs.get_by_role("group", name="Output")).to_have_text(MARKUP)
    expect(panel.jobs.locator(".xterm-rows")).to_contain_text("<img")
    panel.button("Inspector").click()
    expect(panel.inspector).to_contain_text(MARKUP)
    assert panel.page.locator("body").locator("img, b, script").count() == 0
    assert not panel.js("return 'ran' in window")
    assert not [path for path in server.requested if "planted" in path]


@pytest.mark.parametrize(
    ("text", "tag", "count"),
    [
        (
            "# A\r\n\r\n1. one\r\n\r\n2. two\r\n\r\n```\r\na\r\n\r\nb\r\n```\r\n\r\nend",
            "ol, pre",
            2,
        ),
        ("```py\n" + "".join(f"# w{n} *\n" for n in range(3000)) + "```\n\nend", "p", 1),
        ("| a | b |\n|---|---|\n" + "".join(f"| w{n} | x |\n" for n in range(2000)), "td", 4000),
        ("".join(f"**w{n}**\n\n" for n in range(2000)), "strong", 2000),
        (">" * 9000 + " w1 " + "*a _[" * 2000, "img", 0),
    ],
    ids=["short", "code", "table", "paragraphs", "nested"],
)
def test_markdown_is_whole_however_it_arrives(panel, text, tag, count):
    panel.js(
        """
        const shown = document.body.appendChild(document.createElement("locum-markdown"));
        const step = Math.ceil(argument.length / 60);
        for (let end = step; end < argument.length + step; end += step) {
            shown.text = argument.slice(0, end);
            await null;
        }""",
        text,
    )
    shown = panel.page.locator("body > locum-markdown")
    words = re.findall(r"w\d+|end", text)
    expect(shown).to_contain_text(words[-1])
    expect(shown.locator(tag)).to_have_count(count)
    found = shown.evaluate("(shown) => (shown.remove(), shown.textContent)")
    assert re.findall(r"w\d+|end", found) == words


def test_a_link_keeps_the_focus_while_its_answer_grows(panel):
    panel.js("""
        window.shown = document.body.appendChild(document.createElement("locum-markdown"));
        shown.text = "[A link](https://example.org) and";""")
    link = panel.page.get_by_role("link", name="A link")
    link.focus()
    panel.js("shown.text = '[A link](https://example.org) and more.\\n\\nOne.\\n\\nTwo.'")
    expect(panel.page.locator("body > locum-markdown")).to_contain_text("Two.")
    expect(link).to_be_focused()
    panel.js("shown.remove()")


def test_a_long_chat_draws_its_end_and_earlier_entries_on_request(panel):
    panel.js("for (let n = 1; n <= 50; n++) await session.send(`say ${n}`).result")
    answers = panel.log.locator("locum-markdown")
    expect(answers).to_have_text([f"{n}" for n in range(21, 51)])
    expect(answers.last).to_be_in_viewport()
    panel.button("Show earlier").click()
    expect(answers).to_have_count(50)


def test_the_inspector_shows_overlap_decisions_and_cost_live_and_from_a_file(panel, server, page):
    def check(inspector):
        expect(inspector.locator("dd")).to_have_text(["1", "2", "2", "1,200", "50", "$0.004"])
        calls = inspector.locator(".call")
        expect(calls).to_contain_text(["allowed (read): It only reads."] * 2)
        first, second = (bar.bounding_box() for bar in calls.locator(".working").all())
        assert first["x"] <= second["x"] < first["x"] + first["width"]

    panel.run("count")
    panel.press("Inspector")
    check(panel.inspector)
    panel.press(panel.inspector.locator(".call summary").first)
    expect(panel.inspector).to_contain_text('{"warehouse":"north"}')
    panel.audit()
    log = panel.download("Export this conversation")

    server.requested.clear()
    alone = Panel(page)
    page.goto(f"{server.url}inspect.html")
    head, *lines = log.splitlines(keepends=True)
    for content, refusal in [
        (b"", "is not an exported Locum log"),
        (log.replace(b'"format":2', b'"format":3', 1), "has format 3"),
        (head + b"".join(lines[:3]) + lines[3][:20], "is damaged at line 5"),
        (head + b"".join(lines[:3]), "is incomplete: it has 3 of"),
        (log.replace(b'"input_tokens":600', b'"input_tokens":{}', 1), "is damaged at line"),
    ]:
        alone.choose("Open a log", "día 1.jsonl", content)
        expect(alone.inspector).to_contain_text(f"día 1.jsonl {refusal}")
    alone.choose("Open a log", "saved.jsonl", b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n"))
    check(alone.inspector)
    assert not [path for path in server.requested if re.search("worker|pyodide|host", path)]
    assert alone.errors == []


def test_conversations_are_kept_reopened_imported_and_deleted(panel):
    panel.run("say The first.")
    log = panel.download("Export this conversation")
    panel.press("New conversation")
    expect(panel.log).to_contain_text("What shall we do?")
    panel.press("Earlier conversations")
    earlier = panel.button(re.compile("^say The first"))
    expect(earlier).to_be_visible()
    panel.audit()
    panel.press(earlier)
    expect(panel.log.locator("locum-markdown")).to_have_text("The first.")
    panel.press("Earlier conversations")
    panel.choose("Import", "saved.jsonl", log)
    expect(panel.log.locator("locum-markdown")).to_have_text("The first.")
    panel.press("Earlier conversations")
    panel.press("Delete say The first.")
    panel.press("Delete for good")
    expect(earlier).to_have_count(0)


def test_a_page_can_plot_with_the_bundled_library(panel):
    size = panel.js("""
        const { default: uPlot } = await import("./locum/libraries/uplot.js");
        const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet" });
        sheet.href = "./locum/libraries/uplot.css";
        await new Promise((loaded) => (document.head.appendChild(sheet).onload = loaded));
        const options = { width: 200, height: 100, series: [{}, {}] };
        const plot = new uPlot(options, [[1, 2], [3, 4]], document.body);
        await null;
        const { offsetWidth, offsetHeight } = plot.ctx.canvas;
        plot.destroy();
        return [offsetWidth, offsetHeight];""")
    assert size == [200, 100]


def test_strings_and_theme_are_replaceable(panel):
    panel.js("""
        const { addStrings } = await import("./locum/strings.js");
        addStrings("es-MX", { send: "Mandar" });
        agent.lang = "es-MX";
        agent.style.setProperty("--locum-accent", "rgb(1, 2, 3)");""")
    expect(panel.button("Mandar")).to_have_css("background-color", "rgb(1, 2, 3)")
    expect(panel.presence).to_contain_text("Tienes el control")
    panel.js("agent.removeAttribute('lang'); agent.style.cssText = '';")


def test_a_failure_to_save_is_shown_and_so_is_its_end(panel):
    panel.js("""
        window.put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = () => { throw new Error("The disk is full."); };
        session.send("say Unsaved.");""")
    expect(panel.presence).to_contain_text(re.compile("not being saved.*The disk is full"))
    panel.audit()
    panel.js("IDBObjectStore.prototype.put = put; session.send('say Saved.');")
    expect(panel.presence).not_to_contain_text("not being saved", **STARTING)
    assert "This conversation is being saved again." in panel.announced()
    panel.errors.clear()


def test_a_reload_shows_what_was_under_way_and_announces_none_of_it(panel):
    panel.run("note Tea")
    panel.run("audit")
    panel.say("hang")
    expect(panel.button("Queue")).to_be_visible()
    panel.say("say Held.")
    expect(panel.button("Withdraw")).to_be_visible()
    panel.js("await session.saved()")
    panel.page.reload()
    expect(panel.log).to_contain_text("closed or reloaded while it worked", **STARTING)
    expect(panel.jobs).to_contain_text("it was not started again")
    expect(panel.presence).to_contain_text("You have control")
    expect(panel.button(re.compile("Undo"))).to_have_count(0)
    panel.audit()
    assert panel.announced() == []
    panel.page.keyboard.press("Escape")
    panel.press("Send now")
    expect(panel.log.locator("locum-markdown").last).to_have_text("Held.")


def test_with_no_storage_the_agent_says_so_and_works(server, page):
    page.add_init_script("IDBFactory.prototype.open = () => { throw new Error('It is off.'); }")
    panel = Panel(page)
    page.goto(server.url)
    expect(page.get_by_text(re.compile("not being saved.*It is off"))).to_be_visible(**STARTING)
    panel.say("say Still here.")
    expect(panel.log.locator("locum-markdown")).to_have_text("Still here.")


def test_loading_and_failing_to_load_are_shown_in_the_browsers_language(browser, server):
    with browser.new_context(locale="es-AR", viewport=NARROW) as context:
        panel, held = Panel(context.new_page()), []
        context.route("**/app.bundle", lambda route: held.append(route))
        with panel.page.expect_request("**/app.bundle"):
            panel.page.goto(server.url)
        expect(panel.page.get_by_role("progressbar", name="Python")).to_be_visible()
        expect(panel.button("Enviar")).to_be_disabled()
        panel.audit()
        held[0].fulfill(status=404)
        expect(panel.log).to_contain_text("app.bundle could not be loaded")
        panel.audit()
        assert "could not be loaded" in panel.announced()[-1]


def test_a_message_that_is_entered_during_loading_is_sent_when_it_can_be(server, page):
    panel, held = Panel(page), []
    page.route("**/app.bundle", lambda route: held.append(route))
    with page.expect_request("**/app.bundle"):
        page.goto(server.url)
    panel.say("say Early.")
    expect(page.get_by_label("Message")).to_have_value("say Early.")
    held[0].continue_()
    expect(panel.log.locator("locum-markdown")).to_have_text("Early.", **STARTING)


def test_a_real_shell_in_a_terminal_and_on_pipes(locum, page):
    app = """
        from locum import Agent, ScriptedModel
        from locum.shell import shell

        agent = Agent(ScriptedModel([]), tools=[shell(effect=None, origin="authored-by-user")])
    """
    dev = locum.start("dev", locum.write("app.py", app), "--port", "0", "--shell")
    panel = Panel(page)
    page.set_viewport_size(NARROW)
    page.goto(dev.out.wait_for("http://"))
    start = "await (await agent.ready).jobs.start('shell', argument)"
    panel.js(start, {"command": 'echo Name?; read name; echo "Hi $name"; stty size', "pty": True})
    panel.press("Type in the terminal")
    page.keyboard.type("Ada\n")
    screen = panel.jobs.locator(".xterm-rows")
    expect(screen).to_contain_text(re.compile(r"Hi Ada\s*\d+ [34]\d"))

    panel.js(start, {"command": "tr a-z A-Z"})
    panel.enter("Input for shell", "quiet")
    panel.press("End input")
    expect(panel.jobs.get_by_role("group", name="Output")).to_have_text("QUIET")
    expect(panel.jobs.locator(".title code").first).to_have_text("tr a-z A-Z")
    panel.audit()
    assert panel.errors == []
