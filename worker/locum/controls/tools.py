"""A panel's two tools: read, and set then observe. They go down the one call path."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from ..components.manifest import Manifest
from ..components.panels import READ, SET, PanelSpec, PanelState
from ..components.tools import ActTool, ComponentTool, Invocation, ReadTool
from ..context import Context
from ..delegation.policy import Assessment
from ..delegation.terms import checked, no_other_keys
from ..errors import InvalidValue, Stale
from ..files import Files
from ..tools import Tool
from ..values import Json, as_text
from .observing import Observation, current, inputs_of, labelled, observe
from .settings import accepted, checked_spec, receipts, schema_of

if TYPE_CHECKING:
    from ..components.page import Mounted

WAIT_SECONDS, MAX_WAIT_SECONDS = 60, 600

_OUTCOMES = (
    "The outcome is `ready` with the results; or `superseded`, if an input was changed meanwhile, "
    "so that there is no result (tell the user, and do not set it back); or `failed`; or "
    "`pending`, if the time ran out, while the calculation goes on."
)


@no_other_keys
class _ReadArguments(TypedDict, total=False):
    observe: list[str]
    timeout: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)]


@no_other_keys
class _SetArguments(_ReadArguments):
    values: dict[str, Json]


@dataclass(slots=True)
class _Request(Invocation):
    asked: dict[str, Any] = field(default_factory=dict)


class _PanelTool(ComponentTool):
    panel: PanelSpec

    def describe(self, panel: PanelSpec, description: str, **required: Json) -> Tool:
        self.panel = panel
        cells = {name: cell.get("description", "") for name, cell in panel["cells"].items()}
        waiting = {
            "observe": {
                "type": "array",
                "items": {"type": "string", "enum": list(cells)},
                "description": f"The cells to wait for: {as_text(cells)}",
            },
            "timeout": {
                "type": "number",
                "description": f"The most seconds to wait, up to {MAX_WAIT_SECONDS}.",
                "default": WAIT_SECONDS,
            },
        }
        self.description = f"{description} {_OUTCOMES}" if cells else description
        self.parameters = {
            "type": "object",
            "properties": required | (waiting if cells else {}),
            "required": list(required),
            "additionalProperties": False,
        }
        return self

    async def _resolve(self, context: Context, invocation: Invocation) -> "Mounted":
        mounted = await super()._resolve(context, invocation)
        if mounted.manifest.get("panel") != self.panel:
            raise Stale(f"{mounted.id} has other controls or cells now. Nothing was done.")
        return mounted

    def _request(self, arguments: str, files: Files, shape: Any) -> _Request:
        given = super().validate(arguments, files)
        asked: dict[str, Any] = checked(given.arguments, shape, f"arguments for {self.name}")
        inputs_of(self.panel["cells"], asked.setdefault("observe", []))
        return _Request(given.target, {"cells": asked["observe"]}, asked=asked)

    async def _look(
        self, context: Context, mounted: "Mounted", cells: list[str], after: int | None = None
    ) -> PanelState:
        reading = await mounted.driver.read(READ, {"cells": cells, "after": after})
        self._deliver(context, mounted, reading["origin"], reading["problem"])
        # Every result lists the controls.
        context.run.seen.note_read(mounted.id, READ, "{}", reading["version"])
        state: PanelState = reading["value"]
        return state

    async def _observe(
        self, context: Context, mounted: "Mounted", start: PanelState, request: _Request
    ) -> Observation:
        cells, timeout = request.asked["observe"], request.asked.get("timeout", WAIT_SECONDS)

        async def look(after: int | None) -> PanelState:
            return await self._look(context, mounted, cells, after)

        return await observe(look, start, self.panel["cells"], cells, timeout)


class _Read(_PanelTool, ReadTool):
    def validate(self, arguments: str, files: Files) -> _Request:
        return self._request(arguments, files, _ReadArguments)

    async def execute(self, context: Context, arguments: Any) -> object:
        mounted, cells = await self._resolve(context, arguments), self.panel["cells"]
        state = await self._look(context, mounted, arguments.asked["observe"] or list(cells))
        if arguments.asked["observe"]:
            return await self._observe(context, mounted, state, arguments)
        shown = {name: labelled(current(state, cells, name)) for name in cells}
        return {"controls": state["controls"], "cells": shown}


class _Set(_PanelTool, ActTool):
    def validate(self, arguments: str, files: Files) -> _Request:
        request = self._request(arguments, files, _SetArguments)
        if not request.asked.get("values"):
            raise InvalidValue(f"{self.name} needs `values`, with at least one control.")
        request.arguments["values"] = accepted(self.panel["controls"], request.asked["values"])
        return request

    async def assess(self, context: Context, arguments: Any) -> Assessment:
        assessment, values = await super().assess(context, arguments), arguments.arguments["values"]
        assessment.arguments = arguments.asked | {"values": values}
        assessment.region = {"part": next(iter(values))} if len(values) == 1 else {}
        return assessment

    async def execute(self, context: Context, arguments: Any) -> object:
        mounted, run = await self._resolve(context, arguments), context.run
        written: Any = await super().execute(context, arguments)
        state = written["state"]
        issued = receipts(arguments.asked["values"], written["before"], state["controls"])
        if not any(receipt["changed"] for receipt in issued.values()):
            run.journal.remove_entry(context.call_id)  # There is nothing to undo.
        if not arguments.asked["observe"]:
            return {"receipts": issued}
        if run.step and (call := run.step.calls.get(context.call_id)):
            call.share_slot()
        return {"receipts": issued, **await self._observe(context, mounted, state, arguments)}


def panel_tools(manifest: Manifest) -> list[Tool]:
    name, panel = manifest["type"], checked_spec(manifest["panel"], manifest["id"])
    if (list(manifest["reads"]), list(manifest["acts"])) != ([READ], [SET]):
        raise InvalidValue(f"The panel {name} needs one read, `{READ}`, and one act, `{SET}`.")
    values = {
        "type": "object",
        "properties": {control: schema_of(spec) for control, spec in panel["controls"].items()},
        "additionalProperties": False,
    }
    read = _Read(name, READ, manifest["reads"][READ], "read").describe(
        panel, "Read the controls and cells as they are now. With `observe`, wait for those cells."
    )
    write = _Set(name, SET, manifest["acts"][SET], "reversible").describe(
        panel,
        "Set controls. That makes the cells recalculate. Numbers are clamped and snapped, and "
        "the receipts give the accepted values. With `observe`, then wait for those cells.",
        values=values,
    )
    return [read, write]
