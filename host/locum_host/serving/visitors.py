"""Maps a request to a user id. Without `--auth`, each visitor's secret key is their identity."""

import re
import secrets
from hashlib import sha256

from starlette.requests import Request

from ..access import LOCAL_USER, Access
from ..model_requests import Refusal

KEY_HEADER = "X-Locum-Visitor"
KEY_REQUIRED_STATUS = 428

# Only `/ag-ui` resolves to this user, and that route cannot list threads.
_THREAD_USER = "anonymous:ag-ui"
_KEY = re.compile(r"[0-9a-f]{64}")
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_KEY_FORMAT = "a random secret of 64 lowercase hexadecimal digits"


class UserResolver:
    def __init__(self, access: Access, *, has_auth_hook: bool) -> None:
        self._access = access
        self._has_auth_hook = has_auth_hook

    async def authenticate(self, request: Request) -> str | None:
        """Return the user id, or None for an authorized visitor who sent no key."""
        user = await self._access.user(request)
        if self._has_auth_hook:
            return user
        key = request.headers.get(KEY_HEADER)
        if key is None:
            # Browsers send Origin on these routes, so this is a program on the operator's machine.
            return user if user == LOCAL_USER and "origin" not in request.headers else None
        if not _KEY.fullmatch(key):
            raise Refusal(400, f"The {KEY_HEADER} header must be {_KEY_FORMAT}.")
        return _derive_user_id(key)

    async def get_socket_user(self, request: Request) -> str:
        """A connection without a key gets an identity that ends with it."""
        return await self.authenticate(request) or _derive_user_id(secrets.token_hex(32))


def require_user(user: str | None) -> str:
    if user is None:
        raise Refusal(KEY_REQUIRED_STATUS, f"Send the {KEY_HEADER} header: {_KEY_FORMAT}.")
    return user


def get_thread_user(thread_id: str) -> str:
    """An AG-UI client sends no key and no cross-origin cookie, so `threadId` is the secret."""
    if not _RANDOM_UUID.fullmatch(thread_id.lower()):
        raise Refusal(
            KEY_REQUIRED_STATUS,
            f"threadId must be a random (version 4) UUID, so that no other visitor can guess it. "
            f"To use any other threadId, send the {KEY_HEADER} header: {_KEY_FORMAT}.",
        )
    return _THREAD_USER


def _derive_user_id(key: str) -> str:
    """Hashed, so that the database holds no credential."""
    return f"visitor:{sha256(key.encode()).hexdigest()}"
