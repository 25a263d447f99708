"""The functions that go with a tool or an act: `risk`, `preview`, `undo`, `writes`, `region`."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from .errors import DefinitionError
from .values import portable_text


class Companion:
    """Is passed, by name, only the arguments that it asks for. With no function, it gives None."""

    def __init__(
        self, function: Callable[..., Any] | None, role: str, owner: str, offered: Collection[str]
    ) -> None:
        self.function = function
        self._names: list[str] | None = []
        if function is None:
            return
        if not callable(function) or (role != "undo" and inspect.iscoroutinefunction(function)):
            raise DefinitionError(f"The {role} of {owner} must be a sync function.")
        parameters = inspect.signature(function).parameters.values()
        for each in parameters:
            if (
                each.name not in offered
                and each.default is each.empty
                and each.kind != each.VAR_KEYWORD
            ):
                raise DefinitionError(
                    f"The {role} of {owner} asks for {each.name!r}. "
                    f"It can have: {', '.join(offered)}."
                )
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
        self._names = None if takes_all else [each.name for each in parameters]

    def __call__(self, arguments: dict[str, Any]) -> Any:
        if self.function is None:
            return None
        names = arguments if self._names is None else self._names
        return self.function(**{name: arguments[name] for name in names if name in arguments})


def risk_text(answer: object) -> str | None:
    """A risk function returns a reason, or just whether the call is risky."""
    if not answer:
        return None
    return portable_text(answer) if isinstance(answer, str) else "Its arguments are risky."
