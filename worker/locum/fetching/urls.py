"""URLs in the form that is sent, and the patterns of `Agent(known_urls=)`."""

import re
from dataclasses import dataclass

from pydantic_core import Url

from ..errors import DefinitionError, InvalidValue

_URL_IN_TEXT = re.compile(r"""https?://[^\s<>"'`]+""", re.IGNORECASE)
_PATTERN = re.compile(r"(?:([A-Z]+) +)?([^*\s]+)(\*?)")
# Some servers decode a path, or strip `;` parameters, before they resolve its `..` segments.
_ENCODED_PARENT_SEGMENT = re.compile(
    r"(?:^|/|%(?:25)*(?:2f|5c))(?:\.|%(?:25)*2e){2}(?:$|[/;]|%(?:25)*(?:2f|5c|3b|00))",
    re.IGNORECASE,
)


def normalize_url(text: str) -> str:
    """Parse it as browsers do, and drop the fragment. Raises InvalidValue."""
    try:
        url = Url(text)
    except ValueError:
        url = None
    if url is None or url.scheme not in ("http", "https"):
        raise InvalidValue(f"`url` must be an absolute http or https URL, got {text!r}.")
    return str(url).partition("#")[0]


def get_origin(url: str) -> str:
    scheme, _, authority, _ = url.split("/", 3)
    return f"{scheme}//{authority.rpartition('@')[2]}"


def redact_url(url: str) -> str:
    """Omit the credentials and the query of a normalized URL."""
    return f"{get_origin(url)}/{url.split('/', 3)[3].partition('?')[0]}"


def is_mentioned(url: str, text: str) -> bool:
    for match in _URL_IN_TEXT.findall(text):
        for candidate in {match, match.rstrip(".,;:!?)]")}:
            try:
                if normalize_url(candidate) == url:
                    return True
            except InvalidValue:
                continue
    return False


@dataclass(frozen=True, slots=True)
class UrlPattern:
    method: str | None
    """With a method, the pattern also covers requests that have headers or a body."""
    url: str
    is_prefix: bool

    def matches(self, url: str) -> bool:
        if not self.is_prefix:
            return url == self.url
        path = url.partition("?")[0]
        return url.startswith(self.url) and not _ENCODED_PARENT_SEGMENT.search(path)


def parse_url_pattern(text: str) -> UrlPattern:
    if match := isinstance(text, str) and _PATTERN.fullmatch(text):
        try:
            return UrlPattern(match[1], normalize_url(match[2]), bool(match[3]))
        except InvalidValue:
            pass
    raise DefinitionError(
        "Each of `known_urls` must be an absolute http or https URL, optionally preceded by a "
        f"method and followed by `*`, such as 'POST https://api.example/v1/*'. Got {text!r}."
    )
