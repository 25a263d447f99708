"""Keeps API keys out of whatever goes to a browser."""

import os
from functools import lru_cache

from locum.masking import MIN_SECRET_CHARS, get_spellings

from .env_file import loaded_env_file
from .errors import HostError

MASK = b"[redacted]"

# Shorter keys are placeholders such as "ollama". Masking one would corrupt answers.
_SHORTEST_MASKED_IN_STREAMS = 12


def refuse_configured_keys(name: str, content: bytes) -> None:
    """Raise if a file that is about to be published holds the value of any *_API_KEY variable."""
    # A key in .env is a secret also while the real environment overrides it.
    for variable, value in [*os.environ.items(), *loaded_env_file().values.items()]:
        key = value.strip()
        if not variable.endswith("_API_KEY") or len(key) < MIN_SECRET_CHARS:
            continue
        if os.fsencode(key) in content or key.encode("utf-16-le", "replace") in content:
            raise HostError(
                f"{name} contains the value of {variable}, and anyone who opens the page could "
                "read it. Take the key out of the file."
            )


def mask(content: bytes, key: str | None) -> bytes:
    for spelling in _spellings(key):
        content = content.replace(spelling, MASK)
    return content


@lru_cache(maxsize=8)
def _spellings(key: str | None) -> tuple[bytes, ...]:
    return tuple(spelling.encode() for spelling in get_spellings(key))


class StreamMasker:
    """Masks a key in a stream, also where it straddles two pieces."""

    def __init__(self, key: str | None) -> None:
        self._key = key if key and len(key) >= _SHORTEST_MASKED_IN_STREAMS else None
        self.held = b""

    def feed(self, piece: bytes) -> bytes:
        content = mask(self.held + piece, self._key)
        end = min(
            (_start_of_prefix(content, each) for each in _spellings(self._key)),
            default=len(content),
        )
        self.held = content[end:]
        return content[:end]


def _start_of_prefix(content: bytes, key: bytes) -> int:
    """Where the end of the content starts to look like the key, or else its length."""
    start = content.find(key[:1], max(0, len(content) - len(key) + 1))
    while start >= 0 and not key.startswith(content[start:]):
        start = content.find(key[:1], start + 1)
    return len(content) if start < 0 else start
