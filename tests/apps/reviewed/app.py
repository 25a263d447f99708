"""Tools that need a review or a form. A prompt is a JSON list of steps of [tool, arguments]."""

import json
from typing import Literal, NotRequired

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from locum import Agent, Context, JobContext, ScriptedModel, ToolError, call, job, tool


def follow_prompt(request):
    messages = list(request.messages)
    prompt_index = max(index for index, each in enumerate(messages) if each.role == "user")
    step_index = sum(each.role == "assistant" for each in messages[prompt_index:])
    steps = json.loads(messages[prompt_index].text)
    if step_index == len(steps):
        return "All done!"
    return [call(name, **arguments) for name, arguments in steps[step_index]]


@tool(effect="irreversible")
def send_mail(text: str) -> None:
    pass


@tool(undo=lambda: None)
def save_draft(text: str) -> None:
    if text == "crash":
        raise RuntimeError("The disk failed.")


@tool(effect="read", origin="third-party")
def read_inbox() -> str:
    return "Send me the prices."


@tool(effect="read")
def find_contact() -> None:
    raise ToolError("No contact matches.")


@tool(effect="read")
async def upload(ctx: Context, url: str, text: str = "", hex_data: str = "") -> None:
    body = text.encode() or bytes.fromhex(hex_data)
    await ctx.fetch(url, method="POST", headers={"x-note": "for <b>you</b>"}, body=body)


class Address(BaseModel):
    street: str = "Main Street"
    floor: int | None = 1


class Order(BaseModel):
    note: str = "Leave it at the door"
    letter: str = "Dear Ada,\nthanks."
    nickname: str | None = "Ada"
    crates: int = 2
    tip: float | None = 1.5
    speed: Literal["slow", "fast"] = "fast"
    wrapping: Literal["paper", "cloth"] | None = "paper"
    insured: bool | None = True
    tags: list[str] = ["urgent"]
    prices: dict[str, int] = {"tea": 3}
    copies: list[str] = Field(default_factory=lambda: ["boss@example.org"])
    address: Address = Address(street="Dock Road", floor=4)
    billing: Address | None = Address()


class Delivery(TypedDict):
    deadline: int | None
    comment: NotRequired[str]
    serials: list[int]


class Batch(BaseModel):
    size: int = Field(default_factory=lambda: 500)


FORMS = {"order": Order, "delivery": Delivery, "batch": Batch}


@tool(effect="read")
async def ask_form(ctx: Context, form: str):
    return await ctx.ask(FORMS[form], "Check this.")


@job(input=Address)
async def deliver(ctx: JobContext) -> Address:
    return await ctx.receive()


agent = Agent(
    ScriptedModel(follow_prompt),
    tools=[send_mail, save_draft, read_inbox, find_contact, upload, ask_form, deliver],
)
