"""Runs with no model: one call, a list of calls, or a function of the app's."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic_core import from_json

from ..errors import CallFailed, Closed, Declined
from ..failures import report
from ..tools import ToolLike, name_of
from ..values import Json, as_text, portable, portable_json
from .origins import bind_sources

if TYPE_CHECKING:
    from ..run import Run

T = TypeVar("T")
MacroFunction: TypeAlias = Callable[["Macro"], Awaitable[object]]


class Macro:
    """What a macro acts through. Its calls take the same path as a model's, one at a time."""

    def __init__(self, run: "Run") -> None:
        self.run = run
        self._turn = asyncio.Lock()

    async def call(
        self, tool: ToolLike | str, arguments: Mapping[str, object] | None = None
    ) -> Json:
        """Return the call's value, or raise CallFailed."""
        run, name = self.run, name_of(tool)
        text = portable_json(arguments or {}, run.session.files)
        async with self._turn:
            await run.session.tools.find(name, run)
            if run.done:
                raise Closed("The run has ended.")
            step = run.open_step(run.session.tools.own)
            step.call("", name, text)
            try:
                await step.finish()
            finally:
                step.abort("The macro stopped waiting.")
        (result,) = (call.result for call in step.calls.values())
        assert result is not None
        if result.sources:
            run.authority.marks.update(bind_sources(result.sources, as_text(result.output)))
        if result.status != "succeeded":
            raise CallFailed(result.status, result.text)
        return deepcopy(result.output)  # The log keeps the original.

    async def ask(self, answer_type: type[T], message: str = "") -> T:
        answer: T = await self.run.escalations.question(answer_type, message)
        return answer


async def run_macro(function: MacroFunction, run: "Run") -> None:
    try:
        output = portable(await function(Macro(run)), run.session.files)
    except (CallFailed, Declined) as error:
        status = error.status if isinstance(error, CallFailed) else "refused"
        if status == "refused":
            run.end(
                "partial" if run.journal.has_changes else "aborted", "rejected", error=str(error)
            )
        elif status == "proposed":
            run.end("partial", "proposed", error=str(error))
        elif status == "stale":
            await run.fail("superseded", str(error), with_nothing_undone="aborted")
        else:
            await run.fail(f"call-{status}", str(error))
    except Exception as error:
        await run.fail("macro-error", report(error, "A macro"))
    else:
        run.end("completed", None, output=output)


async def perform_run(run: "Run") -> None:
    await run_macro(_perform_plan, run)


async def _perform_plan(macro: Macro) -> list[Any]:
    run = macro.run
    plan = list(run.authority.authorization.plan or ())
    outputs = []
    for request in plan:
        try:
            outputs.append(await macro.call(request.tool.name, from_json(request.arguments)))
        except CallFailed as error:
            if error.status != "proposed":
                raise
    if run.proposals:
        run.end("partial", "proposed", output=outputs)
    elif run.left_out:
        run.end("partial", run.left_out, output=outputs)
    return outputs
