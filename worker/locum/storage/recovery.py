"""Brings a new session to the state that a stored log describes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..attachments import mark_if_imported
from ..delegation.origins import AGENT_PREFIX
from ..delegation.policy import ANY_CONTENT
from ..delegation.terms import Autonomy, checked
from ..events import ModelChanged, PermissionChanged, RunHeld, StoredEvent
from ..history import History
from ..loop import converse
from ..messages import Notice
from ..models.selection import restore_model
from ..outcomes import NO_USAGE, JobStatus
from ..run import Run
from .format import Contents
from .orphans import Orphan, prompt_of

if TYPE_CHECKING:
    from ..session import Session

IMPORTED = "This conversation was imported."


class Past:
    """What a log says, beyond the history."""

    def __init__(self, events: list[StoredEvent]) -> None:
        self.usage = NO_USAGE
        self.permissions: list[PermissionChanged] = []
        self.model: ModelChanged | None = None
        self.notices: list[Notice] = []
        self.jobs: dict[str, JobStatus] = {}
        self.unannounced_jobs: list[str] = []
        self.orphans: dict[str, Orphan] = {}
        open_since: dict[str, int] = {}
        for event in events:
            if event.type == "step_started":
                self.unannounced_jobs.clear()
            elif event.type == "run_queued":
                open_since[event.run] = event.seq
            elif event.type == "run_ended":
                del open_since[event.run]
                self.usage += event.result.usage
            elif event.type == "job_changed":
                self.jobs[event.job.id] = event.job
                self.unannounced_jobs += [event.job.id] * event.job.done
            elif event.type == "notice_queued":
                self.notices.append(event.notice)
                if event.notice.text == IMPORTED:  # The exporter's choices are not this user's.
                    self.permissions = [each for each in self.permissions if each.change != "trust"]
                    self.model = None
            elif event.type == "model_changed":
                self.model = event
            elif event.type == "message_added" and event.message.role == "notice":
                self.notices.clear()  # All that wait are delivered together.
                self.unannounced_jobs.clear()
            elif event.type == "permission_changed":
                if event.change == "autonomy":
                    checked(event.subject, Autonomy, "autonomy")
                self.permissions.append(event)
        for event in events[min(open_since.values(), default=len(events) + 1) - 1 :]:
            if event.type == "run_queued" and open_since.get(event.run) == event.seq:
                self.orphans[event.run] = Orphan(event)
            elif orphan := self.orphans.get(getattr(event, "run", "")):
                orphan.apply(event)


def load(session: "Session", contents: Contents) -> Past:
    """This logs nothing, and starts nothing."""
    past = Past(contents.events)
    session.log.load(contents.events)
    for file_id, file in contents.files.items():
        session.files.put(file, file_id)
    session.usage = past.usage
    if past.model:
        session.use_model(restore_model(past.model, (session.agent.model, session.agent.fallback)))
    session.notices.waiting += past.notices
    for event in _bind_released_trust(past.permissions, contents.events):
        session.permissions.apply(event)
    return past


def _bind_released_trust(
    changes: list[PermissionChanged], events: list[StoredEvent]
) -> Iterator[PermissionChanged]:
    """Migrate `trust` events without a digest: bind each to the content in the history by then."""
    history, applied_count = History(), 0
    for change in changes:
        if change.change == "trust" and change.digest is None:
            for event in events[applied_count : change.seq]:
                history.apply(event)
            applied_count = change.seq
            if change.subject.startswith(AGENT_PREFIX):
                change = replace(change, digest=ANY_CONTENT)
            elif source := history.marks.by_name.get(change.subject):
                change = replace(change, digest=source.digest)
        yield change


def recover(session: "Session", contents: Contents, past: Past) -> None:
    """Settle what the last runtime left open."""
    for orphan in past.orphans.values():
        if orphan.is_queued_message:
            _hold(session, orphan)
            continue
        for event in orphan.closing_events():
            session.log.append(event)
            if event.type == "run_ended":
                session.usage += event.result.usage
    records = [contents.jobs[job_id] for job_id in past.jobs if job_id in contents.jobs]
    session.jobs.restore(records, past.unannounced_jobs, evicted=len(past.jobs) - len(records))


def _hold(session: "Session", orphan: Orphan) -> None:
    queued = orphan.queued
    run = Run(session, queued.run, converse, queued.terms, has_model=True, prompt=prompt_of(queued))
    run.output_tool = session.agent.output
    run.undelivered += orphan.steering
    run.undelivered = mark_if_imported(run.undelivered, session.log.events[queued.seq :])
    session.runs.hold(run)
    if not orphan.held:
        session.log.append(RunHeld(run.id))
