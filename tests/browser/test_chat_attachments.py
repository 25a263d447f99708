"""A message keeps its files, and is sent once, however it leaves the message box."""

import pytest
from playwright.sync_api import expect

from support.panel import STARTING


def get_user_messages(panel):
    history = panel.js("return session.history()")
    return [
        (message["text"], [file["name"] for file in message["files"]])
        for message in history
        if message["role"] == "user"
    ]


def reload_page(panel):
    panel.js("await session.saved()")
    panel.open(panel.page.url)


def queue_message_with_file(panel):
    panel.say("hang")
    expect(panel.button("Queue")).to_be_visible()
    panel.choose("Attach files", "stock.txt", b"19")
    panel.say("files")
    expect(panel.button("Withdraw")).to_be_visible(**STARTING)


def test_send_now_keeps_the_file_and_is_not_offered_again_after_a_reload(talk_panel):
    panel = talk_panel
    queue_message_with_file(panel)
    panel.button("Stop").click()
    panel.button("Send now").click()
    expect(panel.log.locator("locum-markdown")).to_have_text('["stock.txt"]')
    reload_page(panel)
    expect(panel.log.locator("locum-markdown")).to_have_text('["stock.txt"]')
    expect(panel.log).not_to_contain_text("Not sent")


def test_queued_and_unsent_messages_show_their_files(talk_panel):
    panel = talk_panel
    queue_message_with_file(panel)
    expect(panel.button("Save stock.txt")).to_be_visible()
    panel.button("Stop").click()
    expect(panel.button("Send now")).to_be_visible()
    reload_page(panel)
    assert panel.download("Save stock.txt") == b"19"
    panel.audit()


@pytest.mark.parametrize("state", ["stopped", "held"])
@pytest.mark.parametrize("device", ["mouse", "keyboard"])
def test_send_now_sends_once_when_it_is_activated_twice(talk_panel, state, device):
    panel = talk_panel
    queue_message_with_file(panel)
    if state == "held":
        reload_page(panel)
    else:
        panel.button("Stop").click()
    if device == "mouse":
        panel.button("Send now").dblclick()
    else:
        # A key press makes a click with `detail` 0. Both arrive here before the runtime replies.
        panel.button("Send now").evaluate("(button) => { button.click(); button.click(); }")
    panel.run("say Last.")
    expected = [("hang", []), ("files", ["stock.txt"]), ("say Last.", [])]
    assert get_user_messages(panel) == expected
    expect(panel.page.locator("locum-chat .problem")).to_have_count(0)


def test_steer_sends_the_attached_file(talk_panel):
    panel = talk_panel
    panel.say("hang")
    expect(panel.button("Queue")).to_be_visible()
    panel.choose("Attach files", "stock.txt", b"19")
    panel.page.get_by_label("Message").fill("files")
    panel.button("Steer").click()
    expect(panel.log).to_contain_text("will read this at its next step", **STARTING)
    expect(panel.button("Remove stock.txt")).to_have_count(0)
    expect(panel.button("Save stock.txt")).to_be_visible()
    reload_page(panel)
    assert get_user_messages(panel) == [("hang", []), ("files", ["stock.txt"])]
    panel.say("note Tea")
    expect(panel.review).to_contain_text("stock.txt")


def test_a_message_does_not_overtake_one_whose_file_is_uploading(talk_panel):
    panel = talk_panel
    panel.js("""
        const gate = new Promise((resolve) => { window.openGate = resolve; });
        const upload = session.upload.bind(session);
        session.upload = (...file) => gate.then(() => upload(...file));""")
    panel.choose("Attach files", "stock.txt", b"19")
    panel.say("files")
    panel.say("say Second.")
    panel.js("openGate()")
    answers = panel.log.locator("locum-markdown")
    expect(answers).to_have_text(['["stock.txt"]', "Second."], **STARTING)
