"""A page that stores a session asks for persistent storage, and says so if it is refused."""

from playwright.sync_api import expect

from support.panel import Panel

NOTICE = "This browser may delete your conversations"
COUNT_REQUESTS = """
window.requestCount = 0;
const persist = StorageManager.prototype.persist;
StorageManager.prototype.persist = function () {
    requestCount++;
    return persist.call(this);
};"""
# Like Firefox's prompt, which the visitor answers at any time.
PROMPT = """
let granted = false;
const answered = new Promise((resolve) => { window.grant = () => resolve((granted = true)); });
StorageManager.prototype.persist = () => answered;
StorageManager.prototype.persisted = async () => granted;"""


def test_any_page_asks_once_when_a_stored_session_first_has_content(
    context, open_tab, probe_server
):
    context.add_init_script(COUNT_REQUESTS)
    tab = open_tab(probe_server.url).start()
    assert tab("""
        await (await runtime.session()).send(script("In memory.")).result;
        const stored = await runtime.session({ id: "stored" });
        await stored.saved();
        const counts = [requestCount];
        for (const text of ["One.", "Two."]) {
            await stored.send(script(text)).result;
            counts.push(requestCount);
        }
        return counts;""") == [0, 1, 1]


def test_the_default_page_asks_at_the_first_message_and_reports_a_refusal(page, talk_server):
    page.add_init_script(COUNT_REQUESTS)
    panel = Panel(page).open(talk_server.url)
    assert panel.js("await session.saved(); return requestCount") == 0
    expect(page.get_by_text(NOTICE)).to_have_count(0)
    panel.run("say Stored.")
    assert panel.js("return [requestCount, await navigator.storage.persisted()]") == [1, False]
    expect(page.get_by_text(NOTICE)).to_be_visible()
    panel.open(talk_server.url)
    expect(page.get_by_text(NOTICE)).to_be_visible()
    panel.audit()
    assert b"say Stored." in panel.download("Save a copy")
    panel.press("Hide this notice")
    expect(page.get_by_text(NOTICE)).to_have_count(0)
    expect(panel.log).to_be_focused()


def test_an_open_prompt_blocks_nothing_and_a_grant_removes_the_notice(page, talk_server):
    page.add_init_script(PROMPT)
    panel = Panel(page).open(talk_server.url)
    assert panel.run("note Tea")["outcome"] == "completed"
    expect(page.get_by_text(NOTICE)).to_be_visible()
    panel.js("grant()")
    expect(page.get_by_text(NOTICE)).to_have_count(0)


def test_a_chat_shows_the_notice_only_for_a_stored_session(page, talk_server):
    panel = Panel(page).open(talk_server.url)
    panel.js("""
        for (const options of [{}, { id: "stored" }]) {
            const chat = document.body.appendChild(document.createElement("locum-chat"));
            chat.session = await agent.runtime.session(options);
            await chat.session.send("say Done.").result;
        }""")
    in_memory, stored = page.locator("body > locum-chat").all()
    expect(stored).to_contain_text(NOTICE)
    expect(in_memory).not_to_contain_text(NOTICE)
