"""Describes a call's change in one line, for a person who has to decide what to do about it."""

import re

from ..values import Json, as_text

_MAX_CHARS = 200
_SENTENCE_END = re.compile(r"\.(?:\s|$)|\n")


def summarize_change(description: str, change: Json) -> str:
    """`change` is the call's preview, or else its arguments."""
    action = _SENTENCE_END.split(description[:_MAX_CHARS], maxsplit=1)[0]
    details = _format_value(change)
    return _to_line(f"{action} ({details})" if details else action)


def summarize_preview(description: str, preview: Json) -> str:
    """A preview's `summary` is in the app's own words, and needs no description."""
    summary = preview.get("summary") if isinstance(preview, dict) else None
    if isinstance(summary, str) and summary.strip():
        return _to_line(summary[: 2 * _MAX_CHARS]).removesuffix(".")
    return summarize_change(description, preview)


def _format_value(value: Json) -> str:
    if not isinstance(value, dict):
        return as_text(value)[:_MAX_CHARS]
    if value.keys() == {"from", "to"}:
        return f"{_format_value(value['from'])} → {_format_value(value['to'])}"
    return ", ".join(f"{name}: {_format_value(each)}" for name, each in value.items())[:_MAX_CHARS]


def _to_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_CHARS else f"{text[: _MAX_CHARS - 1]}…"
