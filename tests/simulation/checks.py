"""What must hold of a runtime's sessions, whatever was done to them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from traceback import format_exception

from locum import Agent, ModelRequest, ScriptedModel, UserMessage
from locum.models import resolve_model
from locum.storage.format import Contents, contents_from, info_from, records_of
from locum.storage.orphans import CAUSE
from locum.storage.recorder import info_of
from locum.storage.recovery import load

from .witness import READS

_ONE_OF_EACH_PROTOCOL = list(map(resolve_model, ("chat:deep", "openai:large", "anthropic:large")))
_WITHOUT_EFFECT = ("invalid", "skipped", "refused", "proposed")
_NUMBER = re.compile(r'\{"n": ?(\d+)\}')
_blank_agent = Agent(ScriptedModel([]))


def require_equal(first, second, what):
    assert first == second, f"{what}: {first!r} is not {second!r}."


def check_replay(session, *, through_bytes):
    """At any moment, the log gives the live state."""
    events = list(session.log.events)
    contents = Contents(session.id, events)
    if through_bytes:
        records = records_of(info_of(session.id, events), events, {}, {})
        contents = contents_from(session.id, records)
    copy = _blank_agent.session()
    past = load(copy, contents)
    live, replayed = session.permissions.standing, copy.permissions.standing
    open_runs = session.runs.open.values()
    pending = [review for orphan in past.orphans.values() for review in orphan._reviews]
    for what, first, second in [
        ("history", copy.history, session.history),
        ("origin marks", list(copy.log.history.marks), list(session.log.history.marks)),
        ("open runs", list(past.orphans), list(session.runs.open)),
        ("reviews", sorted(pending), sorted(each.id for each in session.reviews.pending)),
        ("usage", sum((run._usage for run in open_runs), past.usage), session.usage),
        ("permissions", replayed, replace(live, grants=())),
    ]:
        require_equal(first, second, f"The replayed and the live {what} differ")
    if not session.closed:
        states = {job.id: job.state for job in session.jobs}
        logged = {job.id: job.state for job in past.jobs.values()}
        require_equal(logged, states, "The replayed and the live jobs differ")
        lost = session.jobs._unannounced.keys() - set(past.unannounced_jobs)
        assert not lost, f"Replaying the log loses the notice of {lost}."
    kept = [notice for notice in session.notices.waiting if notice.text.startswith("Notice")]
    assert all(notice in past.notices for notice in kept), "Replaying the log loses a notice."


def check_history(session, provider):
    messages = session.history
    for at, message in enumerate(messages):
        if message.role == "assistant":
            following = messages[at + 1 : at + 1 + len(message.calls)]
            answered = [getattr(each, "call", None) for each in following]
            require_equal(answered, [call.id for call in message.calls], "Results are out of order")
    request = ModelRequest("", [*messages, UserMessage("Go on.")], {}, {}, session.files)
    for model in _ONE_OF_EACH_PROTOCOL if messages else ():
        provider.check(model.protocol, model._encoder().encode(model._fields, request, media=True))


def check_log(session, witness):
    """Everything that was opened is closed once, and the log says what the tools saw."""
    events = defaultdict(list)
    for event in session.log.events:
        events[event.type].append(event)

    def ids(kind, field):
        return sorted(getattr(event, field) for event in events[kind])

    accepted = {event.call: event for event in events["call_accepted"]}
    require_equal(ids("call_accepted", "call"), sorted(accepted), "A call id is used twice")
    require_equal(ids("call_ended", "call"), sorted(accepted), "Not one result for each call")
    require_equal(ids("run_ended", "run"), ids("run_queued", "run"), "Not one end for each run")
    require_equal(ids("step_ended", "run"), ids("step_started", "run"), "A step is left open")
    opened = sorted(event.review.id for event in events["review_opened"])
    require_equal(ids("review_closed", "review"), opened, "Not one end for each review")
    for event in events["call_ended"]:
        if found := _NUMBER.fullmatch(accepted[event.call].arguments):
            _check_result(event, witness.orders[int(found[1])])
    _check_messages(events)
    for event in events["run_ended"]:
        if event.result.outcome == "rolled-back":
            applied = [
                order.n
                for order in witness.orders
                if order.run == event.run and order.tool not in READS
                if order.state == "returned" and not order.undone
            ]
            assert not applied, f"{event.run} says that it was rolled back, but {applied} remain."


def _check_result(event, order):
    what = f"{order.tool}({order.n}) is logged as {event.status}, but it has {order.state}."
    if event.status == "succeeded":
        assert order.state == "returned", what
        value = event.output["job"] if order.tool == "work" else event.output
        require_equal(value, order.job or order.value, f"{event.call} has another's result")
    # A read does not wait for the disk, so a crash can hide that it began.
    elif event.status in _WITHOUT_EFFECT and not (CAUSE in event.text and order.tool in READS):
        # A paused plan's next call is made by the run that resumes it.
        assert order.state == "asked" or order.run not in (None, event.run), what


def _check_messages(events):
    """The model is shown all that the user said to a run that started, once and in order."""
    said = {event.run: [event.prompt] * bool(event.prompt) for event in events["run_queued"]}
    shown = defaultdict(list)
    for event in events["steering_queued"]:
        said[event.run].append(event.text)
    for event in events["message_added"]:
        if event.message.role == "user":
            shown[event.run].append(event.message.text)
    for event in events["run_started"]:
        require_equal(shown[event.run], said[event.run], f"The messages of {event.run} differ")


def check_jobs(session, witness, provider):
    notices = Counter(
        event.message.text.split()[2]
        for event in session.log.events
        if event.type == "message_added" and event.message.text.startswith("The job ")
    )
    seen = {order.job: order.job_state for order in witness.orders}
    # One that outlasts the closing has nobody to tell.
    ended = {e.job.id for e in session.log.events if e.type == "job_changed" and e.job.done}
    for job in session.jobs:
        assert job.done, f"The job {job.id} is still {job.state}."
        if job.state != "lost" and "cannot be saved" not in (job.status().error or ""):
            require_equal(job.state, seen.get(job.id) or "cancelled", "A job's outcome is not real")
        told = notices[job.id] + (job.id in session.jobs._unannounced)
        known = told == 1 or (not told and job.id in provider.jobs_read)
        assert known or job.id not in ended, f"The end of {job.id} has {told} notices."


def check_at_rest(life):
    """With no timer left, whatever is still open must be waiting for the user."""
    live = [job for session in life.sessions for job in session.jobs if not job.done]
    seen = {order.job: order.job_state for order in life.witness.orders}
    running = [job for job in live if job.state != "queued"]
    for job in running:
        waits = seen.get(job.id) == "receiving" and job.state == "running"
        assert waits and not life.witness.inputs_sent[job.id], f"The job {job.id} is stuck."
    full = len(running) >= life.registry.max_running
    assert full or running == live, "A job is queued though there is room for it."
    for session in life.sessions:
        stuck = [run.id for run in session.runs.open.values() if not run.held]
        assert not stuck, f"The runs {stuck} never end."


def check_view(view, session, *, whole):
    """A client has the log's events, with no gap and no repeat."""
    events = session.log.events if whole else session.log.events[: len(view.events)]
    seen = [(event["seq"], event["type"], event["at"]) for event in view.events]
    logged = [(event.seq, event.type, event.at) for event in events]
    require_equal(seen, logged, "A client's events are not the log's")


def check_nothing_is_left(life):
    for client in life.clients:
        unsettled = [method for method, reply in client.requests if not reply.done()]
        assert not unsettled, f"The requests {unsettled} never settle."
        assert not client.far_end.answering and not client.far_end.awaiting_reply
    for task in life.loop.tasks:
        assert task.done(), f"A task is left over: {task}."
        assert not task._log_traceback, "".join(["Nobody saw:", *format_exception(task._exception)])
    assert not life.registry.live, "The registry still has live jobs."
    assert not life.registry.subscribers, "A closed session is still subscribed to the registry."
    assert not life.disk.locks, "A closed session still has its lock."


def check_what_is_stored(life, session):
    """A crash now would lose no change that began, and nothing that a client was told."""
    records = life.disk.records.get(session.recorder._key)
    count = info_from(records["head"]).events if records else 0
    arguments = {}
    for event in session.log.events:
        if event.type == "call_accepted":
            arguments[event.call] = event.arguments
        elif event.type == "call_started" and event.seq > count:
            found = _NUMBER.fullmatch(arguments[event.call])
            order = found and life.witness.orders[int(found[1])]
            if order and order.tool not in READS:
                assert order.state == "asked", f"{order.tool}({order.n}) began unjournalled."
    if not life.disk.has_failed:
        for client in life.clients:
            for view, followed in client.followed.items():
                told = sum(not _is_left_unstored(event, session) for event in view.events)
                assert followed is not session or told <= count, "A client knows what is unstored."


def _is_left_unstored(event, session):
    """Closing ends a held message for its waiters, and the store keeps it for the next opening."""
    if event["type"] != "run_ended" or event["result"]["reason"] != "closed":
        return event["type"] == "session_closed"
    return any(each.type == "run_held" and each.run == event["run"] for each in session.log.events)
