"""What the two sides store in Temporal. It outlives both, so change it only by adding defaults."""

from dataclasses import dataclass
from typing import Literal

from locum.remote.parcels import Parcel

JOB_WORKFLOW = "LocumJob"
REPORTS_WORKFLOW = "LocumReports"
ACTIVITY = "LocumAttempt"
INPUT_SIGNAL = "input"
REPORT_SIGNAL = "report"

MAX_MESSAGE_CHARS = 10_000


@dataclass
class Order:
    name: str
    arguments: Parcel
    repeatable: bool
    worker_timeout: float


@dataclass
class Input:
    id: str
    """A signal that was retried can arrive twice."""
    parcel: Parcel | None = None
    """Stored histories can hold a signal without one, in place of an oversized input."""


@dataclass
class Report:
    attempt: int
    preceding: int
    """How many outputs the attempt made before these. It reveals both gaps and repeats."""
    outputs: list[Parcel]
    progress: Parcel | None


@dataclass
class Outcome:
    state: Literal["succeeded", "failed", "cancelled", "lost"]
    result: Parcel | None = None
    error: str = ""
    outputs: int = 0


def reports_id(job_id: str) -> str:
    return f"{job_id}-reports"
