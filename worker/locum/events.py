"""Every change in a session is one of these events."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .delegation.custody import Custody, Escalation
from .delegation.origins import Source
from .delegation.policy import Verdict
from .delegation.review import Closure, Review
from .delegation.terms import Initiative, Terms
from .files import FileRef
from .messages import Message, Native, Notice, UserMessage
from .outcomes import CallStatus, JobStatus, Progress, RunResult, Stop, UndoResult, Usage
from .values import Json


@dataclass(slots=True)
class Stored:
    """An event that the log keeps. The log sets `seq` (from 1) and `at` (Unix seconds)."""

    seq: int = field(default=0, kw_only=True)
    at: float = field(default=0.0, kw_only=True)


@dataclass(slots=True)
class HistorySeeded(Stored):
    messages: tuple[Message, ...]
    type: Literal["history_seeded"] = "history_seeded"


@dataclass(slots=True)
class RunQueued(Stored):
    run: str
    prompt: str | None
    label: str | None
    initiative: Initiative
    has_model: bool
    continues: str | None
    """The paused or unsent run that this one resumes."""
    files: tuple[FileRef, ...]
    terms: Terms
    type: Literal["run_queued"] = "run_queued"


@dataclass(slots=True)
class RunHeld(Stored):
    """A queued message was recovered, and waits until the user resumes or withdraws it."""

    run: str
    type: Literal["run_held"] = "run_held"


@dataclass(slots=True)
class NoticeQueued(Stored):
    notice: Notice
    type: Literal["notice_queued"] = "notice_queued"


@dataclass(slots=True)
class RunStarted(Stored):
    run: str
    type: Literal["run_started"] = "run_started"


@dataclass(slots=True)
class SteeringQueued(Stored):
    run: str
    text: str
    files: tuple[FileRef, ...] = ()
    type: Literal["steering_queued"] = "steering_queued"


@dataclass(slots=True)
class MessageAdded(Stored):
    run: str
    message: UserMessage | Notice
    type: Literal["message_added"] = "message_added"


@dataclass(slots=True)
class StepStarted(Stored):
    run: str
    step: int
    model: str
    type: Literal["step_started"] = "step_started"


@dataclass(slots=True)
class ResponseEnded(Stored):
    run: str
    text: str
    reasoning: str
    stop: Stop
    usage: Usage
    error: str | None
    native: Native | None
    type: Literal["response_ended"] = "response_ended"


@dataclass(slots=True)
class Compacted(Stored):
    """From here on the model sees `replacement` in place of the first `replaced` messages."""

    run: str
    replaced: int
    replacement: tuple[Message, ...]
    type: Literal["compacted"] = "compacted"


@dataclass(slots=True)
class RetryScheduled(Stored):
    """The failed response before this one is void: take back any of its text that is shown."""

    run: str
    model: str
    error: str
    type: Literal["retry_scheduled"] = "retry_scheduled"


@dataclass(slots=True)
class CallAccepted(Stored):
    run: str
    call: str
    tool: str
    arguments: str
    type: Literal["call_accepted"] = "call_accepted"


@dataclass(slots=True)
class CallStarted(Stored):
    run: str
    call: str
    changes: bool
    """Whether it may change something. If so, it waits until this event is stored."""
    summary: str = ""
    """What it changes, so that recovery can name it."""
    label: str | None = None
    """Of the component that it acts on."""
    type: Literal["call_started"] = "call_started"


@dataclass(slots=True)
class CallEnded(Stored):
    run: str
    call: str
    status: CallStatus
    text: str
    """What the model is told."""
    output: Json
    """The whole value, or the whole error message."""
    shortened: bool
    sources: tuple[Source, ...]
    files: tuple[FileRef, ...] = ()
    type: Literal["call_ended"] = "call_ended"


@dataclass(slots=True)
class CallEndedLate(Stored):
    """The real outcome of an abandoned call. The history keeps what the model was told."""

    run: str
    call: str
    status: CallStatus
    output: Json
    type: Literal["call_ended_late"] = "call_ended_late"


@dataclass(slots=True)
class StepEnded(Stored):
    run: str
    step: int
    type: Literal["step_ended"] = "step_ended"


@dataclass(slots=True)
class RunEnded(Stored):
    run: str
    result: RunResult
    type: Literal["run_ended"] = "run_ended"


@dataclass(slots=True)
class CustodyChanged(Stored):
    run: str
    custody: Custody
    escalation: Escalation | None
    type: Literal["custody_changed"] = "custody_changed"


@dataclass(slots=True)
class RunAuthorized(Stored):
    """Logged before anything executes."""

    run: str
    terms: Terms
    type: Literal["run_authorized"] = "run_authorized"


@dataclass(slots=True)
class CallDecided(Stored):
    run: str
    call: str
    verdict: Verdict
    rule: str
    reason: str
    type: Literal["call_decided"] = "call_decided"


@dataclass(slots=True)
class ReviewOpened(Stored):
    run: str
    review: Review
    type: Literal["review_opened"] = "review_opened"


@dataclass(slots=True)
class ReviewClosed(Stored):
    run: str
    review: str
    how: Closure
    approved: tuple[str, ...]
    value: Json
    type: Literal["review_closed"] = "review_closed"


@dataclass(slots=True)
class PermissionChanged(Stored):
    change: Literal["autonomy", "deny", "trust", "revoke-trust", "grant", "revoke"]
    subject: str
    seconds: float | None = None
    digest: str | None = None
    """For `trust`: that of the content, or `*` for all content of the source."""
    type: Literal["permission_changed"] = "permission_changed"


@dataclass(slots=True)
class ModelChanged(Stored):
    model: str
    upstream: str | None
    is_named: bool
    """It was chosen by a string, so `model` is enough to create it again."""
    type: Literal["model_changed"] = "model_changed"


@dataclass(slots=True)
class RunUndone(Stored):
    run: str
    result: UndoResult
    rollback: bool
    type: Literal["run_undone"] = "run_undone"


@dataclass(slots=True)
class JobChanged(Stored):
    """A job's state changed. Its progress and output are in the job's own bounded log."""

    job: JobStatus
    type: Literal["job_changed"] = "job_changed"


@dataclass(slots=True)
class SessionClosed(Stored):
    type: Literal["session_closed"] = "session_closed"


@dataclass(slots=True)
class TextDelta:
    run: str
    text: str
    type: Literal["text_delta"] = "text_delta"


@dataclass(slots=True)
class ReasoningDelta:
    run: str
    text: str
    type: Literal["reasoning_delta"] = "reasoning_delta"


@dataclass(slots=True)
class CallProgress:
    run: str
    call: str
    progress: Progress
    type: Literal["call_progress"] = "call_progress"


@dataclass(slots=True)
class StorageChanged:
    """Saving the session has begun to fail, or works again."""

    error: str | None
    saved_seq: int
    """That of the last event that is stored."""
    type: Literal["storage_changed"] = "storage_changed"


StoredEvent: TypeAlias = (
    HistorySeeded
    | RunQueued
    | RunHeld
    | NoticeQueued
    | RunStarted
    | SteeringQueued
    | MessageAdded
    | StepStarted
    | ResponseEnded
    | RetryScheduled
    | Compacted
    | CallAccepted
    | CallStarted
    | CallEnded
    | CallEndedLate
    | StepEnded
    | RunEnded
    | CustodyChanged
    | RunAuthorized
    | CallDecided
    | ReviewOpened
    | ReviewClosed
    | PermissionChanged
    | ModelChanged
    | RunUndone
    | JobChanged
    | SessionClosed
)
StreamedEvent: TypeAlias = TextDelta | ReasoningDelta | CallProgress | StorageChanged
Event: TypeAlias = StoredEvent | StreamedEvent
