"""Escapes the characters with which a model's, tool's or server's text could control a terminal."""

import logging
import re

# Control characters, apart from tab and newline, and those that reorder text.
_CONTROL_CHARS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_chars(text: str) -> str:
    return _CONTROL_CHARS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def escape_log_record(record: logging.LogRecord) -> bool:
    """A logging filter, since a program's handlers, and Python's default, write to its terminal."""
    if _CONTROL_CHARS.search(message := record.getMessage()):
        record.msg, record.args = escape_control_chars(message), ()
    if record.exc_info:
        # A formatter uses `exc_text` in place of formatting `exc_info` again.
        traceback_text = record.exc_text or logging.Formatter().formatException(record.exc_info)
        record.exc_text = escape_control_chars(traceback_text)
    return True
