"""Describes a request for a review: all that would leave, except the app's own credentials."""

import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress

from ..delegation.review import ReviewItem
from ..host import FetchRequest
from ..masking import mask_secrets
from ..values import Json

_CREDENTIAL_NAME = re.compile(r"key|token|secret|pass|auth|cookie|sig|app_?id", re.IGNORECASE)
_AUTH_SCHEME = re.compile(r"^\w+ ")
_QUERY_PARAMETER = re.compile(r"(?<=[?&])([^=&?]*)=([^&]*)")
_PASSWORD_IN_URL = re.compile(r"^(https?://[^/:@]*):([^/@]*)(?=@)")

_UNTRUSTED = "Untrusted content is in the context."
_OPAQUE_REDIRECT = "It redirects, and the browser does not reveal the destination in advance."


def describe_request(request: FetchRequest, is_from_model: Callable[[str], bool]) -> ReviewItem:
    """A credential that the model supplied is shown, since it may be data on its way out."""

    def mask_value(name: str, value: str) -> str:
        if (
            value
            and _CREDENTIAL_NAME.search(name)
            and not is_from_model(_AUTH_SCHEME.sub("", value))
        ):
            return f"[a credential of {len(value)} characters]"
        return mask_secrets(value)

    url = _QUERY_PARAMETER.sub(lambda m: f"{m[1]}={mask_value(m[1], m[2])}", request.url)
    url = _PASSWORD_IN_URL.sub(lambda m: f"{m[1]}:{mask_value('password', m[2])}", url)
    arguments = {
        "url": mask_secrets(url),
        "method": request.method,
        "headers": {name: mask_value(name, value) for name, value in request.headers.items()},
        "body": _describe_body(request.body),
    }
    reason = f"{_UNTRUSTED} {_OPAQUE_REDIRECT}" if request.follows_redirects else _UNTRUSTED
    return ReviewItem("fetch", "fetch", arguments, reason)


def _describe_body(body: bytes | None) -> Json:
    if not body:
        return None
    with suppress(UnicodeDecodeError):
        return mask_secrets(body.decode())
    masked = mask_secrets(body.decode(errors="surrogateescape"))
    return {"base64": b64encode(masked.encode(errors="surrogateescape")).decode()}
