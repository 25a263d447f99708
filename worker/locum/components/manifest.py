"""A manifest is inert data. It is all that the runtime knows of a component."""

from typing import Annotated, Literal, NotRequired, Protocol, TypeAlias

from pydantic import Field
from typing_extensions import TypedDict

from ..delegation.actors import ActorToken
from ..delegation.origins import Origin
from ..delegation.terms import Autonomy, Region, checked, no_other_keys
from ..errors import InvalidValue
from ..values import Json, declaration

Tier: TypeAlias = Literal["reads-only", "reversible", "full"]
Name = Annotated[str, Field(pattern=r"^[a-zA-Z][a-zA-Z0-9_-]{0,30}$")]
ComponentId = Annotated[str, Field(pattern=r"^\S{1,100}$")]
Line = Annotated[str, Field(min_length=1, max_length=300)]

TARGET = "component"
DEFAULT_MAX_BYTES = 64 * 2**10


@no_other_keys
class Traits(TypedDict, total=False):
    cost: Literal["free", "cheap", "costly"]
    latency: Literal["instant", "fast", "slow"]
    stability: Literal["stable", "volatile"]
    staleness: Literal["live", "cached"]


@no_other_keys
class ReadSpec(TypedDict):
    description: Annotated[str, Field(min_length=1, max_length=4_000)]
    parameters: dict[str, Json]
    result: NotRequired[dict[str, Json]]
    traits: NotRequired[Traits]
    max_bytes: NotRequired[Annotated[int, Field(ge=2, le=16 * 2**20)]]
    autonomy: NotRequired[Autonomy]


@no_other_keys
class ActSpec(ReadSpec):
    effect: Literal["reversible", "irreversible"]
    keeps_partial: NotRequired[bool]


@no_other_keys
class Manifest(TypedDict):
    id: ComponentId
    type: Name
    label: Line
    parent: NotRequired[ComponentId]
    tier: Tier
    sensitive: NotRequired[bool]
    history: bool
    history_groups: bool
    reads: dict[Name, ReadSpec]
    acts: dict[Name, ActSpec]
    panel: NotRequired[Json]
    """A `PanelSpec`, if its read and its act are those of controls and cells."""


class State(TypedDict):
    """What may change from step to step."""

    summary: str
    origin: Origin
    focused: bool
    visible: bool
    unavailable: list[str]


class Reading(TypedDict):
    value: Json
    version: str
    origin: Origin
    problem: str | None


class Outlook(TypedDict):
    """What an act would do now. Nothing has changed."""

    available: bool
    arguments: Json
    origin: Origin
    problem: str | None
    risk: str | None
    change: Json
    region: Region
    versions: dict[str, str]


class Acted(TypedDict):
    began: bool
    """False if it was unavailable, or an expected version differed."""
    value: Json
    origin: Origin
    problem: str | None
    before: dict[str, str]
    after: dict[str, str]
    changed: bool
    """Whether any version, or the snapshot, differed once the act had settled."""
    has_snapshot: bool
    """Whether the values of all reads could be compared, and not only their versions."""
    depth_before: int
    depth: int
    """How many entries of the component's history now belong to this run."""
    undone_before: int
    """How many of this run's entries the history listed as undone."""


class Undone(TypedDict):
    found: int
    """How many entries of the history belonged to the run."""
    left: list[int]
    """Those that are still applied, as indexes among the ones found."""
    undone_before: int
    undone_after: int
    restored: bool
    """None is left, and every read has the value that it had before the run's first act."""
    problem: str | None


class Driver(Protocol):
    """Reaches one component. Invalid arguments raise ArgumentsRejected."""

    async def read(self, name: str, arguments: dict[str, Json]) -> Reading: ...

    async def versions(self) -> dict[str, str]: ...

    async def foresee(self, name: str, arguments: dict[str, Json]) -> Outlook: ...

    async def act(
        self, name: str, arguments: dict[str, Json], expected: dict[str, str], actor: ActorToken
    ) -> Acted:
        """Compare the versions and make the change, with nothing in between."""

    async def undo(self, actor: ActorToken) -> Undone: ...


def checked_manifest(manifest: Manifest) -> Manifest:
    subject = f"manifest {manifest.get('id')!r:.110}"
    valid: Manifest = checked(declaration(manifest, subject), Manifest, subject)
    if problem := _problem(valid):
        raise InvalidValue(f"Invalid {subject}: {problem}.")
    return valid


def _problem(manifest: Manifest) -> str | None:
    tier, reads, acts = manifest["tier"], manifest["reads"], manifest["acts"]
    if manifest.get("sensitive") and reads:
        return "a sensitive component registers no reads"
    for name, act in acts.items():
        if tier == "reads-only" or (tier == "reversible" and act["effect"] != "reversible"):
            return f"the {act['effect']} act {name} exceeds the tier {tier}"
        if act["effect"] == "reversible" and not manifest["history"]:
            return f"the reversible act {name} needs the component's `history`"
        if name in reads:
            return f"{name} is both a read and an act"
    for name, spec in {**reads, **acts}.items():
        if spec["parameters"].get("type") != "object":
            return f"the parameters of {name} must be an object"
        if not isinstance(properties := spec["parameters"].get("properties", {}), dict):
            return f"the `properties` of {name} must be an object"
        if TARGET in properties:
            return f"{name} has a parameter `{TARGET}`, which is reserved for the target"
    return None
