"""Tools: what a model may call, and the decorator that makes one from a function."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial, update_wrapper
from inspect import isawaitable, iscoroutinefunction, unwrap
from typing import Any, Generic, Literal, ParamSpec, TypeAlias, TypeVar, Unpack, get_args, overload

from typing_extensions import TypedDict

from .companions import Companion, risk_text
from .context import BaseContext, Context, ThreadContext
from .delegation.origins import Origin
from .delegation.policy import Assessment
from .delegation.terms import LEVELS, Autonomy
from .errors import DefinitionError
from .files import Files
from .signatures import Signature
from .threads import off_the_loop
from .values import Json, as_text, portable

Effect: TypeAlias = Literal["read", "reversible", "irreversible"]

P = ParamSpec("P")
R = TypeVar("R")

_VALID_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Tool:
    """Anything that goes down the call path. A subclass supplies `validate` and `execute`."""

    def __init__(
        self,
        name: str,
        description: str,
        parameters: dict[str, Json],
        *,
        parallel: bool = False,
        effect: Effect | None = None,
        origin: Origin = "authored-by-user",
        timeout: float | None = None,
        autonomy: Autonomy = "auto",
        sensitive: bool = False,
        keeps_partial: bool = False,
    ) -> None:
        if not _VALID_NAME.fullmatch(name):
            raise DefinitionError(
                f"{name!r} cannot name a tool: providers allow 1 to 64 ASCII letters, digits, "
                "'_' and '-'. Give it another `name`."
            )
        if effect is not None and effect not in get_args(Effect):
            raise DefinitionError(f"{name}: effect is one of {get_args(Effect)}, not {effect!r}.")
        if origin not in get_args(Origin):
            raise DefinitionError(f"{name}: origin is one of {get_args(Origin)}, not {origin!r}.")
        if timeout is not None and not timeout > 0:
            raise DefinitionError(f"{name}: timeout is a positive number of seconds.")
        if autonomy not in LEVELS:
            raise DefinitionError(f"{name}: autonomy is one of {LEVELS}, not {autonomy!r}.")
        if not isinstance(parameters.get("properties", {}), dict):
            raise DefinitionError(f"{name}: the `properties` of its parameters are an object.")
        self.name = name
        self.description = description
        self.parameters = parameters
        self.parallel = parallel
        self.effect = effect
        self.origin = origin
        self.result_origin = origin
        self.timeout = timeout
        self.autonomy = autonomy
        self.sensitive = sensitive
        self.keeps_partial = keeps_partial
        self.always_assessed = False
        """Whether the policy needs `assess` even to allow a call."""
        self.always_listed = False
        """Whether it counts as being on every allowlist."""
        self.runs_app_code = False
        """Whether it can change the same Python state as the tools that have an `undo`."""
        self.has_undo = False

    def declaration(self) -> object:
        """What a grant is bound to."""
        return (self.effect, self.autonomy, self.description, as_text(self.parameters))

    def validate(self, arguments: str, files: Files) -> Any:
        """Turn the model's JSON text into what `execute` takes, or raise InvalidValue."""
        raise NotImplementedError

    async def assess(self, context: Context, arguments: Any) -> Assessment:
        """Say what the call would do, without doing it."""
        return Assessment()

    async def execute(self, context: Context, arguments: Any) -> object:
        raise NotImplementedError

    def undo_for(
        self, context: Context, arguments: Any, result: object
    ) -> Callable[[], Awaitable[object]] | None:
        return None

    def read_written_values(self, context: Context, arguments: Any) -> dict[object, object] | None:
        """A copy of the current values that the call writes, by key. None if not declared."""
        return None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class CommonOptions(TypedDict, total=False):
    name: str
    description: str
    parallel: bool
    effect: Effect | None
    origin: Origin
    autonomy: Autonomy
    sensitive: bool
    risk: Callable[..., object]
    preview: Callable[..., object]
    writes: Callable[..., Mapping[Any, object]]


class ToolOptions(CommonOptions, total=False):
    timeout: float | None
    undo: Callable[..., object]
    keeps_partial: bool


class FunctionTool(Tool, Generic[P, R]):
    """A Python function as a tool. It can still be called as the function."""

    context_type: type[BaseContext] = Context

    def __init__(self, function: Callable[P, R], **options: Unpack[ToolOptions]) -> None:
        if not callable(function):
            raise DefinitionError(f"A tool is a function, not {function!r}.")
        _refuse_wrapped_tool(function)
        settings: dict[str, Any] = dict(options)
        name = settings.pop("name", None) or name_of(function)
        self.function: Callable[..., Any] = function
        is_built_in = str(getattr(function, "__module__", "")).startswith("locum.")
        # Locum's own sync tools are quick, and work on the session.
        self.blocks = not (
            any(map(iscoroutinefunction, (function, type(function).__call__, unwrap(function))))
            or is_built_in
        )
        self.signature = Signature(function, name, self.context_type)
        names = self.signature.parameter_names
        self._risk = Companion(settings.pop("risk", None), "risk", name, ["ctx", *names])
        self._preview = Companion(settings.pop("preview", None), "preview", name, ["ctx", *names])
        self._undo = Companion(settings.pop("undo", None), "undo", name, ["ctx", "result", *names])
        self._writes = Companion(settings.pop("writes", None), "writes", name, ["ctx", *names])
        if self._undo.function and settings.setdefault("effect", "reversible") != "reversible":
            raise DefinitionError(f'{name} has an undo, so its effect is "reversible".')
        description = settings.pop("description", self.signature.description)
        super().__init__(name, description, self.signature.arguments.schema, **settings)
        self.always_assessed = bool(self._risk.function or self._preview.function)
        self.runs_app_code = not is_built_in
        self.has_undo = self._undo.function is not None
        update_wrapper(self, function, updated=())

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self.function(*args, **kwargs)
        return result

    def validate(self, arguments: str, files: Files) -> Any:
        return self.signature.arguments.validate(arguments, files)

    def invoke(self, context: BaseContext, arguments: dict[str, Any]) -> Any:
        return self.signature.call(self.function, context, arguments)

    def risk_of(self, context: Context | None, arguments: dict[str, Any]) -> str | None:
        return risk_text(self._risk({"ctx": context, **arguments}))

    async def assess(self, context: Context, arguments: Any) -> Assessment:
        change = portable(self._preview({"ctx": context, **arguments}), context.session.files)
        return Assessment(self.risk_of(context, arguments), change)

    async def execute(self, context: Context, arguments: Any) -> object:
        if not self.blocks:
            result = self.invoke(context, arguments)
            return await result if isawaitable(result) else result
        invoke = partial(self.invoke, ThreadContext(context), arguments)
        return await self._settle(invoke, context.was_stopped)

    async def _settle(self, invoke: Callable[[], object], stopped: Callable[[], object]) -> object:
        result = await off_the_loop(invoke, stopped) if self.blocks else invoke()
        return await result if isawaitable(result) else result

    def undo_for(
        self, context: Context, arguments: Any, result: object
    ) -> Callable[[], Awaitable[object]] | None:
        async def undo() -> object:
            undone = self._undo({"ctx": context, "result": result, **arguments})
            return await undone if isawaitable(undone) else undone

        return undo if self._undo.function else None

    def read_written_values(self, context: Context, arguments: Any) -> dict[object, object] | None:
        if self._writes.function is None:
            return None
        values = self._writes({"ctx": context, **arguments})
        if not isinstance(values, Mapping):
            raise DefinitionError(
                f"The `writes` of {self.name} must return a mapping from each key that the call "
                f"writes to its current value, got {type(values).__name__}."
            )
        return {key: deepcopy(value) for key, value in values.items()}


def _refuse_wrapped_tool(function: Any) -> None:
    """Making a tool of a tool would silently drop its effect, origin and other options."""
    while function is not None:
        if isinstance(function, Tool):
            raise DefinitionError(
                f"{function.name} is already a tool, and wrapping it would drop its options. "
                "Put @tool or @job outermost, or wrap its `.function`."
            )
        function = (
            function.func
            if isinstance(function, partial)
            else getattr(function, "__wrapped__", None)
        )


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> FunctionTool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a tool from a function. Its signature and docstring become the schema.

    A tool runs alone in its step unless it says `parallel=True`.
    """
    if function is None:
        return partial(FunctionTool, **options)
    return FunctionTool(function, **options)


ToolLike: TypeAlias = Tool | Callable[..., Any]
Toolset: TypeAlias = Mapping[str, Tool]


def name_of(tool: ToolLike | str) -> str:
    if isinstance(tool, str | Tool):
        return tool if isinstance(tool, str) else tool.name
    source = tool.func if isinstance(tool, partial) else tool
    return getattr(source, "__name__", type(source).__name__)


def built_in_read(function: Callable[..., Any]) -> Tool:
    made = FunctionTool(function, parallel=True, effect="read")
    made.always_listed = True
    return made


def as_tool(candidate: ToolLike) -> Tool:
    return candidate if isinstance(candidate, Tool) else FunctionTool(candidate)


def by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for each in tools:
        if named.setdefault(each.name, each) is not each:
            raise DefinitionError(f"Two tools are named {each.name!r}. Give one another `name`.")
    return named
