"""What a Worker and a native host's job service say to each other. Any request can be repeated."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ..delegation.origins import Origin
from ..outcomes import JobState
from .parcels import Parcel

MAX_REQUEST_BYTES = 64 * 2**20
MAX_JOBS = 1_000
"""How many live jobs one user may have on a host."""
POLL_SECONDS = 25

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Count = Annotated[int, Field(ge=0)]
Marks = dict[str, Origin]


class Start(TypedDict):
    name: str
    arguments: Parcel


class Order(TypedDict):
    job: Id
    marks: Annotated[Marks, Field(max_length=10_000)]
    start: NotRequired[Start]
    inputs: NotRequired[dict[Id, Parcel]]
    """Every unconfirmed input from the oldest on, up to the size of a batch."""
    cancel: bool


class Release(TypedDict):
    """The page has stored these finished jobs, so the host can delete their files."""

    type: Literal["release"]
    jobs: list[Id]


class Orders(TypedDict):
    type: Literal["orders"]
    orders: Annotated[list[Order], Field(max_length=MAX_JOBS)]


class Receipt(TypedDict, total=False):
    refusal: str
    """Why the job was not started."""
    delivered_inputs: list[str]
    rejected_inputs: dict[str, str]
    """The reason, by id. An input that is in neither field is sent again."""
    cancel_delivered: bool


class Poll(TypedDict):
    type: Literal["poll"]
    epoch: str
    """Changes when the host restarts. Cursors of another epoch count as 0."""
    cursors: dict[Id, Count]
    wait: bool


class End(TypedDict):
    state: JobState
    result: Parcel
    error: str | None
    delivered_inputs: list[str]
    """The end can overtake a receipt, or a receipt can be lost."""
    has_files: bool


class Report(TypedDict):
    events: list[tuple[Literal["progress", "output"], Parcel]]
    cursor: int
    dropped: int
    outputs: int
    """How many the job had made by the cursor. It tells a replayed one from a new one."""
    marks: Marks
    end: End | None


class Reports(TypedDict):
    epoch: str
    reports: dict[str, Report | None]
    """None stands for a job that the host does not know."""
