"""Whose URLs count as the user's. Every request here is rejected, so none is sent."""

import pytest

from desk import Office
from disk import Disk
from kit import Gate, attended, pending, settle, started
from locum import Agent, Context, JobContext, ScriptedModel, call, job, tool

URL = "http://127.0.0.1:9/page"


@tool(effect="read")
async def get(ctx: Context, url: str):
    return (await ctx.fetch(url)).text


def get_reviewed_url(session):
    return pending(session).items[0].arguments["url"]


async def import_conversation(*script):
    exporter = Agent(ScriptedModel(["Noted."])).session()
    await exporter.send(f"My page is {URL}")
    sessions = Agent(ScriptedModel(script), tools=[get], store=Disk()).sessions
    return attended(await sessions.open(await sessions.import_(exporter.export())))


async def test_a_url_in_an_imported_conversation_is_not_the_users():
    session = await import_conversation(call(get, url=URL))
    await started(session)
    assert get_reviewed_url(session) == URL


async def test_an_imported_url_is_not_the_users_in_a_fork_or_before_the_first_message():
    fork = attended((await import_conversation()).fork())
    fork.call(get, {"url": URL})
    await settle()
    assert get_reviewed_url(fork) == URL


@pytest.mark.parametrize("is_stopped", [False, True])
async def test_a_url_in_an_imported_message_that_was_still_queued_is_not_the_users(is_stopped):
    exporter = Agent(ScriptedModel([Gate()])).session()
    await started(exporter)
    queued = exporter.send(f"My page is {URL}")
    if is_stopped:
        queued.interrupt()
    sessions = Agent(ScriptedModel([call(get, url=URL)]), tools=[get], store=Disk()).sessions
    session = attended(await sessions.open(await sessions.import_(exporter.export())))
    session.resume(queued.id)
    await settle()
    assert get_reviewed_url(session) == URL


async def test_a_url_in_a_message_that_a_tool_sent_is_not_the_users():
    @tool(effect="read")
    async def follow_up(ctx: Context, text: str):
        ctx.session.send(text)

    script = [call("web"), call(follow_up, text=URL), "Queued.", call(get, url=URL)]
    session = attended(Office().session(*script, tools=[get, follow_up]))
    await started(session)
    assert get_reviewed_url(session) == URL


async def test_a_known_url_without_a_method_exempts_only_a_plain_get():
    @tool(effect="read")
    async def get_with_header(ctx: Context):
        await ctx.fetch(URL, headers={"x-data": "secret"})

    script = [call("web"), call(get_with_header)]
    session = attended(Office().session(*script, tools=[get_with_header], known_urls=[URL]))
    await started(session)
    assert pending(session).items[0].arguments["headers"] == {"x-data": "secret"}


@pytest.mark.parametrize("value", ["ApiKey s3cr3t", "sid=s3cr3t; lang=en", "s3cr3t!$*"])
async def test_a_review_masks_the_apps_credential_in_any_form(value):
    @tool(effect="read")
    async def get_with_credential(ctx: Context):
        await ctx.fetch(URL, headers={"authorization": value})

    script = [call("web"), call(get_with_credential)]
    session = attended(Office().session(*script, tools=[get_with_credential]))
    await started(session)
    expected = {"authorization": f"[a credential of {len(value)} characters]"}
    assert pending(session).items[0].arguments["headers"] == expected


async def test_a_jobs_post_to_a_pasted_url_is_reviewed():
    @job(effect="read")
    async def upload(ctx: JobContext):
        await ctx.fetch(URL, method="POST", body=b"\xff")

    session = attended(Office().session(call("web"), call(upload), "Started.", tools=[upload]))
    await started(session, f"See {URL}")
    assert pending(session).items[0].arguments["body"] == {"base64": "/w=="}
