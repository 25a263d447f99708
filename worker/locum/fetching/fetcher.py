"""Applies the policy to one `ctx.fetch`, and to each of its redirects."""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from pydantic_core import from_json

from ..delegation.origins import Source
from ..delegation.review import ReviewItem
from ..errors import InvalidValue
from ..host import FetchRequest, FetchResponse, current_host
from ..values import Json, as_text
from .exemptions import get_user_texts, is_exempt
from .redirects import follow_redirects, has_private_headers
from .review_item import describe_request
from .urls import get_origin, normalize_url

if TYPE_CHECKING:
    from ..session import Session

_URL_WHITESPACE = re.compile(r"[\t\n\r]")
_NOT_ALPHANUMERIC = re.compile(r"%[0-9A-Fa-f]{2}|[^0-9A-Za-z]")
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


def create_request(
    url: str, method: str, headers: dict[str, str] | None, body: bytes | None
) -> FetchRequest:
    """A validated copy, so that what is sent is what was reviewed."""
    headers = dict(headers or {})
    if not _TOKEN.fullmatch(method):
        raise InvalidValue(f"`method` must be an HTTP method, got {method!r}.")
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or not isinstance(value, str) or not value.isprintable():
            raise InvalidValue(f"The header {name!r} has an invalid name or value.")
    if body is not None:
        body = body.encode() if isinstance(body, str) else bytes(memoryview(body))
    return FetchRequest(normalize_url(url), method.upper(), headers, body)


@dataclass(frozen=True, slots=True)
class Fetcher:
    session: "Session"
    get_untrusted: Callable[[], list[Source]]
    review: Callable[[ReviewItem], Awaitable[None]]
    mark: Callable[[Source], None]

    async def fetch(self, request: FetchRequest) -> FetchResponse:
        response = await follow_redirects(request, current_host(), self._authorize)
        self._mark_origin(response.url)
        return response

    async def _authorize(self, request: FetchRequest) -> FetchRequest:
        patterns = self.session.agent.known_urls
        if not self.get_untrusted():
            if not has_private_headers(request):
                request = replace(request, follows_redirects=True)
        elif request.follows_redirects or not is_exempt(request, patterns, self._get_own_texts()):
            # A request can carry data out, and untrusted content may have dictated it.
            await self.review(describe_request(request, self._is_from_model))
        self._mark_origin(request.url)
        return replace(request, is_known=any(each.matches(request.url) for each in patterns))

    def _mark_origin(self, url: str) -> None:
        self.mark(Source(f"url:{get_origin(url).partition('//')[2]}", "third-party"))

    def _get_own_texts(self) -> Iterator[str]:
        session = self.session
        yield session.agent.instructions
        if not session.works_for:  # A model wrote a sub-agent's messages.
            yield from get_user_texts([*session.log.history.messages, *session.notices.waiting])

    def _is_from_model(self, value: str) -> bool:
        value = _get_alphanumerics(value)
        for event in reversed(self.session.log.events):
            if event.type == "call_accepted":
                with suppress(ValueError):
                    if value in _get_alphanumerics(from_json(event.arguments)):
                        return True
        return False


def _get_alphanumerics(value: Json) -> str:
    """The characters that normalizing a URL neither drops nor percent-encodes."""
    if isinstance(value, dict | list):
        parts = chain(*value.items()) if isinstance(value, dict) else value
        return "".join(map(_get_alphanumerics, parts))
    return _NOT_ALPHANUMERIC.sub("", _URL_WHITESPACE.sub("", as_text(value)))
