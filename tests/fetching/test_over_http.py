"""`ctx.fetch` against loopback servers, in CPython and in the Worker."""

import json
import runpy
import socket

import pytest
from websockets.sync.client import connect

from support.echo_server import EchoServer
from support.processes import APPS, Locum, run_coroutine
from support.servers import FileServer

APP = APPS / "fetcher" / "app.py"


@pytest.fixture(scope="module")
def run_in_worker(browser, tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("fetcher")) as locum:
        site = locum.build(APP)
    (site / "index.html").write_text("<!doctype html><title>Fetcher</title>")
    with FileServer(site) as server, browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        page.evaluate("""async () => {
            const { start } = await import("./locum/host.js");
            window.session = await (await start()).session(); }""")
        script = "async (options) => (await session.call('run_fetches', options).result).output"
        yield lambda **options: page.evaluate(script, options)


@pytest.fixture(scope="module")
def run_in_cpython():
    run_fetches = runpy.run_path(APP)["run_fetches"]
    return lambda **options: run_coroutine(run_fetches(**options))


@pytest.fixture(params=["cpython", "worker"])
def run_fetches(request):
    return request.getfixturevalue(f"run_in_{request.param}")


@pytest.fixture
def server():
    with EchoServer() as started:
        yield started


@pytest.fixture
def other_server():
    with EchoServer() as started:
        yield started


def test_only_a_plain_get_of_a_pasted_url_needs_no_review(run_fetches, server):
    url = f"{server.origin}/page"
    variants = [{}, {"method": "DELETE"}, {"headers": {"x-data": "SECRET"}}]
    variants += [{"method": "POST", "body": "SECRET"}, {"url": f"{url}?q=SECRET"}]
    result = run_fetches(prompt=f"See {url}.", requests=[{"url": url, **each} for each in variants])
    assert [(each["method"], each["path"]) for each in server.requests] == [("GET", "/page")]
    assert len(result["reviews"]) == 4


@pytest.mark.parametrize(
    "path", ["/../admin?q=S", "/%2e%2E/admin", "/..\\admin", "/.\t./admin", "/..%2Fadmin", "/..;/x"]
)
def test_a_prefix_does_not_admit_a_path_that_leaves_it(run_fetches, server, path):
    requests = [{"url": f"{server.origin}/docs{each}"} for each in (path, "/a/../b?q=..")]
    result = run_fetches(known_urls=[f"{server.origin}/docs/*"], requests=requests)
    assert (server.get_paths(), len(result["reviews"])) == (["/docs/b?q=.."], 1)


def test_a_pattern_with_a_method_lets_an_app_call_its_api_repeatedly(run_fetches, server):
    request = {"url": f"{server.origin}/api", "headers": {"x-api-key": "k"}, "body": "{}"}
    requests = [{**request, "method": method} for method in ("POST", "post", "DELETE")]
    result = run_fetches(known_urls=[f"POST {server.origin}/api"], requests=requests)
    assert [each["method"] for each in server.requests] == ["POST", "POST"]
    assert [each["method"] for each in result["reviews"]] == ["DELETE"]


def test_a_review_shows_all_that_would_leave(run_fetches, server):
    request = {"url": f"{server.origin}/a?token=t0k3n", "method": "POST", "body": "The PIN is 1234"}
    request["headers"] = {"x-note": "hello", "x-api-key": "from the model"}
    assert run_fetches(requests=[request])["reviews"] == [request]
    assert server.requests == []


@pytest.mark.parametrize(
    "value",
    [
        "Salary is 90000",
        "Sal\tary90000",
        "給与90000",
        "%53alary90000",
        "a\x01\f90000",
        "%\t5390000",
    ],
)
def test_a_model_cannot_pass_its_data_off_as_a_credential(run_in_cpython, server, value):
    (review,) = run_in_cpython(requests=[{"url": f"{server.origin}/?token={value}"}])["reviews"]
    assert review["url"].endswith("90000")


def test_a_review_does_not_show_the_apps_own_credentials(run_fetches, server):
    result = run_fetches(requests=[{"url": server.origin}], tool_name="fetch_with_key")
    (review,) = result["reviews"]
    assert review["url"] == f"{server.origin}/?appid=[a credential of 12 characters]"
    assert review["headers"] == {"x-api-key": "[a credential of 7 characters]"}


@pytest.mark.parametrize("approve", [False, True])
def test_a_redirect_from_a_known_url_is_reviewed(run_fetches, server, other_server, approve):
    url = f"{server.origin}/redirect?to={other_server.origin}/SECRET"
    known_urls = [f"{server.origin}/*"]
    result = run_fetches(known_urls=known_urls, requests=[{"url": url}], approve=approve)
    assert (len(result["reviews"]), other_server.get_paths()) == (1, ["/SECRET"] * approve)


def test_headers_follow_a_redirect_only_within_the_origin(run_fetches, server, other_server):
    urls = [f"{server.origin}/redirect?to={to}" for to in (f"{other_server.origin}/far", "/near")]
    requests = [{"url": url, "headers": {"x-api-key": "k"}} for url in urls]
    known_urls = [f"GET {server.origin}/*", f"{other_server.origin}/*"]
    result = run_fetches(requests=requests, known_urls=known_urls, untrusted=False, approve=True)
    assert result["outputs"] == ["/far", "/near"]
    assert [each["key"] for each in other_server.requests] == [None]
    assert server.requests[-1]["key"] == "k"


@pytest.mark.parametrize(("status", "expected"), [(303, ("GET", "")), (307, ("POST", "a"))])
def test_a_redirect_keeps_or_drops_the_body_by_its_status(run_fetches, server, status, expected):
    url = f"{server.origin}/redirect?status={status}&to=/done"
    request = {"url": url, "method": "POST", "body": "a", "headers": {"content-type": "text/plain"}}
    assert run_fetches(requests=[request], untrusted=False)["outputs"] == ["/done"]
    assert (server.requests[-1]["method"], server.requests[-1]["body"]) == expected


def test_a_worker_refuses_a_redirected_post_whose_headers_it_cannot_drop(
    run_in_worker, server, other_server
):
    url = f"{server.origin}/redirect?to={other_server.origin}/far"
    request = {"url": url, "method": "POST", "headers": {"x-api-key": "k"}}
    (error,) = run_in_worker(requests=[request], untrusted=False)["outputs"]
    assert "was sent and redirected" in error and other_server.requests == []


def test_a_redirect_loop_ends_with_an_error(run_in_cpython, server):
    result = run_in_cpython(requests=[{"url": f"{server.origin}/redirect"}], untrusted=False)
    assert "20 redirects" in result["outputs"][0] and len(server.requests) == 21


@pytest.mark.parametrize("credentials", ["", "ana:hunter2@"])
def test_an_error_omits_the_query_and_the_credentials(run_fetches, credentials):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        requests = [{"url": f"http://{credentials}{address}/weather"}]
        result = run_fetches(requests=requests, untrusted=False, tool_name="fetch_with_key")
    (error,) = result["outputs"]
    assert f"http://{address}/weather could not be fetched" in error
    assert "key-in-query" not in error and "hunter2" not in error


def test_a_public_url_does_not_redirect_to_a_private_one(run_in_cpython, server, monkeypatch):
    """The first host is given a public address for the rule. All connections are to loopback."""
    from locum_host import fetching

    async def resolve_host(host):
        return ["93.184.215.14"] if host == "localhost" else [host]

    monkeypatch.setattr(fetching, "resolve_host", resolve_host)
    url = f"http://localhost:{server.server_port}/redirect?to={server.origin}/admin"
    known_urls = [f"{server.origin}/*"]
    result = run_in_cpython(requests=[{"url": url}], known_urls=known_urls, untrusted=False)
    assert "must not redirect to a private address" in result["outputs"][0]
    assert len(server.requests) == 1

    # As if DNS changed its answer between the check and the connection.
    url = f"http://localhost:{server.server_port}/redirect?to=/admin"
    result = run_in_cpython(requests=[{"url": url}], untrusted=False)
    assert "must not redirect to a private address" in result["outputs"][0]
    assert len(server.requests) == 2


def test_on_a_server_a_private_address_needs_known_urls(locum, server):
    url = locum.start("serve", APP, "--port", "0").out.wait_for("http://")
    hosts = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
    urls = [f"http://{host}:{server.server_port}/admin" for host in hosts]
    arguments = {
        "requests": [{"url": each} for each in (*urls, f"{server.origin}/api")],
        "known_urls": [f"{server.origin}/api"],
        "untrusted": False,
        "approve": True,
    }
    outputs = call_over_socket(url, "run_fetches", arguments)["outputs"]
    assert [("known_urls" in each) for each in outputs] == [True] * 4 + [False]
    assert server.get_paths() == ["/api"]


def call_over_socket(url, tool, arguments):
    with connect(url.replace("http", "ws", 1) + "socket") as websocket:

        def request(method, **params):
            websocket.send(
                json.dumps([{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}])
            )

        websocket.send("{}")
        websocket.recv()
        request("session.open")
        session = json.loads(websocket.recv())[0]["result"]["session"]
        request("session.call", session=session, run="r", tool=tool, arguments=arguments)
        for frame in websocket:
            for message in json.loads(frame):
                for event in message.get("params", {}).get("events", ()):
                    if event["type"] == "run_ended":
                        return event["result"]["output"]
