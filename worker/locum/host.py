"""The I/O that a host supplies. The runtime does none of its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from pydantic_core import from_json
from typing_extensions import TypedDict

from .charsets import DecodedText, decode_text, get_charset_label
from .errors import InvalidValue, LocumError

if TYPE_CHECKING:
    from .jobs.definition import Place
    from .jobs.registry import Executor
    from .storage.store import Store
    from .traces.tracer import Tracer

ModelProtocol: TypeAlias = Literal["chat", "responses", "messages"]

MAX_FETCH_BYTES = 256 * 2**20


@dataclass(frozen=True, slots=True)
class FetchRequest:
    url: str
    """Normalized. The host sends it unchanged."""
    method: str
    headers: dict[str, str]
    body: bytes | None
    redirected_from: str | None = None
    is_known: bool = False
    """Whether `url` matches the app's `known_urls`."""
    follows_redirects: bool = False
    """Whether a host that cannot read a redirect's destination may follow it."""


@dataclass(frozen=True, slots=True)
class Redirect:
    status: int
    url: str | None
    """None in a browser, which does not reveal it."""


@dataclass(frozen=True, slots=True)
class FetchResponse:
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes
    url: str = ""
    """The final one, after any redirects."""

    @property
    def text(self) -> str:
        """Decoded by its BOM, or else the `charset` in Content-Type, or else by detection.

        Raises InvalidValue if `body` is binary, or is invalid in that encoding.
        """
        return self._decode().text

    @property
    def encoding(self) -> str | None:
        """The encoding that `text` uses, or None if `text` raises InvalidValue."""
        with suppress(InvalidValue):
            return self._decode().encoding
        return None

    def json(self) -> Any:
        # JSON is UTF-8 by its specification, so there is nothing to detect.
        return from_json(self._decode(default_label="utf-8").text)

    def _decode(self, default_label: str | None = None) -> DecodedText:
        label = get_charset_label(self.headers.get("content-type", "")) or default_label
        return decode_text(self.body, label, "The response body")


class McpRequest(TypedDict):
    server: str
    method: Literal["POST", "GET", "DELETE"]
    headers: dict[str, str]
    """Only those of the protocol: `mcp-*` and `last-event-id`."""


class McpHead(TypedDict):
    status: int
    type: str
    session: str
    piped: bool
    """The server is a process. This answer carries all that it says, and ending it ends that."""


class Host(Protocol):
    async def post_model(
        self, upstream: str, protocol: ModelProtocol, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        """Send a request to a named upstream, and pass each piece of the answer to `receive`.

        The host alone knows the URL and the credential. It raises ModelError for a failure, lets
        an error from `receive` through, and closes the connection when it is cancelled.
        """

    async def request_mcp(
        self, request: McpRequest, body: bytes, receive: Callable[[bytes], None]
    ) -> None:
        """Like `post_model`, for a named MCP server. The first piece is an `McpHead`, as JSON.

        It raises LocumError if there is no answer, or if the answer breaks off.
        """

    async def fetch(self, request: FetchRequest) -> FetchResponse | Redirect:
        """Send one request, or raise FetchError."""

    def tracer(self, service: str, provider: Any) -> "Tracer":
        """Where spans go. `provider` is the app's own TracerProvider, or None."""

    def executor(self, place: "Place") -> "Executor":
        """Where a job that says `on=place` runs."""

    def store(self, home: str | None) -> "Store":
        """The store of the app whose agent was made in the file `home`."""


_host: Host | None = None


def install_host(host: Host) -> None:
    global _host
    _host = host


def current_host() -> Host:
    """The installed host, or else the one that a package offers as a `locum.host` entry point."""
    global _host
    if _host is None:
        from importlib.metadata import entry_points

        offered = next(iter(entry_points(group="locum.host")), None)
        if offered is None:
            raise LocumError("No host is available. Install Locum with pip.")
        _host = offered.load()()
    assert _host is not None
    return _host
