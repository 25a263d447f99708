"""The one stored format: as records in a store, and as JSON Lines in an export."""

import re
from binascii import crc32
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, from_json, to_json

from ..errors import LimitExceeded, StorageError
from ..events import StoredEvent
from ..failures import failing_fast, invalid
from ..files import File
from ..jobs.record import JobRecord
from ..remote.parcels import PackedFile, packed_file, unpacked_file
from ..values import MAX_DEPTH, json_bytes, portable_record
from .store import HEAD

FORMAT = 2
"""Format 2 only adds events and fields with defaults, so one parser reads format 1 too."""
MAX_IMPORT_BYTES = 2**30


_CHECKSUM_BYTES = 4
_LINE = re.compile(rb"\S.*")
_Events = list[Annotated[StoredEvent, Field(discriminator="type")]]


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    title: str = ""
    """The start of the first message."""
    updated: float = 0.0
    events: int = 0
    problem: str | None = None
    """Why it cannot be opened."""


@dataclass(slots=True)
class Contents:
    id: str
    events: list[StoredEvent] = field(default_factory=list)
    files: dict[str, File] = field(default_factory=dict)
    jobs: dict[str, JobRecord] = field(default_factory=dict)


@dataclass(slots=True)
class _FileLine:
    id: str
    content: PackedFile
    type: Literal["file"] = "file"


@dataclass(slots=True)
class _JobLine:
    record: JobRecord
    type: Literal["job_record"] = "job_record"


_AnyLine = Annotated[StoredEvent | _FileLine | _JobLine, Field(discriminator="type")]


def records_of(
    info: SessionInfo,
    new_events: list[StoredEvent],
    files: Mapping[str, File | None],
    jobs: Mapping[str, JobRecord | None],
) -> dict[str, bytes | None]:
    """What one commit writes."""
    records: dict[str, bytes | None] = {HEAD: _head(info)}
    if new_events:
        records[f"log/{new_events[0].seq:012d}"] = json_bytes(new_events)
    for name, file in files.items():
        label = to_json([file.name, file.media_type]) if file else b""
        records[f"file/{name}"] = label + b"\n" + file.data if file else None
    for name, record in jobs.items():
        records[f"job/{name}"] = json_bytes(record) if record else None
    return {name: content and _checksum(content) + content for name, content in records.items()}


def info_from(head: bytes) -> SessionInfo:
    content = _verified(HEAD, head)
    _require_known_format(content)
    info: SessionInfo = _parsed(SessionInfo, content, HEAD)
    return info


def contents_from(session_id: str, records: Mapping[str, bytes]) -> Contents:
    expected = info_from(records.get(HEAD, b"")).events
    contents, commits = Contents(session_id), []
    for name in sorted(records):
        content = _verified(name, records[name])
        kind, _, key = name.partition("/")
        if kind == "log":
            commits.append(content[1:-1])
        elif kind == "job":
            contents.jobs[key] = _parsed(JobRecord, content, name)
        elif kind == "file":
            label, _, data = content.partition(b"\n")
            contents.files[key] = File(data, *_parsed(tuple[str, str], label, name))
    contents.events = _parsed(_Events, b"[%b]" % b",".join(commits), "log")
    _require_all(contents.events, expected)
    return contents


def exported(info: SessionInfo, contents: Contents) -> bytes:
    lines: Iterable[object] = (
        *contents.events,
        *map(_JobLine, contents.jobs.values()),
        *(_FileLine(name, packed_file(file)) for name, file in contents.files.items()),
    )
    counts = {"files": len(contents.files), "jobs": len(contents.jobs)}
    return b"\n".join([_head(info, counts), *map(json_bytes, lines), b""])


def imported(data: bytes) -> Contents:
    if len(data) > MAX_IMPORT_BYTES:
        raise LimitExceeded(f"An export is at most {MAX_IMPORT_BYTES // 2**20} MiB.")
    lines = _LINE.finditer(data := data.removeprefix(b"\xef\xbb\xbf"))
    first = next((found[0] for found in lines), b"")
    head = _require_known_format(first)
    info = _parsed(SessionInfo, first, "line 1")
    contents = Contents(info.id)
    validator = _validator(_AnyLine)
    for found in lines:
        try:
            line = validator.validate_json(text := found[0])
            if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
                portable_record(from_json(text))  # Stored, a deeper one might not be read again.
            if isinstance(line, _FileLine):
                contents.files[line.id] = unpacked_file(line.content)
            elif isinstance(line, _JobLine):
                contents.jobs[line.record.status.id] = line.record
            else:
                contents.events.append(line)
        except ValueError as error:
            number = data.count(b"\n", 0, found.start()) + 1
            if isinstance(error, ValidationError):
                raise StorageError(str(invalid(f"line {number}", error))) from None
            raise StorageError(f"Invalid line {number}: {str(error).rstrip('.')}.") from None
    _require_all(contents.events, info.events)
    if (len(contents.files), len(contents.jobs)) != (head.get("files"), head.get("jobs")):
        raise StorageError("Some of its files or jobs are missing.")
    return contents


def _head(info: SessionInfo, further: Mapping[str, int] | None = None) -> bytes:
    fields = {"id": info.id, "title": info.title, "updated": info.updated, "events": info.events}
    return json_bytes({"locum": "session", "format": FORMAT, **fields, **(further or {})})


def _require_known_format(content: bytes) -> dict[str, Any]:
    try:
        head = from_json(content)
    except ValueError:
        head = None
    if not isinstance(head, dict) or head.get("locum") != "session":
        raise StorageError("It does not begin as a Locum session in UTF-8 does.")
    if head.get("format") not in (1, FORMAT):
        raise StorageError(
            f"It is in format {head.get('format')!r:.20}, and this Locum reads formats 1 to "
            f"{FORMAT}. Upgrade Locum."
        )
    return head


def _require_all(events: list[StoredEvent], expected: int) -> None:
    whole = next((at for at, event in enumerate(events) if event.seq != at + 1), len(events))
    if whole != expected or whole != len(events):
        raise StorageError(f"It should have {expected} events, and breaks off after {whole}.")


def _checksum(content: bytes) -> bytes:
    return crc32(content).to_bytes(_CHECKSUM_BYTES)


def _verified(name: str, record: bytes) -> bytes:
    content = record[_CHECKSUM_BYTES:]
    if record[:_CHECKSUM_BYTES] != _checksum(content):
        raise StorageError(f"Its record {name} is damaged.")
    return content


def _parsed(annotation: Any, content: bytes, name: str) -> Any:
    try:
        return _validator(annotation).validate_json(content)
    except ValidationError as error:
        raise StorageError(str(invalid(name, error))) from None


@cache
def _validator(annotation: Any) -> SchemaValidator:
    return failing_fast(TypeAdapter(annotation).core_schema)
