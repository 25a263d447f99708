"""Temporal jobs for the tests. The model is scripted."""

import os
import time
from pathlib import Path
from typing import Any

from locum import Agent, File, JobContext, ScriptedModel, job


async def add(ctx: JobContext, ledger: str):
    """Add up the inputs until a zero. Each start leaves a line in the ledger."""
    with open(ledger, "a") as lines:  # noqa: ASYNC230
        print(os.getpid(), file=lines)
    ctx.progress(0.5, "Adding")
    ctx.output("ready")
    total = 0
    while number := await ctx.receive():
        total += number
        ctx.output(f"total {total}")
    return total


def hold(ctx: JobContext, gate: str, deaf: bool = False):
    ctx.output("ready")
    while not (Path(gate).exists() or ctx.cancelling):
        time.sleep(0.01)
    if deaf:
        ctx.output("asked")
        while not Path(gate).exists():
            time.sleep(0.01)
    return {"cancelling": ctx.cancelling}


async def hog(ctx: JobContext, gate: str):
    return hold(ctx, gate)


async def crash(ledger: str):
    with open(ledger, "a") as lines:  # noqa: ASYNC230
        print(os.getpid(), file=lines)
    raise SystemExit("x" * 3_000_000)


async def flood(ctx: JobContext, count: int, size: int):
    for number in range(count):
        ctx.progress(number / count)
        ctx.output([number, "é" * (size // 2)])
    ctx.progress(1, "x" * 3_000_000)


async def inflate(ctx: JobContext):
    """For each input, an output of that many bytes."""
    number = 0
    while size := await ctx.receive():
        ctx.output([number, "x" * size])
        number += 1


async def measure(ctx: JobContext):
    while text := await ctx.receive():
        ctx.output(len(text))


async def big(text: str, size: int):
    return File(bytes(size))


async def same(value: Any):
    return value


temporal = {"on": "temporal", "grace": 0.2}
agent = Agent(
    ScriptedModel(["Done."]),
    tools=[
        job(add, input=int, **temporal),
        job(add, input=int, name="add_repeatably", repeatable=True, **temporal),
        job(crash, repeatable=True, **temporal),
        job(inflate, input=int, **temporal),
        job(measure, input=str, **temporal),
        *(job(each, **temporal) for each in (hold, hog, flood, big, same)),
    ],
)
