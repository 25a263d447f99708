"""Returns a run whose runtime died. It executes nothing: it only says what is known."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_core import from_json

from ..attachments import build_user_message
from ..delegation.journal import UNKNOWN_EFFECTS, Cause
from ..delegation.summaries import summarize_change
from ..events import (
    CallEnded,
    MessageAdded,
    ResponseEnded,
    ReviewClosed,
    RunEnded,
    RunQueued,
    StepEnded,
    StoredEvent,
)
from ..messages import UserMessage
from ..outcomes import NO_USAGE, CallStatus, Outcome, Remaining, RunResult, Stop, Usage
from ..sub_agents import SUB_AGENT_ACTS

CAUSE = "The page or process ended."

_WITHOUT_EFFECT = ("invalid", "skipped", "refused", "proposed", "stale")
_APPLIED = Cause("orphaned", "It was applied.")


def prompt_of(queued: RunQueued) -> UserMessage | None:
    return None if queued.prompt is None else build_user_message(queued.prompt, queued.files)


@dataclass(slots=True)
class _Call:
    tool: str
    arguments: str = ""
    summary: str = ""
    label: str | None = None
    began: bool = False
    changes: bool = False
    delegated: bool = False
    """A sub-agent began to change something under it."""
    status: CallStatus | None = None
    answered: bool = False


@dataclass(slots=True)
class Orphan:
    """A run that the log leaves open."""

    queued: RunQueued
    started: bool = False
    held: bool = False
    steering: list[UserMessage] = field(default_factory=list)
    """Not yet shown to the model."""
    _prompt_shown: bool = False
    _step: int | None = None
    _streaming: bool = False
    _text: str = ""
    _usage: Usage = NO_USAGE
    _calls: dict[str, _Call] = field(default_factory=dict)
    _step_calls: list[_Call] = field(default_factory=list)
    _reviews: dict[str, None] = field(default_factory=dict)

    @property
    def is_queued_message(self) -> bool:
        queued = self.queued
        return not self.started and queued.prompt is not None and not queued.terms.get("offer")

    def apply(self, event: StoredEvent) -> None:
        if event.type == "run_started":
            self.started = True
        elif event.type == "run_held":
            self.held = True
        elif event.type == "steering_queued":
            self.steering.append(build_user_message(event.text, event.files))
        elif event.type == "message_added" and event.message.role == "user":
            self._prompt_shown, self.steering = True, []  # They are delivered together.
        elif event.type == "step_started":
            self._step, self._streaming, self._step_calls = event.step, True, []
        elif event.type == "response_ended":
            self._streaming = False
            self._text = "" if event.stop == "failed" else event.text
            self._usage += event.usage
        elif event.type == "step_ended":
            self._step = None
        elif event.type == "call_accepted":
            self._calls[event.call] = _Call(event.tool, event.arguments)
            self._step_calls.append(self._calls[event.call])
        elif event.type == "call_started":
            self._calls[event.call].began = True
            self._calls[event.call].changes = event.changes
            self._calls[event.call].summary = event.summary
            self._calls[event.call].label = event.label
        elif event.type == "call_decided" and event.rule == SUB_AGENT_ACTS:
            # A job's sub-agent works under no call of the log's.
            acting = _Call(self.queued.label or "sub-agent", answered=True)
            self._calls.setdefault(event.call, acting).delegated = True
        elif event.type == "call_ended" or (
            event.type == "call_ended_late" and event.call in self._calls
        ):
            self._calls[event.call].status = event.status
            self._calls[event.call].answered = True
        elif event.type == "run_undone":
            for call in self._calls.keys() & event.result.undone:
                self._calls[call].delegated = False
                self._calls[call].changes = False
        elif event.type == "review_opened":
            self._reviews[event.review.id] = None
        elif event.type == "review_closed":
            self._reviews.pop(event.review, None)

    def closing_events(self) -> Iterator[StoredEvent]:
        run, usage = self.queued.run, self._usage
        for review in self._reviews:
            yield ReviewClosed(run, review, "withdrawn", (), None)
        if self._streaming:
            stop: Stop = "broken" if any(call.began for call in self._step_calls) else "failed"
            yield ResponseEnded(run, "", "", stop, Usage(), CAUSE, None)
            usage += Usage()
        for call_id, call in self._calls.items():
            if not call.answered:
                yield _result_for(run, call_id, call)
        if self._step is not None:
            yield StepEnded(run, self._step)
        if self.started:
            if not self._prompt_shown and (prompt := prompt_of(self.queued)):
                yield MessageAdded(run, prompt)
            for message in self.steering:
                yield MessageAdded(run, message)
        applied = tuple(
            _describe_remaining(call_id, call)
            for call_id, call in self._calls.items()
            if call.delegated or (call.changes and call.status not in _WITHOUT_EFFECT)
        )
        outcome: Outcome = "partial" if applied else "aborted"
        yield RunEnded(run, RunResult(self._text, outcome, "orphaned", usage, remaining=applied))


def _result_for(run: str, call_id: str, call: _Call) -> CallEnded:
    status: CallStatus = "abandoned" if call.began else "skipped"
    fate = "had started, so its effects are unknown" if call.began else "never started"
    text = f"{CAUSE} The call {fate}."
    return CallEnded(run, call_id, status, text, text, False, ())


def _describe_remaining(call_id: str, call: _Call) -> Remaining:
    summary = call.summary
    # A sub-agent's call has no summary, and neither has one in the log of an older release.
    with suppress(ValueError):
        summary = summary or summarize_change(call.tool, from_json(call.arguments))
    reason, why, uncertain = _APPLIED if call.status == "succeeded" else UNKNOWN_EFFECTS
    return Remaining(call_id, call.tool, None, why, summary, call.label, reason, uncertain)
