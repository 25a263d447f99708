"""Lines from stdin, without blocking the event loop."""

import asyncio
import os
from collections import deque
from contextlib import suppress
from threading import Thread

from locum.charsets import decode_text
from locum.waiting import Signal


class Keyboard:
    """The latest to ask gets the next line, so a job's question comes before the open prompt."""

    def __init__(self) -> None:
        self.is_terminal = os.isatty(0)
        self._lines: deque[str] = deque()
        self._ended = False
        self._readers: list[object] = []
        self._changed = Signal()
        self._thread: Thread | None = None

    def discard_typed_ahead(self) -> None:
        """What was typed before a review appeared is no answer to it."""
        self._lines.clear()
        if self.is_terminal and os.name == "posix":
            import termios

            termios.tcflush(0, termios.TCIFLUSH)

    async def line(self) -> str | None:
        """None at the end of the input. Raises InvalidValue for a line that is not UTF-8."""
        if self._thread is None:
            self._thread = Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True)
            self._thread.start()
        me = object()
        self._readers.append(me)
        try:
            await self._changed.until(
                lambda: (self._lines or self._ended) and self._readers[-1] is me
            )
            if not self._lines:
                return None
            data = self._lines.popleft().encode(errors="surrogateescape")
            return decode_text(data, "utf-8", "A line of stdin").text
        finally:
            self._readers.remove(me)
            self._changed.fire()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            # Not sys.stdin, whose lock this thread would still hold when Python exits.
            with (
                suppress(OSError),
                open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as stdin,
            ):
                for line in stdin:
                    loop.call_soon_threadsafe(self._receive, line.strip())
            loop.call_soon_threadsafe(self._receive, None)

    def _receive(self, line: str | None) -> None:
        if line is None:
            self._ended = True
        else:
            self._lines.append(line)
        self._changed.fire()
