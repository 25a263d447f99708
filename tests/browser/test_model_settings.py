"""A key goes only to its own endpoint, and a run uses the settings of the tab that started it."""

import re
import threading

import pytest
from playwright.sync_api import expect

from chat_events import chunk, text_response
from support import two_reads
from support.panel import STARTING, Panel
from support.processes import PATIENCE, Locum
from support.servers import KEY, FileServer, ModelServer, echo_of_key

OTHER_KEY = "sk-other-0123456789abcdef"
RECORD_MESSAGES = """
window.posted = [];
const toText = (_, value) => value instanceof ArrayBuffer ? new TextDecoder().decode(value) : value;
for (const { prototype } of [Worker, MessagePort, BroadcastChannel]) {
    const post = prototype.postMessage;
    prototype.postMessage = function (message, ...rest) {
        posted.push(JSON.stringify(message, toText));
        post.call(this, message, ...rest);
    };
}"""


@pytest.fixture(scope="module")
def static_server(tmp_path_factory):
    """Serves the default page of an app that names a real model, and has no proxy."""
    with Locum(tmp_path_factory.mktemp("static")) as locum:
        site = locum.build(two_reads.APP)
    with FileServer(site) as server:
        yield server


@pytest.fixture(scope="module")
def scripted_server(talk_site):
    """Has no content security policy, so that the page can reach a model server."""
    with FileServer(talk_site) as server:
        yield server


@pytest.fixture
def open_panel(context):
    # The form's default endpoints are the vendors', which no test may reach.
    context.route(re.compile("^https://"), lambda route: route.abort())
    return lambda url: Panel(context.new_page()).open(url)


@pytest.fixture
def other_server():
    with ModelServer() as server:
        yield server


def open_settings(panel):
    if panel.button("Model settings").get_attribute("aria-pressed") != "true":
        panel.button("Model settings").click()


def submit_settings(panel, *, model=None, url=None, key=None):
    open_settings(panel)
    for label, value in {"Model name": model, "Endpoint": url, "API key": key}.items():
        if value is not None:
            panel.page.get_by_label(label).fill(value)
    panel.button("Use").click()
    expect(panel.button("Use")).to_have_count(0)


def get_keys(server):
    return [headers.get("Authorization", "").removeprefix("Bearer ") for headers in server.headers]


def get_models(server):
    return [request["model"] for request in server.requests]


def test_reopened_settings_keep_the_endpoint_and_the_key(static_server, open_panel, model_server):
    panel = open_panel(static_server.url)
    submit_settings(panel, url=model_server.base_url, key="sk-mistyped")
    open_settings(panel)
    expect(panel.page.get_by_label("Endpoint")).to_have_value(model_server.base_url)
    expect(panel.page.get_by_label("API key")).to_have_value("")
    panel.audit()
    submit_settings(panel, key=KEY)
    panel.run("Corrected.")
    submit_settings(panel)
    panel.run("Unchanged.")
    open_settings(panel)
    panel.button("Remove the key").click()
    panel.run("Removed.")
    assert get_keys(model_server) == [KEY, KEY, ""]


def test_a_key_is_not_sent_to_a_changed_endpoint(
    static_server, open_panel, model_server, other_server
):
    panel = open_panel(static_server.url)
    submit_settings(panel, url=model_server.base_url, key=KEY)
    open_settings(panel)
    panel.page.get_by_label("Endpoint").fill(other_server.base_url)
    expect(panel.page.get_by_text("will not be sent to this server")).to_be_visible()
    submit_settings(panel)
    panel.run("Hi.")
    assert get_keys(other_server) == [""]


def test_reopened_settings_keep_the_protocol_and_the_model(
    scripted_server, open_panel, model_server
):
    panel = open_panel(scripted_server.url)
    protocol, endpoint = map(panel.page.get_by_label, ("Protocol", "Endpoint"))
    open_settings(panel)
    panel.page.get_by_label("API key").fill(OTHER_KEY)
    protocol.select_option("anthropic")
    expect(endpoint).to_have_value("https://api.anthropic.com")
    expect(panel.page.get_by_label("API key")).to_have_value("")
    submit_settings(panel, model="local:8b", url=model_server.base_url, key=KEY)
    open_settings(panel)
    expect(protocol).to_have_value("anthropic")
    expect(panel.page.get_by_label("Model name")).to_have_value("local:8b")
    protocol.select_option("chat")
    expect(endpoint).to_have_value(model_server.base_url)


def test_each_tab_uses_its_own_endpoint_and_key_which_never_leave_it(
    static_server, open_panel, context, model_server, other_server
):
    context.add_init_script(RECORD_MESSAGES)
    first, second = open_panel(static_server.url), open_panel(static_server.url)
    submit_settings(first, url=other_server.base_url, key=OTHER_KEY)
    assert "No endpoint or API key is set" in (second.run("No settings.")["error"] or "")
    submit_settings(second, url=model_server.base_url, key=KEY)
    model_server.answer = lambda body: echo_of_key()
    assert second.run("Second.")["text"] == "Your key is [redacted]."
    assert first.run("First.")["text"] == "Hello."
    assert (get_keys(other_server), get_keys(model_server)) == ([OTHER_KEY], [KEY])
    for panel in (first, second):
        # Stored records are among these messages.
        posted = panel.js("return posted.join() + JSON.stringify([localStorage, sessionStorage])")
        assert "[redacted]" in posted
        for secret in (KEY[:9], OTHER_KEY, model_server.origin, other_server.origin):
            assert secret not in posted


def test_each_tab_keeps_its_model_in_the_queue_and_after_a_takeover(
    scripted_server, open_panel, model_server, other_server
):
    first, second = open_panel(scripted_server.url), open_panel(scripted_server.url)
    submit_settings(second, model="two", url=model_server.base_url, key=KEY)
    assert first.run("say Scripted.")["text"] == "Scripted."
    first.say("hang")
    expect(second.button("Queue")).to_be_visible()
    second.js("window.queued = session.send('Queued.'); await session.saved();")
    submit_settings(first, model="one", url=other_server.base_url, key=OTHER_KEY)
    first.js("session.current.interrupt()")
    assert second.js("return queued.result")["text"] == "Hello."
    first.run("First.")
    first.page.close()
    second.js("await session.history()")
    second.run("After the takeover.")
    assert (get_models(model_server), get_keys(model_server)) == (["two"] * 2, [KEY] * 2)
    assert (get_models(other_server), get_keys(other_server)) == (["one"], [OTHER_KEY])


def test_a_held_message_uses_the_settings_of_the_tab_that_sends_it(
    scripted_server, open_panel, model_server
):
    first = open_panel(scripted_server.url)
    first.js("session.send('hang'); session.send('say Held.'); await session.saved();")
    first.open(scripted_server.url)
    second = open_panel(scripted_server.url)
    submit_settings(second, model="two", url=model_server.base_url, key=KEY)
    second.button("Send now").click()
    expect(second.log.locator("locum-markdown")).to_have_text("Hello.")
    assert get_keys(model_server) == [KEY]


def test_a_run_never_moves_to_another_endpoint_when_its_tab_closes(
    static_server, open_panel, model_server, other_server
):
    first, second = open_panel(static_server.url), open_panel(static_server.url)
    submit_settings(first, url=other_server.base_url, key=OTHER_KEY)
    submit_settings(second, url=model_server.base_url, key=KEY)
    model_server.answer = lambda body: [chunk({"content": "So far"}), ModelServer.HOLD]
    second.say("Stopped.")
    expect(first.log).to_contain_text("So far")
    first.button("Stop").click()
    assert model_server.hung_up.wait(PATIENCE)

    second.say("Closed.")
    expect(first.log.get_by_text("So far")).to_have_count(2)
    second.page.close()
    expect(first.log).to_contain_text("The tab that started this run has closed")
    assert other_server.requests == []


def test_a_run_through_the_proxy_outlives_its_tab(locum, open_panel, model_server, other_server):
    dev = locum.dev(two_reads.APP, model_server.env)
    first, second = open_panel(dev.url), open_panel(dev.url)
    first.js("agent.runtime.setUpstream('openai', { baseUrl: argument })", other_server.base_url)
    tab_closed = threading.Event()

    def stream_answer(body):
        yield chunk({"content": "Before. "})
        tab_closed.wait(PATIENCE)
        yield from text_response("After.")

    model_server.answer = stream_answer
    second.say("Hi.")
    expect(first.log).to_contain_text("Before.", **STARTING)
    second.page.close()
    tab_closed.set()
    expect(first.log).to_contain_text("Before. After.")
    assert other_server.requests == []
