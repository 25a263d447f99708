"""An agent from outside the app, such as the browser's own, that uses a session's components."""

from typing import TYPE_CHECKING

from ..delegation.origins import TRUSTED, Marks, Source
from ..delegation.terms import Terms
from ..errors import InvalidValue, NotFound
from ..tools import Tool
from ..values import Json
from .index import GuestTool, GuestView, describe
from .manifest import TARGET, State
from .versions import SeenVersions

if TYPE_CHECKING:
    from ..session import Session
    from .page import Mounted

SOURCE = Source("agent:browser", "third-party")

_CHOICES_NAMED = 50
_TARGET_SCHEMA = {
    "type": "string",
    "description": "The component's id, from list-components. Leave it out if there is one.",
}


class Guest:
    """Each of its calls is a run of its own, so what it has seen is kept here between them."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._seen = SeenVersions()
        # Nobody here knows what it has read elsewhere, so it is itself an untrusted source.
        self._marks = Marks([SOURCE])

    async def view(self) -> GuestView:
        states = await self._session.page.survey()
        shown = [each for each in self._shown() if each.id in states]
        tools: dict[str, GuestTool] = {}
        for each in shown:
            state = states[each.id]
            for tool in self._tools_of(each, state):
                offered = tools.get(tool.name) or tools.setdefault(tool.name, _offer(tool))
                offered["untrusted"] |= state["origin"] != TRUSTED
        ids = {each.id for each in shown}
        components = describe([(each.manifest, states[each.id]) for each in shown])
        for entry in components:
            if entry.get("parent") not in ids:
                entry.pop("parent", None)
        return {"tools": list(tools.values()), "components": components}

    def call(self, tool: str, arguments: dict[str, Json], run_id: str, terms: Terms) -> None:
        fitting = [each.id for each in self._shown() if tool in _tool_names(each).values()]
        if not fitting:
            raise NotFound(f"No component on the page offers {tool}.")
        # Settled here, because the tool's own question and errors would name hidden components.
        target = arguments.get(TARGET) or (fitting[0] if len(fitting) == 1 else None)
        if target not in fitting:
            choices = ", ".join(fitting[:_CHOICES_NAMED])
            raise InvalidValue(f"{tool} needs `{TARGET}`, which is one of: {choices}.")
        terms = {**terms, "initiative": "system"}
        run = self._session.call(tool, {**arguments, TARGET: target}, run_id=run_id, **terms)
        run.seen, run.authority.marks = self._seen, self._marks

    def _shown(self) -> list["Mounted"]:
        """Nothing that is sensitive or denied, nor anything inside such a component."""
        page = self._session.page
        hidden = {each.id for each in page.mounted.values() if each.manifest.get("sensitive")}
        hidden |= self._session.permissions.standing.denied
        return [each for each in page.mounted.values() if hidden.isdisjoint(page.lineage(each))]

    def _tools_of(self, mounted: "Mounted", state: State) -> list[Tool]:
        own, denied = self._session.tools.own, self._session.permissions.standing.denied
        return [
            own[name]
            for member, name in _tool_names(mounted).items()
            if member not in state["unavailable"] and name in own and name not in denied
        ]


def _tool_names(mounted: "Mounted") -> dict[str, str]:
    manifest = mounted.manifest
    return {each: f"{manifest['type']}_{each}" for each in (*manifest["reads"], *manifest["acts"])}


def _offer(tool: Tool) -> GuestTool:
    parameters, properties = tool.parameters, tool.parameters["properties"]
    if TARGET in properties:
        parameters = {**parameters, "properties": {**properties, TARGET: _TARGET_SCHEMA}}
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": parameters,
        "effect": str(tool.effect),
        "untrusted": False,
    }
