"""The app whose stored data is in this directory. Its model is scripted by each message."""

import asyncio
import json

from locum import Agent, JobContext, ScriptedModel, call, job, tool

cards = []


@tool(effect="read", origin="third-party")
def read_web(text: str) -> str:
    return text


@tool(undo=lambda title: cards.remove(title))
def add_card(title: str) -> None:
    cards.append(title)


@tool
async def wait_forever() -> None:
    await asyncio.Event().wait()


@job(effect="read")
async def count(ctx: JobContext, finish: bool = True) -> int:
    ctx.output("Counted one.")
    if not finish:
        await asyncio.Event().wait()
    return 1


def reply(request):
    """A message that is a JSON pair of a tool and its arguments makes that call."""
    last = next(each for each in reversed(request.messages) if each.role != "notice")
    if last.role == "user" and last.text.startswith("["):
        name, arguments = json.loads(last.text)
        return call(name, **arguments)
    return "Noted."


helper = Agent(ScriptedModel(reply), tools=[wait_forever]).as_tool("helper", "Helps.")
agent = Agent(ScriptedModel(reply), tools=[read_web, add_card, wait_forever, count, helper])
