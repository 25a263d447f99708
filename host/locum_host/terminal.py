"""Text from models, tools and pages stays text on a terminal."""

import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from locum.control_chars import escape_control_chars


def tell(text: str) -> None:
    print(escape_control_chars(text), file=sys.stderr, flush=True)


def escape_standard_streams() -> None:
    """Escape all text that this process prints: logs, warnings and tracebacks, from any library."""
    sys.stdout, sys.stderr = _EscapingStream(sys.stdout), _EscapingStream(sys.stderr)
    os.environ["PYTHON_COLORS"] = "0"  # Python's tracebacks ask the descriptor, not `isatty`.


class _EscapingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escape_control_chars(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        """False, so that libraries write no colour codes, which would be escaped too."""
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
