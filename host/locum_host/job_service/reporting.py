"""Answers a poll with what its jobs have done past their cursors."""

from collections.abc import Iterator

from pydantic_core import to_json

from locum import Job
from locum.delegation.escalation import HOW_TO_REVIEW
from locum.jobs.job import PAGE_EVENTS
from locum.remote.hosted_messages import Poll, Report, Reports
from locum.remote.parcels import Parcel, pack
from locum.values import Json

from .user_jobs import UserJobs

_BYTES_PER_JOB = 2**19
_BYTES_PER_ANSWER = 2 * 2**20
# `accepted` and `started`, of which the Worker has its own.
_OPENING_EVENTS = 2
_NOBODY_TO_ASK = (
    "This job runs on the native host, where nobody can be asked. "
    "Pass what it needs as arguments or input."
)


def news_of(jobs: UserJobs, poll: Poll) -> Iterator[tuple[str, Job | None, int]]:
    for job_id, cursor in poll["cursors"].items():
        job, after = jobs.find(job_id), cursor if poll["epoch"] == jobs.epoch else 0
        if job is None or job.done or job.event_log.newest != after:
            yield job_id, job, after


def reports(jobs: UserJobs, poll: Poll) -> Reports:
    answer: Reports = {"epoch": jobs.epoch, "reports": {}}
    size = 0
    for job_id, job, after in news_of(jobs, poll):
        report = answer["reports"][job_id] = _report(jobs, job, after) if job else None
        size += len(to_json(report))
        if size > _BYTES_PER_ANSWER:
            break
    return answer


def _report(jobs: UserJobs, job: Job, after: int) -> Report:
    def packed(value: Json) -> Parcel:
        parcel = pack(value, job.files)
        jobs.note_files(job.id, parcel)
        return parcel

    log = job.event_log
    page = log.read(after, PAGE_EVENTS, job_done=job.done, max_bytes=_BYTES_PER_JOB)
    opening = set(range(after + 1, min(page.cursor, _OPENING_EVENTS) + 1))
    report: Report = {
        "events": [
            (event.type, packed(event.data))
            for event in page.events
            if event.type == "progress" or event.type == "output"
        ],
        "cursor": page.cursor,
        "dropped": page.dropped - len(opening - {event.seq for event in page.events}),
        "outputs": log.outputs_through(page.cursor),
        "marks": {source.name: source.origin for source in job.context.sources},
        "end": None,
    }
    if page.finished:
        end = job.status()
        error = end.error and end.error.replace(HOW_TO_REVIEW, _NOBODY_TO_ASK)
        report["end"] = {
            "state": end.state,
            "result": packed(end.result),
            "error": error,
            "delivered_inputs": list(job.inputs.delivered_ids),
            "has_files": jobs.has_files(job.id),
        }
    return report
