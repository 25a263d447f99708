"""Does what most apps do. The modules that this imports make up the start archive."""

import asyncio
import csv
import dataclasses
import datetime
import enum
import json
import pathlib
import random
import traceback
import uuid
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from locum import Agent, Context, File, JobContext, ScriptedModel, call, job, tool
from locum.browser import bridge, preparation
from locum.components import python
from locum.models import anthropic, chat, responses
from locum.remote import labourer, pool
from locum.wire import page_store
from locum.wire.server import Runtime

COMMONLY_IMPORTED = (
    python,
    anthropic,
    chat,
    responses,
    labourer,
    pool,
    page_store,
    bridge,
    preparation,
    csv,
    json,
    pathlib,
    random,
)


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float


class Order(BaseModel):
    id: uuid.UUID
    day: datetime.date
    colour: Colour | None
    points: list[Point]
    size: Annotated[int, Field(gt=0)] = 1


@tool
def place(ctx: Context, order: Order, file: File, mode: Literal["a", "b"] = "a") -> None: ...


@job(input=int)
async def count(ctx: JobContext) -> None: ...


async def warm_up() -> None:
    agent = Agent(ScriptedModel([[call(count), call(place)], "done"]), tools=[place, count])
    await agent.session().send("go")
    peer = Runtime(agent).connect(lambda text, buffers: None)
    peer.receive('{"id": 1, "method": "session.open", "params": {}}')
    await asyncio.to_thread(b"".decode, "utf-8-sig")
    for encoding in ("utf-8-sig", "latin-1", "ascii", "cp437"):
        b"a".decode(encoding)
    _ = File(b"a").with_encoding("utf-8").text  # Declared UTF-8 needs no further download.
    try:
        json.loads("{").missing()
    except ValueError:
        traceback.format_exc()
