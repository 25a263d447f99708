"""How calls, responses, runs and jobs end."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from .values import Json

Number = TypeVar("Number", int, float)

Outcome: TypeAlias = Literal["completed", "partial", "rolled-back", "aborted", "error"]

CallStatus: TypeAlias = Literal[
    "succeeded", "failed", "invalid", "skipped", "refused", "proposed", "stale", "abandoned"
]
"""An `abandoned` call has unknown effects. From `invalid` to `stale`, a call had none."""

Stop: TypeAlias = Literal[
    "finished", "length", "refused", "paused", "interrupted", "broken", "failed"
]
"""A stream that errors is `broken` if one of its calls had started, and otherwise `failed`."""

RemainingReason: TypeAlias = Literal[
    "later-edit",
    "irreversible",
    "unknown-effects",
    "not-in-history",
    "unmounted",
    "undo-failed",
    "in-progress",
    "partial-close",
    "job",
    "orphaned",
]

JobState: TypeAlias = Literal[
    "queued", "running", "cancelling", "succeeded", "failed", "cancelled", "lost"
]


@dataclass(frozen=True, slots=True)
class Usage:
    """None means that the provider did not say."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    cached_tokens: int | None = None
    """Part of the input."""
    reasoning_tokens: int | None = None
    """Part of the output."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cost, other.cost),
            _sum(self.cached_tokens, other.cached_tokens),
            _sum(self.reasoning_tokens, other.reasoning_tokens),
        )


NO_USAGE = Usage(0, 0, 0.0, 0, 0)


def _sum(first: Number | None, second: Number | None) -> Number | None:
    return None if first is None or second is None else first + second


@dataclass(frozen=True, slots=True)
class Remaining:
    """Something that a rollback or an undo left applied."""

    call: str | None
    """None for a change that cascaded into a component."""
    tool: str | None
    component: str | None
    why: str
    summary: str = ""
    """What the call changed, in one line, from its preview or its arguments."""
    label: str | None = None
    """The component's label."""
    reason: RemainingReason | None = None
    """`why` as a code. None only in the log of an older release."""
    uncertain: bool = False
    """It is not known whether the change is applied."""


@dataclass(frozen=True, slots=True)
class Proposal:
    """A call that the `suggest` ceiling kept from running."""

    call: str
    tool: str
    arguments: dict[str, Json]
    component: str | None
    change: Json


@dataclass(frozen=True, slots=True)
class UndoResult:
    run: str
    outcome: Literal["undone", "partial"]
    undone: tuple[str, ...]
    """Call ids."""
    remaining: tuple[Remaining, ...]


@dataclass(frozen=True, slots=True)
class RunResult:
    text: str
    outcome: Outcome
    reason: str | None
    usage: Usage
    error: str | None = None
    """What went wrong, in words."""
    output: Json = None
    """The tool's value, in a run with no model."""
    undoable: bool = False
    remaining: tuple[Remaining, ...] = ()
    """After a failure: what is still applied."""
    proposals: tuple[Proposal, ...] = ()


@dataclass(frozen=True, slots=True)
class Progress:
    fraction: float | None
    message: str


@dataclass(frozen=True, slots=True)
class JobStatus:
    """A copy of a job's state at one moment."""

    id: str
    name: str
    label: str
    """What tells it from others of its name, such as a shell job's command. Often empty."""
    state: JobState
    done: bool
    progress: Progress | None
    result: Json
    result_bytes: int
    """Its size as JSON. The session's log leaves a large result out."""
    error: str | None
    input_schema: dict[str, Json] | None
    dropped_events: int
