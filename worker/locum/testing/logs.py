"""Records what sessions log, in a form that can be compared from one run to another."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..events import Event
from ..session import Session
from ..values import json_bytes

_RANDOM_ID = re.compile(r"\b(run|job|file|session|review|call|signed|import|grant)_[0-9a-f]{12}\b")
_HASH = re.compile(r'("prefix":"|"digest":"|untrusted-)[0-9a-f]{24,32}')
_TIME = re.compile(r'"at":[0-9.e+]+')


@contextmanager
def recorded_logs() -> Iterator[dict[Session, list[Event]]]:
    """The events of each session that begins in the block, those of sub-agents included."""
    logs: dict[Session, list[Event]] = {}
    begin = Session.__init__

    def begin_recorded(session: Session, *arguments: Any, **options: Any) -> None:
        begin(session, *arguments, **options)
        logs[session] = list(session.log.events)
        session.log.listen(logs[session].append)

    Session.__init__ = begin_recorded  # type: ignore[assignment]
    try:
        yield logs
    finally:
        Session.__init__ = begin  # type: ignore[method-assign]


def comparable(logs: dict[Session, list[Event]]) -> str:
    """JSON in which only times, random ids and hashes over those ids are normalized."""
    text = json_bytes(list(logs.values())).decode()
    names: dict[str, str] = {}
    for pattern in (_RANDOM_ID, _HASH):
        text = pattern.sub(
            lambda found: names.setdefault(found[0], f"{found[1]}#{len(names)}"), text
        )
    return _TIME.sub('"at":0', text)
