from dataclasses import dataclass, field

from ..delegation.origins import Source
from ..outcomes import JobStatus
from ..values import Json
from .event_log import JobEvent


@dataclass(slots=True)
class InputRecord:
    unconfirmed: dict[str, Json] = field(default_factory=dict)
    """By id, oldest first. They are sent again when the job is recovered."""
    delivered_ids: list[str] = field(default_factory=list)
    temporal_count: int = 0
    temporal_bytes: int = 0


@dataclass(slots=True)
class JobRecord:
    """What is stored of a job."""

    status: JobStatus
    events: list[JobEvent]
    sources: tuple[Source, ...]
    outputs: int
    """How many there have been, kept or not."""
    newest_seq: int = 0
    gap_starts: list[int] = field(default_factory=list)
    inputs: InputRecord = field(default_factory=InputRecord)
    checkpoint: tuple[int, ...] = ()
