"""Which requests may leave without a review while untrusted content is in the context."""

from collections.abc import Iterable, Iterator, Sequence

from ..delegation.origins import IMPORT_PREFIX
from ..host import FetchRequest
from ..messages import Message
from .urls import UrlPattern, is_mentioned


def is_exempt(request: FetchRequest, patterns: Iterable[UrlPattern], texts: Iterable[str]) -> bool:
    """`texts` are those that the user or the app wrote."""
    methods = {pattern.method for pattern in patterns if pattern.matches(request.url)}
    if request.method in methods:
        return True
    if request.method != "GET" or request.headers or request.body:
        return False
    return None in methods or any(is_mentioned(request.url, text) for text in texts)


def get_user_texts(messages: Sequence[Message]) -> Iterator[str]:
    """The messages that this session's user wrote, newest first."""
    for message in reversed(messages):
        if message.role == "notice":
            if any(source.name.startswith(IMPORT_PREFIX) for source in message.sources):
                return  # All earlier messages were imported.
        elif message.role == "user" and all(
            source.name.startswith("file:") for source in message.sources
        ):
            yield message.text
