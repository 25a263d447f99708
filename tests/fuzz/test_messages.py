"""Damaged requests and replies from one client, while another client works."""

import json

import pytest

from disk import Disk
from locum import Agent, Context, JobContext, ScriptedModel, call, job, tool
from locum.wire import schema
from locum.wire.rpc import INTERNAL
from locum.wire.server import Runtime
from support.mutation import case, damaged_bytes, mutated, seeds, strict_json, written
from support.processes import run_coroutine
from support.raw_client import MANIFEST, PANEL, REPLIES, TOOL, RawClient
from support.soundness import require_storable

PLAN = [{"tool": "page", "arguments": {"n": 1}}, {"tool": "note_set"}]
AG_UI = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Go."}]}
TERMS = {
    "label": "L",
    "autonomy": "auto",
    "initiative": "user",
    "offer": False,
    "allow": ["page", "note_read", "note_set"],
    "scope": [{"component": "note", "part": "body", "range": [0, 9]}],
    "budget": {"steps": 5, "calls": 9, "tokens": 999, "cost": 1.5, "seconds": 60},
}


@job(input=int)
async def wait(ctx: JobContext, n: int = 0):
    return await ctx.receive()


@tool(effect="read")
async def ask(ctx: Context):
    return await ctx.ask(list, "Which?")


def respond(request):
    if request.messages[-1].role == "tool" or "page" not in request.tools:
        return "Fine."
    return [call("page"), call("note_read"), call("note_set", n=1)]


def conversation(client):
    """Each step is a method and its params. A later one uses the ids that earlier ones gave."""
    yield "client.hello", {}
    yield "session.open", {"id": "s"}
    yield "session.open", {"id": "s", "after": {"seq": 0, "at": 0}}
    yield "review.attend", {"on": True}
    yield "tool.add", {"key": 1, "tool": TOOL}
    yield "component.mount", {"key": 2, "manifest": MANIFEST}
    yield "component.mount", {"key": 3, "manifest": PANEL}
    yield "session.permit", {"change": "autonomy", "subject": "auto"}
    yield "session.trust", {"source": "tool:page", "digest": "0f", "permanent": False}
    yield "session.permissions", {}
    yield "session.notify", {"text": "Note."}
    yield "session.send", {"run": "a", "text": "Go.", "terms": TERMS}
    yield "run.steer", {"run": "a", "text": "Faster."}
    yield "review.answer", {"review": client.review, "answer": {"approve": True}}
    yield "run.end", {"run": "a", "how": "interrupt"}
    yield "session.undo", {"run": "a"}
    yield "session.perform", {"run": "b", "terms": {"plan": PLAN}}
    yield "review.answer", {"review": client.review, "answer": {"approve": ["1"]}}
    yield "session.call", {"run": "c", "tool": "ask", "arguments": {}}
    yield "review.answer", {"review": client.review, "answer": {"value": [1]}}
    yield "guest.view", {}
    yield "guest.call", {"run": "g", "tool": "note_read", "arguments": {}, "terms": {"label": "L"}}
    yield "extension.call", {"name": "ag-ui", "text": json.dumps(AG_UI), "stream": 1}
    yield "job.start", {"name": "wait", "arguments": {"n": 1}}
    started = {"job": client.result.get("id") if isinstance(client.result, dict) else ""}
    yield "job.wait", {**started, "timeout": 60}
    yield "rpc.abort", {"id": client.sent}
    yield "job.read", {**started, "after": 0, "wait": True}
    yield "job.send", {**started, "input": 1}
    yield "job.cancel", started
    yield "job.list", {}
    yield "file.put", {"name": "é.txt", "media_type": "text/plain"}
    file = client.result if isinstance(client.result, dict) else {}
    yield "session.send", {"run": "d", "text": "Read.", "files": [file]}
    yield "run.cancel_call", {"run": "d", "call": "c00000000"}
    yield "run.end", {"run": "d", "how": "pause"}
    yield "session.resume", {"run": "e", "continues": "d"}
    yield "run.withdraw", {"run": "e"}
    yield "session.release", {"run": "e"}
    yield "file.get", {"file": file.get("file")}
    yield "file.remove", {"file": file.get("file")}
    yield "panel.set", {"panel": "dial", "values": {"n": 1}}
    yield "panel.follow", {"panel": "dial", "after": {"instance": "i", "revision": 0}}
    for method in ("history", "recording", "usage", "saved", "export"):
        yield f"session.{method}", {}
    yield "sessions.import", {"id": "copy"}
    yield "session.fork", {"id": "fork"}
    yield "sessions.list", {}
    yield "sessions.export", {"id": "copy"}
    yield "sessions.delete", {"id": "copy"}
    yield "agent.switch", {"on": True}
    yield "client.set_upstreams", {"names": ["openai"]}
    yield "session.set_model", {"model": "scripted"}
    yield "component.unmount", {"key": 2, "runs_in_history": ["a"]}
    yield "tool.remove", {"key": 1}
    yield "session.close", {}
    yield "session.detach", {}
    yield "client.leave", {}


async def play(damage, *, owed=()):
    """`owed` has the ids of requests that arrived with their envelope intact."""
    agent = Agent(ScriptedModel(respond), tools=[wait, ask], store=Disk())
    runtime = Runtime(agent, "user")
    rude, polite = RawClient(runtime, damage), RawClient(runtime)
    await polite.ask("session.open", {"id": "other"})
    for method, params in conversation(rude):
        await rude.ask(method, params)
        if method == "session.close":
            assert set(owed) <= rude.replies.keys() | rude.far_end.answering.keys()
    assert all(reply.get("error", {}).get("code") != INTERNAL for reply in rude.replies.values())
    assert all(
        each["result"]["reason"] != "internal-error"
        for each in rude.events
        if each["type"] == "run_ended"
    )

    await polite.ask("agent.switch", {"on": True})
    await polite.ask("session.send", {"session": "other", "run": "r", "text": "Go."})
    assert polite.events[-1]["result"]["text"] == "Fine."
    rude.far_end.close("The test has ended.")
    for session in list(runtime.sessions.values()):
        await session.close()
    for info in await agent.sessions.list(user="user"):
        async with await agent.sessions.open(info.id, user="user") as reopened:
            require_storable(reopened)
    return rude


def test_the_conversation_is_valid_and_has_every_method():
    client = run_coroutine(play(json.dumps))
    methods = [method for method, _ in conversation(client)]
    assert set(methods) >= {name for name in schema.RUNTIME_METHODS if "chunk" not in name}
    assert client.asked == REPLIES.keys()
    failed = {methods[number - 1] for number, reply in client.replies.items() if "error" in reply}
    # The panel is the page's own, and the wait is aborted.
    assert failed == {"panel.set", "panel.follow", "job.wait"}


async def check_messages(random, share):
    owed = set()

    def damage(message):
        part = "params" if "method" in message else "result"
        roll = random.random() / share[part]
        if roll < 0.1:
            return damaged_bytes(random, json.dumps(message).encode()).decode(errors="replace")
        if roll < 0.25:
            return written(mutated(random, message))
        if message.get("method") not in (None, "rpc.abort"):
            owed.add(message["id"])
        if roll < 1:
            return written(message | {part: mutated(random, message[part], [MANIFEST, REPLIES])})
        return json.dumps(message)

    await play(damage, owed=owed)


SHARES = {"requests": {"params": 0.15, "result": 1e-9}, "replies": {"params": 1e-9, "result": 0.3}}


@pytest.mark.parametrize("damaged", SHARES)
def test_a_bad_message_fails_alone_and_what_is_stored_can_be_opened(damaged):
    for seed in seeds(40, 4_000, 237, 2_388):
        with case(seed) as random:
            run_coroutine(check_messages(random, SHARES[damaged]))


async def check_manifest(random):
    runtime = Runtime(Agent(ScriptedModel(respond), store=Disk()))
    manifest = mutated(random, random.choice((MANIFEST, PANEL)), [PANEL, TOOL])
    client = RawClient(runtime, written)
    await client.ask("session.open", {"id": "s"})
    reply = await client.ask("component.mount", {"key": 1, "manifest": manifest})
    async with runtime.sessions["s"] as session:
        if "error" in reply:
            assert reply["error"]["code"] != INTERNAL, reply
            assert not session.page.mounted and not session.tools.own
        await client.ask("session.send", {"run": "r", "text": "Go."})
        assert client.events[-1]["result"]["text"] == "Fine."
        strict_json(json.dumps([each.parameters for each in session.tools.own.values()]))
        await client.ask("component.unmount", {"key": 1, "runs_in_history": []})
        assert not session.page.mounted and not session.tools.own
    return "error" in reply


def test_a_manifest_is_mounted_whole_or_refused_whole():
    refused = []
    for seed in seeds(300, 30_000):
        with case(seed) as random:
            refused.append(run_coroutine(check_manifest(random)))
    assert len(set(refused)) == min(2, len(refused))
