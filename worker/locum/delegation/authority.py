"""Applies the policy to one run, and turns a person's answers into approvals."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import Declined
from ..files import Files
from ..values import Json, json_object
from .origins import Marks, Source
from .policy import Approval, Authorization, Decision, Request, decide, planned_as
from .review import ReviewItem, ReviewKind
from .terms import Terms

if TYPE_CHECKING:
    from ..run import Run

APPROVAL_SECONDS = 300


class Authority:
    def __init__(self, run: "Run", terms: Terms) -> None:
        ceiling = terms.get("autonomy", "auto" if run.initiative == "user" else "review")
        self.authorization = Authorization(ceiling, terms.get("allow"), terms.get("scope"))
        self.marks = Marks()
        """Untrusted content that reached this run by a way other than the history."""
        self._run = run
        self._shown_with: dict[str, object] = {}
        self._standing = run.session.permissions.standing
        self._history_marks = run.session.log.history.marks
        self._clock = asyncio.get_running_loop().time

    def in_context(self) -> Iterable[Source]:
        history = self._history_marks
        if not self.marks.by_name:
            return history
        return [*history, *(source for source in self.marks if source not in history)]

    def untrusted(self) -> list[Source]:
        return self._standing.get_untrusted(self.in_context())

    def decide(self, request: Request) -> Decision:
        run, standing = self.authorization, self._standing
        now = self._clock() if run.approvals or standing.grants else 0.0
        return decide(request, run, standing, self.in_context(), now)

    def use(self, call_id: str, request: Request, decision: Decision) -> None:
        """An approval, or a place in the plan, serves one call, whichever rule allowed it."""
        run = self.authorization
        if run.approvals:
            matching = (each for each in run.approvals if each.request.is_same_call(request))
            if approval := decision.approval or next(matching, None):
                run.approvals.remove(approval)
                self._shown_with[call_id] = approval.shown_with
        if run.plan and (planned := planned_as(request, run.plan)):
            run.plan[:] = [other for other in run.plan if other is not planned]

    def objection_since(
        self, request: Request, decision: Decision, in_context: Iterable[Source]
    ) -> str | None:
        """Why a call that was allowed no longer is, by what the user has changed since."""
        approvals = [decision.approval] if decision.approval else []
        run = replace(self.authorization, plan=None, approvals=approvals)
        again = decide(request, run, self._standing, in_context, now=0.0)
        return None if again.verdict == "allow" else again.reason

    def drop_unused_approvals(self) -> None:
        """Those of a step end with it. Only a plan's last for the run."""
        run = self.authorization
        if run.approvals:
            planned = set(map(id, run.plan or ()))
            run.approvals[:] = [each for each in run.approvals if id(each.request) in planned]

    async def review(
        self, kind: ReviewKind, asked: Mapping[str, tuple[Request, Decision]]
    ) -> set[str]:
        """Put the requests before a person together, and return the ids of those approved."""
        session = self._run.session
        items = [
            ReviewItem(
                id=item_id,
                tool=request.tool.name,
                arguments=_as_it_will_run(request, session.files),
                reason=decision.reason,
                component=request.assessment.component,
                change=request.assessment.change,
                grantable=decision.grantable,
            )
            for item_id, (request, decision) in asked.items()
        ]
        shown = frozenset((source.name, source.digest) for source in self.untrusted())
        escalation = None if kind == "plan" else next(iter(asked.values()))[1].escalation
        subject = "A plan needs" if kind == "plan" else "The agent needs"
        resolution = await self._run.escalations.review(
            kind, escalation, f"{subject} approval.", items
        )
        # This task resumes a turn after the answer, and a revocation may have come in between.
        is_revoked = any(
            event.type == "permission_changed" and event.change in ("revoke", "autonomy")
            for event in session.log.events[resolution.seq :]
        )
        for item_id in resolution.approved:
            request, decision = asked[item_id]
            self.authorization.approvals.append(
                Approval(request, self._clock() + APPROVAL_SECONDS, shown, resolution)
            )
            if resolution.always and decision.grantable and not is_revoked:
                session.permissions.grant(request, resolution.always)
        return set(resolution.approved)

    async def review_fetch(self, item: ReviewItem) -> None:
        message = "A network request needs approval."
        resolution = await self._run.escalations.review(
            "fetch", "insufficient-scope", message, [item]
        )
        if not resolution.approved:
            raise Declined("The user rejected the request to this URL.")

    def follow_own_act(
        self, call_id: str, component: str, before: dict[str, str], after: dict[str, str]
    ) -> None:
        """An act is no drift for the approvals that were given together with it."""
        shown_with = self._shown_with.pop(call_id, None)
        for approval in self.authorization.approvals if shown_with else ():
            versions = approval.request.assessment.versions
            if approval.shown_with is shown_with and versions.get(component) == before:
                versions[component] = after
                approval.moved_by_own_acts = True


def _as_it_will_run(request: Request, files: Files) -> Json:
    """With the defaults filled in, so that a review hides nothing."""
    properties = request.tool.parameters.get("properties", {})
    defaults = {
        name: each["default"]
        for name, each in properties.items()
        if isinstance(each, dict) and "default" in each
    }
    shown = request.assessment.arguments
    return defaults | json_object(request.arguments, "arguments", files) if shown is None else shown
