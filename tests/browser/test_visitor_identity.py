"""Without `--auth`, `locum serve` keeps visitors apart. Every page here is on another origin."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from websockets.sync.client import connect

from chat_events import text_response
from locum.apps import load_app
from support.docs import ROOT, examples
from support.processes import APPS, PATIENCE, Locum, run_coroutine
from support.servers import FileServer

TOKEN = "shared-token"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}
APP = APPS / "ledger" / "app.py"
CONNECT = """
window.url = argument;
window.headers = () => ({ Authorization: "Bearer shared-token" });
window.client = await locum.connect(url, { headers });
window.listIds = async () => (await client.sessions.list()).map(({ id }) => id);
window.createAgent = async (options) => {
    const { HttpAgent } = await import("./client.js");
    return new HttpAgent({ url: `${url}ag-ui`, headers: headers(), ...options });
};
window.sendMessage = async (agent, text) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content: script(text) });
    await agent.runAgent();
    return agent.messages.at(-1).content;
};
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("visitors")) as locum:
        directory, js = locum.build(APP), ROOT / "host" / "js"
    (directory / "index.html").write_text("<!doctype html><title>Ledger</title>")
    bundle = [js / "node_modules/.bin/esbuild", "--bundle", "--format=esm", "--log-level=error"]
    client = subprocess.check_output(bundle, input=b'export * from "@ag-ui/client"', cwd=js)
    (directory / "client.js").write_bytes(client)
    with FileServer(directory) as server:
        yield server


@pytest.fixture
def start_server(locum, site):
    def start_server(token=TOKEN, port=0):
        options = ["--port", str(port), "--origin", site.origin]
        child = locum.start("serve", APP, *options, env={"LOCUM_PROXY_TOKEN": token})
        child.url = child.out.wait_for("http://")
        child.port = int(child.url.rstrip("/").rpartition(":")[2])
        return child

    return start_server


@pytest.fixture
def open_visitor(browser, tab_type, site):
    def open_visitor(server, context=None):
        context = context or contexts.enter_context(browser.new_context())
        tab = tab_type(context.new_page(), site.url)
        tab(CONNECT, server.url)
        return tab

    with ExitStack() as contexts:
        yield open_visitor


def post_json(url, path, body, headers):
    with closing(HTTPConnection(url.split("/")[2], timeout=PATIENCE)) as connection:
        headers = {"Content-Type": "application/json", **AUTHORIZATION, **headers}
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def list_session_ids(server, headers, **options):
    with connect(server.url.replace("http", "ws") + "socket", proxy=None, **options) as socket:
        socket.send(json.dumps(headers))
        socket.recv(PATIENCE)
        socket.send(json.dumps([{"id": 1, "method": "sessions.list", "params": {}}]))
        return [info["id"] for info in json.loads(socket.recv(PATIENCE))[0]["result"]]


def store_session(user):
    async def store():
        async with await load_app(str(APP)).sessions.open("earlier", user=user) as session:
            await session.send('["Private."]')

    run_coroutine(store())


@pytest.mark.parametrize("token", [TOKEN, ""], ids=["token", "no authentication"])
def test_a_visitor_keeps_their_sessions_and_sees_no_others(start_server, open_visitor, token):
    server = start_server(token)
    first, second = open_visitor(server), open_visitor(server)
    first("""window.session = await client.session({ id: "main" });
        await session.send(script("Private.")).result;""")
    assert second("return listIds()") == []
    assert second("return (await client.session({ id: 'main' })).history()") == []
    second("await client.sessions.delete('main'); await client.disable();")

    server.kill()
    server.wait()
    server = start_server(token, server.port)
    assert (
        first("return (await session.send(script('Reconnected.')).result).text") == "Reconnected."
    )
    reloaded = open_visitor(server, first.page.context)
    history = reloaded("return (await client.session({ id: 'main' })).history()")
    assert [message["text"] for message in history[1::2]] == ["Private.", "Reconnected."]


def test_a_host_job_is_visible_only_to_the_visitor_who_started_it(start_server, open_visitor):
    server = start_server()
    first = open_visitor(server)
    job_id = first("""
        const runtime = await locum.start({ host: url, proxyHeaders: headers });
        const status = await (await (await runtime.session()).jobs.start("abroad")).wait();
        if (status.result !== "native") throw new Error(status.error);
        return status.id;""")
    poll = {"type": "poll", "epoch": "", "cursors": {job_id: 0}, "wait": False}
    assert "native" not in post_json(server.url, "/jobs", poll, {})[1]
    _, answer = post_json(server.url, "/jobs", poll, {"X-Locum-Visitor": "0" * 64})
    assert json.loads(answer)["reports"] == {job_id: None}
    reloaded = open_visitor(server, first.page.context)
    own_key = reloaded("return (await import('./locum/ag-ui.js')).getVisitorHeaders(url)")
    assert "native" in post_json(server.url, "/jobs", poll, own_key)[1]


def test_an_ag_ui_client_needs_no_key_and_no_visitor_lists_its_thread(start_server, open_visitor):
    server = start_server()
    first, second = open_visitor(server), open_visitor(server)
    thread_id = first("""const agent = await createAgent();
        await sendMessage(agent, "Private.");
        return agent.threadId;""")
    assert second("return listIds()") == list_session_ids(server, AUTHORIZATION) == []
    message = first(
        "return sendMessage(await createAgent({ threadId: argument }), 'Again.')", thread_id
    )
    assert message == "Again."


def test_a_guessable_thread_id_needs_a_key_and_belongs_to_that_visitor(start_server, open_visitor):
    server = start_server()
    first, second = open_visitor(server), open_visitor(server)
    error = first("return failure(sendMessage(await createAgent({ threadId: 'main' }), 'Hi.'))")
    assert "threadId must be a random (version 4) UUID" in error
    first("""const key = await (await import("./locum/ag-ui.js")).getVisitorHeaders(url);
        const agent = await createAgent({ threadId: "main", headers: { ...headers(), ...key } });
        await sendMessage(agent, "Private.");""")
    assert (first("return listIds()"), second("return listIds()")) == (["ag-ui:main"], [])


def test_a_key_cannot_name_a_user_or_replace_the_token(start_server):
    url = start_server().url
    poll = {"type": "poll", "epoch": "", "cursors": {}, "wait": False}
    for key in ("token", "local", "", "a" * 63):
        status, text = post_json(url, "/jobs", poll, {"X-Locum-Visitor": key})
        assert status == 400 and "64 lowercase hexadecimal digits" in text
    headers = {"X-Locum-Visitor": "a" * 64, "Authorization": "Bearer wrong"}
    assert post_json(url, "/jobs", poll, headers)[0] == 401


def test_only_the_operator_reaches_the_sessions_of_the_shared_user(
    start_server, open_visitor, locum
):
    store_session("token")
    server = start_server()
    assert open_visitor(server)("return listIds()") == []
    assert list_session_ids(server, AUTHORIZATION) == []
    shutil.copy(APP, locum.folder / "app.py")
    (example,) = examples("docs/serve.md", "python")
    subprocess.run(
        [sys.executable, locum.write("export.py", example)], cwd=locum.folder, check=True
    )
    assert b"Private." in (locum.folder / "session-0.jsonl").read_bytes()


def test_without_authentication_only_a_local_program_is_the_user_local(start_server, site):
    store_session("local")
    server = start_server(token="")
    assert list_session_ids(server, {}, origin=site.origin) == []
    assert list_session_ids(server, {}) == ["earlier"]


def test_new_keys_do_not_raise_the_proxys_limits(locum, model_server):
    options = ["--model", "m", "--port", "0", "--requests-per-minute", "1"]
    proxy = locum.start("proxy", *options, env=model_server.env | {"LOCUM_PROXY_TOKEN": TOKEN})
    url = proxy.out.wait_for("http://")
    model_server.answer = lambda body: text_response("Hello.")
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Go."}]}
    statuses = [
        post_json(url, "/openai/chat/completions", body, {"X-Locum-Visitor": digit * 64})[0]
        for digit in "12"
    ]
    assert statuses == [200, 429]
