"""Who may use a deployed server: the allowed origins, and the authentication hook."""

import os
import re
import sys
from collections.abc import Awaitable, Callable, Collection
from hmac import compare_digest
from inspect import isawaitable
from pkgutil import resolve_name

from starlette.requests import Request
from starlette.responses import Response

from locum.models.provider_errors import RETRY_HEADERS

from .errors import HostError
from .listening import is_loopback
from .model_requests import Refusal

TOKEN_VARIABLE = "LOCUM_PROXY_TOKEN"
LOCAL_USER = "local"

Authenticate = Callable[[Request], Awaitable[str | None] | str | None]


class Access:
    def __init__(self, origins: Collection[str], authenticate: Authenticate | None) -> None:
        self._origins = frozenset(origin.rstrip("/") for origin in origins)
        self._authenticate = authenticate

    def cors_headers(self, request: Request) -> dict[str, str]:
        """Refuses a page of any other origin."""
        origin = request.headers.get("origin")
        if origin in self._origins:
            return {
                "access-control-allow-origin": origin,
                "access-control-expose-headers": ", ".join(RETRY_HEADERS),
                "vary": "origin",
            }
        if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
            raise Refusal(403, "The server does not serve this origin.")
        return {}

    async def user(self, request: Request) -> str:
        if self._authenticate is None:
            # A foreign Host is a rebound name, and a forwarded request comes from anywhere.
            host = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]")
            places = (request.client.host if request.client else "", host)
            forwarded = any(
                name in request.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip")
            )
            if forwarded or not all(map(is_loopback, places)):
                raise Refusal(403, "With no authentication, it serves only its own machine.")
            return LOCAL_USER
        answer = self._authenticate(request)
        user = await answer if isawaitable(answer) else answer
        if not user:
            raise Refusal(401, "The server did not accept this request's credentials.")
        if type(user) not in (str, int):
            # Any other value would be a new user each time, or the same one for everybody.
            raise HostError(f"authenticate must return a user's id, not a {type(user).__name__}.")
        return str(user)


def preflight(request: Request, cors: dict[str, str]) -> Response:
    asked = request.headers.get("access-control-request-headers", "")
    allowed = {"access-control-allow-headers": asked, "access-control-max-age": "600"}
    return Response(None, 204, cors | allowed)


def authentication_for(host: str, hook: str | None) -> Authenticate | None:
    """For a command: the hook that `--auth` names, or else the token in the environment."""
    if hook:
        sys.path.insert(0, os.getcwd())
        try:
            resolved: Authenticate = resolve_name(hook)
        except (ImportError, AttributeError, ValueError) as error:
            raise HostError(f"--auth takes MODULE:FUNCTION, and {hook!r} failed: {error}") from None
        return resolved
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not is_loopback(host):
        raise HostError(f"To listen beyond loopback, set {TOKEN_VARIABLE} or pass --auth.")

    def has_token(request: Request) -> str | None:
        given = request.headers.get("authorization", "")
        return "token" if compare_digest(given.encode(), os.fsencode(f"Bearer {token}")) else None

    return has_token if token else None
