"""Queues a message again whose run ended before it started."""

from typing import TYPE_CHECKING

from .attachments import build_user_message, mark_if_imported
from .delegation.terms import Terms
from .events import RunQueued, SteeringQueued, StoredEvent
from .loop import converse
from .run import Run

if TYPE_CHECKING:
    from .session import Session


def requeue_message(session: "Session", unsent_id: str, run_id: str | None) -> Run | None:
    """Return a linked run with the same text, files, terms and steering messages.

    Return None unless `unsent_id` names an unsent message. The log is the only state, so a message
    is sent at most once, whatever the number of clients and reloads.
    """
    queued, steering = _find_unsent_message(session.log.events, unsent_id)
    if queued is None or queued.prompt is None or unsent_id in session.runs.open:
        return None
    terms: Terms = {**queued.terms, "offer": False, "initiative": queued.initiative}
    for file in (*queued.files, *(file for event in steering for file in event.files)):
        session.files.get(file)  # Raises NotFound for a removed file, before a run exists.
    prompt = build_user_message(queued.prompt, queued.files)
    run = session.runs.add(
        run_id, converse, terms, has_model=True, prompt=prompt, continues=unsent_id
    )
    run.output_tool = session.agent.output
    for event in steering:
        run.steer(event.text, files=event.files)
    run.undelivered = mark_if_imported(run.undelivered, session.log.events[queued.seq :])
    return run


def _find_unsent_message(
    events: list[StoredEvent], run_id: str
) -> tuple[RunQueued | None, list[SteeringQueued]]:
    steering: list[SteeringQueued] = []
    for event in reversed(events):
        if event.type == "run_queued" and event.run == run_id:
            return event, steering[::-1]
        if event.type == "steering_queued" and event.run == run_id:
            steering.append(event)
        elif (
            (event.type == "run_queued" and event.continues == run_id)
            or (event.type == "run_started" and event.run == run_id)
            or (
                event.type == "run_ended"
                and event.run == run_id
                and event.result.reason == "withdrawn"
            )
        ):
            break
    return None, []
