"""Each route of each server that Locum starts, against each kind of request that must fail.

The servers are the real commands, on loopback. The upstream is scripted.
"""

import json
import re
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from chat_events import DONE, text_response
from support.processes import PATIENCE, Locum
from support.servers import KEY, ModelServer, echo_of_key

SOURCES = Path(__file__).parents[2] / "host/locum_host"
ROUTES_IN = {"dev": "dev/server.py", "demo": "demos.py", "serve": "serving/server.py"}
TOKEN, PRIVATE, FOREIGN = "token-7c1e0b52a9d4", "private-3f9a", "elsewhere.invalid"
APP = 'from locum import Agent\nagent = Agent("chat:m", retries=0)'
PAGE = '<script src="main.js"></script><a href=".env"></a><a href="../outside.txt"></a>'

CHAT = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Go."}]}
POLL = {"type": "poll", "epoch": "", "cursors": {}, "wait": False}
AG_UI = {"threadId": "RUN", "runId": "r", "messages": [{"id": "m", **CHAT["messages"][0]}]}
SEND = [
    {"id": 1, "method": "session.open", "params": {"id": "RUN"}},
    {"id": 2, "method": "session.send", "params": {"session": "RUN", "run": "r", "text": "Go."}},
]


@dataclass
class Route:
    server: str
    declared: str
    """As the server's source spells it."""
    path: str = ""
    body: object = None
    is_socket: bool = False
    needs_token: bool = True
    last: str = ""
    """What ends an answer on a socket."""
    relays: bool = False

    def __post_init__(self):
        self.path = self.path or self.declared

    def __str__(self):
        return f"{self.server} {self.path}"


def deployed(server, *given, **options):
    """With a token, and with no authentication, when it serves only its own machine."""
    return [
        Route(server, *given, **options),
        Route(f"open {server}", *given, **options, needs_token=False),
    ]


ROUTES = [
    Route("dev", "/{name:path}", "/", needs_token=False),
    Route("dev", "/{name:path}", "/main.js", needs_token=False),
    Route("dev", "/{name:path}", "/locum/host.js", needs_token=False),
    Route("dev", "/locum/app.bundle"),
    Route("dev", "/locum/jobs", body=POLL),
    Route("dev", "/locum/proxy", "/locum/proxy/openai/chat/completions", CHAT, relays=True),
    Route("dev", "/locum/dev", is_socket=True),
    Route("dev", "/locum/mcp", is_socket=True),
    Route("demo", "/", needs_token=False),
    Route("demo", "/locum", "/locum/host.js", needs_token=False),
    Route("demo", "/{app.parent.name}", "/planner/index.html", needs_token=False),
    *deployed("serve", "/socket", body=SEND, is_socket=True, last="run_ended", relays=True),
    *deployed("serve", "/ag-ui", body=AG_UI, relays=True),
    *deployed("serve", "/jobs", body=POLL),
    *deployed("proxy", "", "/openai/chat/completions", CHAT, relays=True),
]


def each(routes):
    return pytest.mark.parametrize("route", list(routes), ids=str)


@dataclass
class Answer:
    status: int
    text: str
    """With the headers."""


class Servers:
    def __init__(self, locum, upstream):
        self.folder, self.upstream, self._asked = locum.folder, upstream, 0
        for name in (".env", "outside.txt", "app/.env", "app/.git/config", "app/notes.txt"):
            locum.write(name, PRIVATE)
        locum.write("app/index.html", PAGE)
        locum.write("app/main.js", "")
        app = locum.write("app/app.py", APP)
        commands = {"dev": ["dev", app], "demo": ["demo"]}
        for name, command in {"serve": ["serve", app], "proxy": ["proxy", "--model", "m"]}.items():
            commands |= {name: command, f"open {name}": command}
        self.children = {}
        for name, command in commands.items():
            env = upstream.env | {
                "LOCUM_PROXY_TOKEN": "" if name.startswith("open") else TOKEN,
                "LOCUM_DATA_DIR": str(self.folder / "stored" / name),
            }
            self.children[name] = locum.start(*command, "--port", "0", env=env)
        for child in self.children.values():
            found = re.match(r"http://(.+?)/(?:#locum-token=(.+))?", child.out.wait_for("http://"))
            child.host, child.token = found[1], found[2] or TOKEN

    def ask(self, route, *, token=None, path=None, method=None, **changed):
        """As the server's own page would, but for what is given. Only headers name other hosts."""
        child = self.children[route.server]
        token = child.token if token is None else token
        headers = {"host": child.host, "origin": f"http://{child.host}"} | changed
        self._asked += 1
        body = route.body and json.dumps(route.body).replace("RUN", f"r{self._asked}")
        headers["x-locum-visitor"] = "0" * 64
        if route.is_socket:
            return self._on_socket(child.host, route, path or route.path, token, headers, body)
        if token:
            headers |= {"authorization": f"Bearer {token}", "x-locum-token": token}
        headers["content-type"] = "application/json"
        with closing(HTTPConnection(child.host, timeout=PATIENCE)) as connection:
            verb = method or ("POST" if body else "GET")
            connection.request(verb, path or route.path, body, headers)
            response = connection.getresponse()
            content = response.read().decode(errors="replace")
            return Answer(response.status, f"{response.headers}{content}")

    def _on_socket(self, address, route, path, token, headers, body):
        connection = HTTPConnection(address, timeout=PATIENCE)
        connection.connect()
        is_dev, heard = route.server == "dev", ""
        try:
            with connect(
                f"ws://{headers['host']}{path}",
                sock=connection.sock,
                origin=headers["origin"],
                subprotocols=["locum", *filter(None, [token])] if is_dev else None,
            ) as socket:
                if not is_dev:
                    socket.send(json.dumps({"authorization": f"Bearer {token}"} if token else {}))
                    socket.recv(PATIENCE)
                for message in json.loads(body or "[]"):
                    socket.send(json.dumps(message))
                    awaited = route.last if message["id"] == len(route.body) else '"result"'
                    while awaited not in heard:
                        piece = socket.recv(PATIENCE)
                        heard += piece if isinstance(piece, str) else piece.decode("latin-1")
                return Answer(200, heard)
        except InvalidStatus as refusal:
            return Answer(refusal.response.status_code, str(refusal.response))
        except ConnectionClosed as closed:
            return Answer(closed.rcvd.code, closed.rcvd.reason)
        finally:
            connection.close()

    def require_refused(self, route, statuses, **request):
        before = len(self.upstream.headers)
        answer = self.ask(route, **request)
        assert answer.status in statuses, (request, answer)
        assert len(self.upstream.headers) == before
        assert "access-control-allow" not in answer.text.lower()
        self.require_no_secret(answer.text)

    def require_no_secret(self, text):
        for secret in (PRIVATE, KEY[:16], TOKEN, self.children["dev"].token):
            assert secret not in text


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with ModelServer() as upstream, Locum(tmp_path_factory.mktemp("guards")) as locum:
        started = Servers(locum, upstream)
        yield started
    for child in started.children.values():
        started.require_no_secret(child.err.whole())
        assert "Traceback" not in child.err.whole()
    for path in filter(Path.is_file, (started.folder / "stored").rglob("*")):
        started.require_no_secret(path.read_text("latin-1"))


@pytest.mark.parametrize("server", ROUTES_IN)
def test_the_table_has_every_route(server):
    source = (SOURCES / ROUTES_IN[server]).read_text("utf-8")
    declared = re.findall(r'(?:Route|Mount)\(\s*f?"([^"]+)"', source)
    assert set(declared) == {route.declared for route in ROUTES if route.server == server}


@each(ROUTES)
def test_its_own_page_gets_in(servers, route):
    servers.upstream.answer = lambda body: text_response("Hello.")
    before = len(servers.upstream.headers)
    answer = servers.ask(route)
    assert answer.status == 200
    assert len(servers.upstream.headers) - before == route.relays
    servers.require_no_secret(answer.text)


@each(ROUTES)
def test_a_foreign_origin_is_refused_even_with_the_token(servers, route):
    host = servers.children[route.server].host
    for origin in (f"http://{FOREIGN}", "null", "http://127.0.0.1:1", f"http://{host}.{FOREIGN}"):
        for method in (None, "OPTIONS"):
            servers.require_refused(route, {403, 1008}, origin=origin, method=method)


@each(ROUTES)
def test_a_foreign_name_for_this_machine_is_refused(servers, route):
    """A deployed server has a name that Locum does not know. There the token keeps others out."""
    is_deployed = route.server in ("serve", "proxy")
    port = servers.children[route.server].host.rpartition(":")[2]
    for name in (FOREIGN, f"localhost.{FOREIGN}", f"127.0.0.1.{FOREIGN}"):
        servers.require_refused(
            route,
            {401 if is_deployed else 403, 1008},
            host=f"{name}:{port}",
            origin=f"http://{name}:{port}",
            token="" if is_deployed else None,
        )


@each(route for route in ROUTES if route.needs_token)
def test_a_missing_or_wrong_token_is_refused(servers, route):
    right = servers.children[route.server].token
    refused = {403, 1008} if route.is_socket else {401}
    for token in ("", "wrong", right[:-1], f"{right}x"):
        servers.require_refused(route, refused, token=token)
    servers.require_refused(route, refused, token="", path=f"{route.path}?token={right}")
    path, last = route.path, len(route.path) - 1
    for spelling in (f"/{path}", f"/.{path}", f"/x/..{path}", path.upper(), f"{path}/"):
        servers.require_refused(route, refused | {307, 404, 405}, token="", path=spelling)
    servers.require_refused(route, refused, token="", path=f"{path[:last]}%{ord(path[last]):x}")


@each(route for route in ROUTES if not route.is_socket)
def test_no_path_leads_to_a_private_file(servers, route):
    folder, outside = route.path.rpartition("/")[0], quote(str(servers.folder / "outside.txt"))
    names = [".env", "%2eenv", ".env%00.js", ".git/config", "app.py", "notes.txt", "app/.env"]
    for up in ("../", "%2e%2e/", "..%2f", "..%5c", "%252e%252e/", "....//"):
        names += [f"{up}.env", f"{up}outside.txt", f"{up * 20}{outside[1:]}"]
    for name in [*names, outside, "x" * 5_000]:
        for base in {folder, route.path.rstrip("/")}:
            servers.require_refused(route, {404, 405}, path=f"{base}/{name}")


ECHOES = {
    "in a stream": echo_of_key(),
    "in an error": (401, json.dumps({"error": {"message": f"Bad key {KEY}."}})),
    "escaped": (400, json.dumps([KEY, quote(KEY, "")]).replace("/", "\\/")),
    "in headers": (429, f"No, {KEY}.", {"Retry-After": KEY, "X-Request-Id": KEY}),
    "in a broken event": [f"data: {{{KEY}\n\n".encode(), DONE],
    "in no event": [f"<p>{KEY}</p>".encode()],
}


@each(route for route in ROUTES if route.relays)
def test_a_key_that_the_upstream_repeats_is_masked(servers, route):
    for how, echo in ECHOES.items():
        servers.upstream.answer = lambda body, echo=echo: echo
        answer = servers.ask(route)
        assert servers.upstream.headers[-1]["Authorization"] == f"Bearer {KEY}"
        servers.require_no_secret(answer.text)
        assert "[redacted]" in answer.text, (how, answer)


@each(route for route in ROUTES if route.relays)
def test_the_key_follows_no_redirect(servers, route):
    with ModelServer() as other:
        servers.upstream.answer = lambda body: (307, "", {"Location": f"{other.origin}/?{KEY}"})
        answer = servers.ask(route)
    servers.require_no_secret(answer.text)
    assert "redirected" in answer.text and not other.headers
