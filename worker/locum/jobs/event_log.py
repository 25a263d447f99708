"""A job's own events: sequenced, copied, bounded, and read by cursor."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from operator import itemgetter
from time import time
from typing import Literal, TypeAlias

from pydantic_core import from_json

from ..errors import InvalidValue, LimitExceeded
from ..values import Json, json_bytes

JobEventType: TypeAlias = Literal[
    "accepted", "started", "progress", "output", "input", "cancelling", "ended"
]

# Progress is kept apart, so that a chatty progress bar cannot push out the output.
_PROGRESS_KEPT = 100
# More events than a runtime can log between two commits.
_GAP_SIZE = 10**9

# The data is kept as JSON, so neither the job nor a reader can change it afterwards.
_Entry: TypeAlias = tuple[int, float, JobEventType, bytes, int]


@dataclass(slots=True)
class JobEvent:
    seq: int
    at: float
    type: JobEventType
    data: Json
    outputs: int = 0
    """How many outputs the job has made, up to and with this event."""


@dataclass(slots=True)
class JobPage:
    events: list[JobEvent]
    cursor: int
    """Pass it as `after` to read on."""
    dropped: int
    """How many events in this stretch are no longer kept."""
    finished: bool
    """The job has ended, and no event follows this page."""


class JobEventLog:
    def __init__(self, max_events: int, max_bytes: int, on_change: Callable[[], None]) -> None:
        self.gap_starts: list[int] = []
        """The last stored `seq` before each recovery. See `add_gap`."""
        self._on_change = on_change
        self.newest = 0
        self.outputs = 0
        """How many there have been, kept or not."""
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: deque[_Entry] = deque()
        self._progress: deque[_Entry] = deque(maxlen=_PROGRESS_KEPT)

    @property
    def dropped(self) -> int:
        return self._count_events(self.newest) - len(self._entries) - len(self._progress)

    def append(self, kind: JobEventType, data: Json = None) -> None:
        encoded = json_bytes(data)
        if len(encoded) > self._max_bytes and kind in ("output", "input"):
            raise LimitExceeded(f"One {kind} is over {self._max_bytes} bytes. Make it a File.")
        self.newest += 1
        self.outputs += kind == "output"
        self._insert((self.newest, time(), kind, encoded, self.outputs))
        self._on_change()
        while len(self._entries) > self._max_events or (
            self._bytes > self._max_bytes and len(self._entries) > 1
        ):
            self._bytes -= len(self._entries.popleft()[3])

    def skip(self, count: int, outputs: int | None = None) -> None:
        """Count events that were dropped before they got here. By default all were outputs."""
        self.newest += count
        self.outputs += count if outputs is None else outputs
        self._on_change()

    def restore(
        self, events: list[JobEvent], newest_seq: int, outputs: int, gap_starts: list[int]
    ) -> None:
        self._entries.clear()
        self._bytes = 0
        for event in events:
            self._insert((event.seq, event.at, event.type, json_bytes(event.data), event.outputs))
        self.newest, self.outputs = newest_seq, outputs
        self.gap_starts = [start for start in gap_starts if start + _GAP_SIZE <= newest_seq]

    def add_gap(self) -> None:
        """Skip each `seq` that the previous runtime may have issued without storing its event.

        A cursor then identifies one position for the job's whole life, or is rejected.
        """
        self.gap_starts.append(self.newest)
        self.newest += _GAP_SIZE
        self._on_change()

    def outputs_through(self, cursor: int) -> int:
        """How many outputs there have been, apart from those that can be read past the cursor."""
        following = bisect_right(self._entries, cursor, key=itemgetter(0))
        if following == len(self._entries):
            return self.outputs
        _, _, kind, _, outputs = self._entries[following]
        return outputs - (kind == "output")

    def read(
        self, after: int, limit: int, *, job_done: bool, max_bytes: float = math.inf
    ) -> JobPage:
        """The page ends with the event that takes it past `max_bytes`."""
        if not 0 <= after <= self.newest:
            raise InvalidValue(f"The cursor {after} is not between 0 and {self.newest}.")
        for start in self.gap_starts:
            if start < after < start + _GAP_SIZE:
                raise InvalidValue(
                    f"The cursor {after} was not stored before the job's previous runtime ended. "
                    f"Read from the cursor {start}, which can repeat outputs: "
                    "each event's `outputs` count identifies them."
                )
        if limit < 1:
            raise InvalidValue("The limit is at least 1.")
        unread = [
            islice(kept, bisect_right(kept, after, key=itemgetter(0)), None)
            for kept in (self._entries, self._progress)
        ]
        events: list[JobEvent] = []
        cursor, size = self.newest, 0
        for seq, at, kind, data, outputs in merge(*unread):
            events.append(JobEvent(seq, at, kind, from_json(data), outputs))
            size += len(data)
            if len(events) == limit or size > max_bytes:
                cursor = seq
                break
        dropped = self._count_events(cursor) - self._count_events(after) - len(events)
        return JobPage(events, cursor, dropped, job_done and cursor == self.newest)

    def _insert(self, entry: _Entry) -> None:
        if entry[2] == "progress":
            self._progress.append(entry)
        else:
            self._entries.append(entry)
            self._bytes += len(entry[3])

    def _count_events(self, cursor: int) -> int:
        return cursor - _GAP_SIZE * sum(start < cursor for start in self.gap_starts)
