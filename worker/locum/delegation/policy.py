"""The one function that decides whether a call may run. It is pure."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from pydantic_core import from_json

from ..values import Json
from .custody import Escalation
from .origins import Source
from .review import GrantInfo
from .terms import Autonomy, Region, Scope

if TYPE_CHECKING:
    from ..tools import Tool

Verdict: TypeAlias = Literal["allow", "review", "suggest", "deny"]

ANY_CONTENT = "*"
"""In place of a digest: the source is trusted permanently."""


@dataclass(slots=True)
class Assessment:
    """What one call would do, as things stand now."""

    risk: str | None = None
    change: Json = None
    """The concrete change, in the app's own terms."""
    components: tuple[str, ...] = ()
    """The component that is acted on, and then its ancestors."""
    region: Region = field(default_factory=Region)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    """The fingerprint: by component and read, for the target and for all that the actor read."""
    sensitive: bool = False
    arguments: Json = None
    """As the tool will get them, where its schema changes them."""
    drives: "Tool | None" = None
    """A job that the call sends input to. That job's own options apply as well."""

    @property
    def component(self) -> str | None:
        return self.components[0] if self.components else None


@dataclass(slots=True)
class Request:
    tool: "Tool"
    arguments: str
    assessment: Assessment
    _canonical: str | None = None

    def is_same_call(self, other: "Request") -> bool:
        return self.tool is other.tool and self._key() == other._key()

    def _key(self) -> str:
        self._canonical = self._canonical or _canonical(from_json(self.arguments))
        return self._canonical


def _canonical(value: Json) -> str:
    """Unlike ==, this tells true from 1."""
    return json.dumps(value, sort_keys=True)


@dataclass(slots=True, eq=False)
class Approval:
    """Good for one call: these arguments, in this state, until this time."""

    request: Request
    expires: float
    sources_shown: frozenset[tuple[str, str]]
    """By name and digest."""
    shown_with: object
    """The same for all the approvals of one review."""
    moved_by_own_acts: bool = False


@dataclass(frozen=True, slots=True)
class Grant:
    """ "Always allow". It covers the tools as they were, and no new or changed one."""

    tools: Mapping[str, object]
    component: str | None
    expires: float
    info: GrantInfo


@dataclass(slots=True)
class Standing:
    """What holds for every run of a session."""

    app_ceiling: Autonomy = "auto"
    user_ceiling: Autonomy = "auto"
    denied: frozenset[str] = frozenset()
    trusted: set[tuple[str, str]] = field(default_factory=set)
    """By source name and digest."""
    grants: tuple[Grant, ...] = ()

    def get_untrusted(self, sources: Iterable[Source]) -> list[Source]:
        return [
            source
            for source in sources
            if (source.name, source.digest) not in self.trusted
            and (source.name, ANY_CONTENT) not in self.trusted
        ]


@dataclass(slots=True)
class Authorization:
    """What one run may do. None means no limit."""

    ceiling: Autonomy = "auto"
    allow: Collection[str] | None = None
    scope: Sequence[Scope] | None = None
    plan: list[Request] | None = None
    """The planned calls that have not been made yet."""
    approvals: list[Approval] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    rule: str
    reason: str
    escalation: Escalation = "insufficient-scope"
    approval: Approval | None = None

    @property
    def grantable(self) -> bool:
        return self.verdict == "review" and self.rule == "ceiling"


_READ = Decision("allow", "read", "It only reads.")
_AUTO = Decision("allow", "auto", "Autonomy is auto.")
_GRANTED = Decision("allow", "granted", "The user always allows it.")
_DENIED = Decision("deny", "denied", "It is denied in this session.")


def decide(
    request: Request,
    run: Authorization,
    standing: Standing,
    in_context: Iterable[Source],
    now: float,
) -> Decision:
    """The first rule that applies wins, so deny beats suggest, and suggest beats any approval."""
    tool, assessment = request.tool, request.assessment
    mutates = tool.effect != "read"
    untrusted = standing.get_untrusted(in_context)
    driven = assessment.drives or tool
    ceilings = {"The tool": tool.autonomy if driven is tool else driven.autonomy}
    if mutates:
        ceilings["The app"] = standing.app_ceiling
        ceilings["The user"] = standing.user_ceiling
        ceilings["This run"] = run.ceiling

    if standing.denied and not standing.denied.isdisjoint(
        (tool.name, driven.name, *assessment.components)
    ):
        return _DENIED
    if "suggest" in ceilings.values():
        return Decision("suggest", "ceiling", f"{_who(ceilings, 'suggest')} allows only proposals.")
    if untrusted and (driven.sensitive or assessment.sensitive):
        return Decision("suggest", "sensitive", f"It is sensitive. {_in_context(untrusted)}")

    if mutates and untrusted:
        needed = Decision("review", "untrusted", _in_context(untrusted))
    elif driven.effect == "irreversible":
        needed = Decision("review", "irreversible", "It cannot be undone.")
    elif mutates and run.plan is not None and planned_as(request, run.plan) is None:
        needed = Decision("review", "out-of-plan", "It is not in the plan.", "out-of-plan")
    elif run.allow is not None and tool.name not in run.allow and not tool.always_listed:
        needed = Decision("review", "not-allowed", "It is not on this run's allowlist.")
    elif mutates and run.scope is not None and not _in_scope(request, run):
        needed = Decision("review", "out-of-scope", "It is outside this run's write scope.")
    elif assessment.risk:
        needed = Decision("review", "risk", assessment.risk)
    elif "review" not in ceilings.values():
        return _AUTO if mutates else _READ
    elif any(_covers(grant, request, now) for grant in standing.grants):
        return _GRANTED
    else:
        needed = Decision("review", "ceiling", f"{_who(ceilings, 'review')} requires review.")

    for approval in run.approvals:
        # Content that arrived after the approval was not in front of the person who gave it.
        informed = not mutates or all(
            (source.name, source.digest) in approval.sources_shown for source in untrusted
        )
        if informed and now < approval.expires and _still_describes(approval, request):
            return Decision("allow", "approved", "A person approved it.", approval=approval)
    return needed


def planned_as(request: Request, plan: Sequence[Request]) -> Request | None:
    return next((planned for planned in plan if planned.is_same_call(request)), None)


def _still_describes(approval: Approval, request: Request) -> bool:
    then, now = approval.request.assessment, request.assessment
    if then.component != now.component or not approval.request.is_same_call(request):
        return False
    drifted = any(
        now.versions.get(component, {}) != versions for component, versions in then.versions.items()
    )
    if drifted and (now.change is None or request.tool.effect == "irreversible"):
        return False  # A preview is absent, or too little to go on.
    # The person saw the acts that came before this one, so their effect on it is no surprise.
    expected = approval.moved_by_own_acts and not drifted
    return expected or _canonical(then.change) == _canonical(now.change)


def _in_scope(request: Request, run: Authorization) -> bool:
    components, region = request.assessment.components, request.assessment.region
    if not components:
        # Nobody knows what a plain tool writes, so it has to be allowed by name.
        return run.allow is not None and request.tool.name in run.allow
    return any(
        _contains(scope, region if scope["component"] == components[0] else {})
        for scope in run.scope or ()
        if scope["component"] in components
    )


def _contains(scope: Scope, region: Region) -> bool:
    if "part" in scope and scope["part"] != region.get("part"):
        return False
    if "range" not in scope:
        return True
    start, end = scope["range"]
    return "range" in region and all(start <= edge <= end for edge in region["range"])


def _covers(grant: Grant, request: Request, now: float) -> bool:
    return (
        now < grant.expires
        and grant.tools.get(request.tool.name) == request.tool.declaration()
        and grant.component in (None, request.assessment.component)
    )


def _who(ceilings: Mapping[str, Autonomy], level: Autonomy) -> str:
    return next(who for who, ceiling in ceilings.items() if ceiling == level)


def _in_context(untrusted: list[Source]) -> str:
    names = dict.fromkeys(source.name for source in untrusted)
    return f"Untrusted content from {', '.join(names)} is in the context."
