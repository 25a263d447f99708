"""What the user has lowered, denied, trusted or always allowed in a session."""

import asyncio
from dataclasses import dataclass
from time import time
from typing import TYPE_CHECKING, cast

from ..events import PermissionChanged
from ..failures import logger
from ..ids import new_id
from .origins import AGENT_PREFIX, Source
from .policy import ANY_CONTENT, Grant, Request, Standing
from .review import Always, GrantInfo
from .terms import LEVELS, Autonomy, checked

if TYPE_CHECKING:
    from ..session import Session

DEFAULT_GRANT_SECONDS = 3_600


@dataclass(frozen=True, slots=True)
class TrustInfo:
    source: str
    permanent: bool


@dataclass(frozen=True, slots=True)
class PermissionList:
    autonomy: Autonomy
    """The user's ceiling."""
    denied: tuple[str, ...]
    trusted: tuple[TrustInfo, ...]
    grants: tuple[GrantInfo, ...]


class Permissions:
    def __init__(self, session: "Session") -> None:
        self.standing = Standing(app_ceiling=session.agent.autonomy)
        self._session = session

    def list(self) -> PermissionList:
        standing, now = self.standing, asyncio.get_running_loop().time()
        names = sorted({name for name, _ in standing.trusted})
        return PermissionList(
            standing.user_ceiling,
            tuple(sorted(standing.denied)),
            tuple(TrustInfo(name, (name, ANY_CONTENT) in standing.trusted) for name in names),
            tuple(grant.info for grant in standing.grants if grant.expires > now),
        )

    def set_autonomy(self, level: Autonomy) -> None:
        """Set the user's ceiling, below the app's. Lowering it revokes all grants."""
        level = checked(level, Autonomy, "autonomy")
        if self.standing.grants and LEVELS.index(level) < LEVELS.index(self.standing.user_ceiling):
            self.revoke_grants()
        self._commit(PermissionChanged("autonomy", level))

    def deny(self, name: str) -> None:
        """Refuse a tool, or everything on a component, for the rest of the session."""
        self._commit(PermissionChanged("deny", checked(name, str, "name")))

    def trust(self, source: Source | str, *, permanent: bool = False) -> None:
        """Trust a source's content. New content from it is untrusted again.

        Args:
            source: One of `review.sources`, for the content that the review showed. Or a
                source's name, for its content that is in the session now.
            permanent: Trust its future content too.
        """
        self._session.require_open()
        name = source.name if isinstance(source, Source) else checked(source, str, "source")
        if permanent or name.startswith(AGENT_PREFIX):
            digests = {ANY_CONTENT}
        elif isinstance(source, Source) and source.digest:
            digests = {source.digest}
        else:
            digests = self._get_current_digests(name)
        if not digests:
            logger.warning(
                "Nothing was trusted: the session has no content from %r. "
                "To trust its future content, pass permanent=True.",
                name,
            )
        for digest in sorted(digests):
            self._commit(PermissionChanged("trust", name, digest=digest))

    def revoke_trust(self, source: str) -> None:
        """Treat all content of the source with this name as untrusted again."""
        self._commit(PermissionChanged("revoke-trust", checked(source, str, "source")))

    def revoke_grant(self, grant_id: str) -> None:
        """Revoke one of `list().grants`. One that has expired or is revoked changes nothing."""
        if any(grant.info.id == grant_id for grant in self.standing.grants):
            self._commit(PermissionChanged("revoke", grant_id))

    def revoke_grants(self) -> None:
        self._commit(PermissionChanged("revoke", "session"))

    # The rest is for runs, forks, sub-agents and recovery.

    def apply(self, event: PermissionChanged) -> None:
        """A `grant` event changes nothing: a grant is bound to the tools of one runtime."""
        standing, subject = self.standing, event.subject
        if event.change == "autonomy":
            standing.user_ceiling = cast(Autonomy, subject)
        elif event.change == "deny":
            standing.denied |= {subject}
        elif event.change == "trust" and event.digest:
            standing.trusted.add((subject, event.digest))
        elif event.change == "revoke-trust":
            standing.trusted = {each for each in standing.trusted if each[0] != subject}
        elif event.change == "revoke":
            standing.grants = tuple(
                grant for grant in standing.grants if subject not in ("session", grant.info.id)
            )

    def inherit_change(self, event: PermissionChanged) -> None:
        """Repeat a change of the parent session, and log it for this session's own sub-agents."""
        if event.change == "autonomy":
            self.set_autonomy(cast(Autonomy, event.subject))
        elif event.change == "revoke":
            self.revoke_grants()
        elif event.change != "grant":
            self._commit(PermissionChanged(event.change, event.subject, digest=event.digest))

    def grant(self, request: Request, always: Always) -> None:
        component, scope = request.assessment.component, always["scope"]
        if scope == "session":
            component, subject = None, "session"
        elif scope == "component" and component:
            subject = f"component:{component}"
        else:
            scope, subject = "act", f"tool:{request.tool.name}"
        tools = [request.tool] if scope == "act" else self._session.tools.own.values()
        seconds = always.get("seconds", DEFAULT_GRANT_SECONDS)
        now = asyncio.get_running_loop().time()
        declarations = {tool.name: tool.declaration() for tool in tools}
        info = GrantInfo(new_id("grant"), scope, subject, time() + seconds)
        granted = Grant(declarations, component, now + seconds, info)
        self.standing.grants = (
            *(old for old in self.standing.grants if old.expires > now),
            granted,
        )
        self._session.log.append(PermissionChanged("grant", subject, seconds))

    def restrict_like(self, other: "Permissions") -> None:
        """A fork keeps what was lowered or denied, and nothing that was trusted or granted."""
        if other.standing.user_ceiling != "auto":
            self.set_autonomy(other.standing.user_ceiling)
        for name in sorted(other.standing.denied):
            self.deny(name)

    def _commit(self, event: PermissionChanged) -> None:
        self._session.require_open()
        self.apply(event)
        self._session.log.append(event)

    def _get_current_digests(self, name: str) -> set[str]:
        session = self._session
        sources = (
            *session.log.history.marks,
            *(source for run in session.runs.open.values() for source in run.authority.marks),
            *(source for review in session.reviews.pending for source in review.sources),
        )
        return {source.digest for source in sources if source.name == name}
