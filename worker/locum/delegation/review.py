"""What a person is asked, and what they can answer."""

from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired, TypeAlias

from pydantic import Field
from typing_extensions import TypedDict

from ..values import Json
from .custody import Escalation
from .origins import Source
from .terms import no_other_keys

ReviewKind: TypeAlias = Literal["offer", "plan", "calls", "fetch", "question", "budget"]
Closure: TypeAlias = Literal["approved", "rejected", "timed-out", "unavailable", "withdrawn"]
GrantScope: TypeAlias = Literal["session", "component", "act"]


@dataclass(frozen=True, slots=True)
class ReviewItem:
    id: str
    tool: str
    arguments: Json
    reason: str
    component: str | None = None
    change: Json = None
    """From the tool's or the act's `preview`."""
    grantable: bool = False
    """Whether "always allow" would cover it."""


@dataclass(frozen=True, slots=True)
class Review:
    id: str
    run: str
    kind: ReviewKind
    escalation: Escalation | None
    message: str
    items: tuple[ReviewItem, ...]
    sources: tuple[Source, ...]
    """The untrusted content in the run's context."""
    schema: dict[str, Json] | None
    """For a question: the JSON Schema of the answer's value."""
    timeout: float


@dataclass(frozen=True, slots=True)
class GrantInfo:
    id: str
    scope: GrantScope
    subject: str
    """`session`, `component:ID` or `tool:NAME`."""
    expires_at: float
    """In Unix seconds."""


@no_other_keys
class Always(TypedDict):
    scope: GrantScope
    seconds: NotRequired[Annotated[float, Field(gt=0, le=86_400)]]


@no_other_keys
class Answer(TypedDict, total=False):
    approve: Annotated[bool, Field(strict=True)] | list[str]
    """All, nothing, or the ids of some items."""
    value: Json
    """The answer to a question. Without it, the question is dismissed."""
    always: Always
