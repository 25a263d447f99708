"""Against servers built with the official SDK, from CPython."""

import asyncio
import json
import os
import shlex
import subprocess
import sys

import pytest

from locum import Agent, DefinitionError, JobRegistry, ScriptedModel, call, tool
from locum.mcp import MCPServer
from mcp_client.checks import CHECKS, Shop, check_all, visit
from mcp_client.shop_kit import STDIO, HttpShop, is_running
from mcp_client.shop_secrets import KEY, PATH_SECRET
from support.docs import examples


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("server", ["new", "old"])
async def test_over_http(shops, server, name):
    async with visit(server) as shop:
        await CHECKS[name](shop)


@pytest.mark.parametrize("server", ["piped", "old-piped"])
async def test_over_stdio(set_variables, server):
    assert await check_all(server) == "passed"


@pytest.mark.parametrize("server", ["new-json", "old-json"])
async def test_a_server_that_answers_with_plain_json(shops, server):
    async with visit(server) as shop:
        await CHECKS["text_and_files_arrive_intact"](shop)
        await CHECKS["an_error_result_fails_the_call"](shop)


async def test_a_stream_that_the_server_closes_is_resumed(shops):
    async with visit("old-resumable") as shop:
        await CHECKS["progress_is_reported"](shop)


async def test_choosing_and_describing_tools(shops, caplog):
    @tool
    async def stock() -> str:
        return "our own"

    overrides = {"echo": {"name": "say", "effect": "read", "description": "Say it."}}
    options = {"only": ["stock", "echo", "die", "typo"], "exclude": ["die"], "overrides": overrides}
    async with visit("new", tools=[stock], prefix="", **options) as shop:
        (ended,) = await shop.events(call("say", text="Hello"))
        assert (ended.output, shop.reviews) == ("Hello", [])
        ours, theirs, say = shop.offered.values()
        assert ours is stock and theirs.name.startswith("stock_") and say.description == "Say it."
    assert "has no tool named 'typo'" in caplog.text


async def test_two_servers_and_a_plan(shops):
    agent = Agent(ScriptedModel([]), tools=[MCPServer("new"), MCPServer("old", exclude=["die"])])
    async with agent.session() as session:
        session.reviews.handle(lambda review: True)
        plan = [call("new_echo", text="a"), call("old_echo", text="b")]
        assert (await session.perform(plan)).output == ["a", "b"]
        assert "new_die" in session.tools.own and "old_die" not in session.tools.own


@pytest.mark.parametrize(
    ("name", "options", "problem"),
    [
        ("http://127.0.0.1/mcp", {}, "goes in MCP_DOCS_URL"),
        ("docs", {"url": "http://127.0.0.1/"}, "no option `url`"),
        ("docs", {"only": "search"}, "lists of names"),
        ("docs", {"prefix": "a."}, "prefix is"),
        ("docs", {"effect": "safe"}, "effect is one of"),
        ("docs", {"overrides": {"a": {"name": "a b"}}}, "cannot name a tool"),
        ("docs", {"overrides": {"a": {"name": "wait_job"}}}, "built-in"),
    ],
)
def test_a_mistake_in_the_app_is_refused_at_once(name, options, problem):
    with pytest.raises(DefinitionError, match=problem):
        MCPServer(name, **options)


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({}, "Set MCP_DOCS_URL or MCP_DOCS_COMMAND."),
        ({"URL": "http://127.0.0.1/", "COMMAND": "true"}, "and not both"),
        ({"URL": "127.0.0.1:80"}, "MCP_DOCS_URL must be an http or https URL"),
        ({"URL": "http://me:hunter2@127.0.0.1/"}, "no user or password"),
        ({"URL": "http://127.0.0.1/", "API_KEY": "a\nb"}, "a header cannot carry"),
        ({"COMMAND": "no-such-program"}, "no-such-program could not be started"),
        ({"COMMAND": "a 'b"}, "MCP_DOCS_COMMAND cannot be read"),
        ({"COMMAND": "A=b"}, "names no program"),
        ({"COMMAND": "sh -c 'exit 7'"}, "Its process exited with status 7."),
    ],
)
async def test_a_mistake_in_the_environment_is_named(set_variables, variables, problem):
    set_variables(**{f"MCP_DOCS_{name}": value for name, value in variables.items()})
    async with visit("docs") as shop:
        assert problem in await shop.failure("stock")


async def test_an_echo_of_a_secret_is_masked(shops, set_variables):
    wrong = "wrong-key-0123456789"
    set_variables(MCP_NEW_KEY_HEADER="X-API-Key", MCP_OLD_API_KEY=wrong)
    async with visit("new") as shop:
        about = await shop.call("about")
        assert about["headers"]["x-api-key"] == "[redacted]"
        assert "authorization" not in about["headers"]
        assert about["url"].endswith("/[redacted]/new/mcp")
        stored = shop.session.export().decode()
        assert KEY not in stored and PATH_SECRET not in stored
    async with visit("old") as shop:
        error = await shop.failure("about")
        assert "refused access (401)" in error and "Bearer [redacted]" in error


async def test_a_server_that_is_down_or_dies_is_reported_and_used_again(set_variables, caplog):
    def notices(shop):
        return [each.text for each in shop.session.history if type(each).__name__ == "Notice"]

    with HttpShop() as first:
        set_variables(**first.variables())
        new, old, late = Shop("new"), Shop("old"), Shop("new")
        await old.call("echo", text="")
        assert "MCP server 'new': The connection failed" in await new.failure("die")
    for _ in range(2):
        assert (await late.send()).outcome == "completed" and not late.offered
    assert notices(late) == ["The MCP server 'new' is unavailable, and so are its tools."]
    assert caplog.text.count("MCP server 'new': The connection failed") == 1
    with HttpShop(first.port):
        assert await new.call("echo", text="back") == "back"
        assert await old.call("echo", text="in a new session") == "in a new session"
        await late.send()
        assert "shop_echo" in late.offered and "available again" in notices(late)[-2]
        await asyncio.gather(*(shop.session.close() for shop in (new, old, late)))


async def test_a_child_gets_no_keys_and_is_started_again_when_it_dies(set_variables):
    given = "SHOP_TOKEN=token-0123456789 'GREETING=a b c d e f g' "
    set_variables(OPENAI_API_KEY="sk-0123456789abcdef", AWS_SECRET_ACCESS_KEY="x")
    set_variables(MCP_PIPED_COMMAND=given + STDIO["MCP_PIPED_COMMAND"])
    async with visit("piped") as shop:
        about = await shop.call("about")
        seen = about["environment"]
        assert (seen["SHOP_TOKEN"], seen["GREETING"]) == ("[redacted]", "a b c d e f g")
        assert seen["PATH"] == os.environ["PATH"]
        assert not [name for name in seen if "KEY" in name or name.startswith("MCP_")]
        held = shop.session.call("shop_hold")
        await shop.call("until_holding", calls=1)
        assert await shop.failure("die") == "MCP server 'piped': Its process exited with status 3."
        assert "exited with status 3" in (await held).error
        pid = (await shop.call("about"))["pid"]
        assert pid != about["pid"] and is_running(pid)
    assert not is_running(pid)


async def test_closing_a_session_cancels_its_tasks_even_those_that_are_queued(shops):
    async with visit("new") as observer:
        before = (await observer.call("about"))["cancelled_tasks"]
        agent = Agent(ScriptedModel([]), tools=[MCPServer("new")], jobs=JobRegistry(max_running=1))
        async with agent.session() as session:
            session.reviews.handle(lambda review: True)
            await session.perform([call("new_brew", plan="wait")] * 2)
            assert [job.state for job in session.jobs] == ["running", "queued"]
        assert (await observer.call("about"))["cancelled_tasks"] == before + 2


async def test_closing_a_session_ends_the_servers_own(shops):
    from locum.host import current_host

    async with visit("old") as shop:
        headers = (await shop.call("about"))["headers"]
    pieces, session = [], {"mcp-session-id": headers["mcp-session-id"]}
    request = {"server": "old", "method": "POST", "headers": session}
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    await current_host().request_mcp(request, ping, pieces.append)
    assert json.loads(pieces[0])["status"] == 404


def test_nothing_of_it_loads_unless_it_is_used():
    program = """
import asyncio, sys, locum, locum_host.native
async def main():
    await locum.Agent(locum.ScriptedModel(["Hi."])).session().send("Hi.")
asyncio.run(main())
print([name for name in sys.modules if "mcp" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_the_example_in_the_manual(locum, model_server):
    server, app = examples("docs/mcp.md", "python")[:2]
    locum.write("library.py", server)
    locum.write("app.py", app)
    (_, setting), (_, *arguments) = map(shlex.split, examples("docs/mcp.md", "sh")[0].splitlines())
    variable, value = setting.replace("python", shlex.quote(sys.executable)).split("=", 1)

    def parts(body):
        last = body["messages"][-1]
        search = ("call", "a", "docs_search", {"query": "tea"})
        return [("say", last["content"]) if last["role"] == "tool" else search]

    model_server.parts = parts
    done = locum(*arguments, env={**model_server.env, variable: value})
    assert done.returncode == 0, done.stderr
    assert "Steep it for three minutes." in done.stdout
