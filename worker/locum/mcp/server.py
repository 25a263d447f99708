"""What an app says of a server. Where that server is, only the host knows."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from typing_extensions import TypedDict

from ..delegation.origins import TRUSTED, Origin
from ..delegation.terms import Autonomy
from ..errors import DefinitionError
from ..toolbox import Supply, ToolSource, checked_tool
from ..tools import Effect, Tool
from .supply import ServerSupply

_VALID_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{0,39}")
_VALID_PREFIX = re.compile(r"[a-zA-Z0-9_-]{0,41}")


class Options(TypedDict, total=False):
    parallel: bool
    effect: Effect | None
    origin: Origin
    autonomy: Autonomy
    sensitive: bool
    timeout: float | None


class Override(Options, total=False):
    name: str
    description: str


class MCPServer(ToolSource):
    """Put it among an agent's `tools`. Each session connects when it first needs them."""

    def __init__(
        self,
        name: str,
        *,
        only: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
        prefix: str | None = None,
        overrides: Mapping[str, Override] | None = None,
        trusted: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """Its tools are irreversible, and their results third-party, unless `options` differ.

        Args:
            name: For "docs", the host reads MCP_DOCS_URL or MCP_DOCS_COMMAND, or `mcpServers.docs`.
            only: The tools to offer, by the server's names for them. By default, all.
            exclude: The tools to leave out.
            prefix: Goes before each tool's name. By default, the server's name and `_`.
            overrides: Options for single tools, by the server's names for them.
            trusted: The server's names, descriptions and schemas are not untrusted content.
                Its results still have their `origin`.
        """
        if not isinstance(name, str) or not _VALID_NAME.fullmatch(name):
            raise DefinitionError(
                'MCPServer takes a name such as "docs": up to 40 letters, digits, _ and -. '
                "Its URL or command goes in MCP_DOCS_URL or MCP_DOCS_COMMAND."
            )
        if isinstance(only, str) or isinstance(exclude, str):
            raise DefinitionError(f"{name}: only and exclude are lists of names.")
        self.name = name
        self.only = None if only is None else frozenset(only)
        self.exclude = frozenset(exclude)
        self.prefix = f"{name}_" if prefix is None else prefix
        if not _VALID_PREFIX.fullmatch(self.prefix):
            raise DefinitionError(f"{name}: prefix is up to 41 letters, digits, _ and -.")
        self.overrides = dict(overrides or {})
        self._options = {"effect": "irreversible", "origin": "third-party", **options}
        self.trusted = trusted or options.get("origin") == TRUSTED
        self._check(options, Options)
        for override in self.overrides.values():
            self._check(override, Override)

    def options_for(self, tool: str) -> dict[str, Any]:
        return {**self._options, **self.overrides.get(tool, {})}

    def supply(self) -> Supply:
        return ServerSupply(self)

    def _check(self, given: Mapping[str, Any], allowed: type) -> None:
        """Now, and not when the server is first reached."""
        if unknown := given.keys() - allowed.__annotations__.keys():
            raise DefinitionError(
                f"{self.name}: there is no option `{min(unknown)}`. "
                f"There are: {', '.join(allowed.__annotations__)}."
            )
        stand_in: dict[str, Any] = {"name": self.name, "description": "", **given}
        tool = Tool(parameters={}, **stand_in)
        if "name" in given:
            checked_tool(tool)
