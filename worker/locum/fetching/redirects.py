"""Sends a request one hop at a time, so that each hop is authorized before it leaves."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..errors import FetchError, InvalidValue
from ..host import FetchRequest, FetchResponse, Host, Redirect
from .urls import get_origin, normalize_url, redact_url

MAX_REDIRECTS = 20

# They describe the content and hold no credential, so they may go to another origin.
_CONTENT_HEADERS = {"accept", "accept-language", "content-language", "content-type"}

Authorize = Callable[[FetchRequest], Awaitable[FetchRequest]]


async def follow_redirects(
    request: FetchRequest, host: Host, authorize: Authorize
) -> FetchResponse:
    for _ in range(MAX_REDIRECTS + 1):
        response = await host.fetch(await authorize(request))
        if isinstance(response, FetchResponse):
            return response
        if response.url is None:
            return await _follow_opaque_redirect(request, host, authorize)
        request = _redirect_request(request, response)
    raise FetchError(f"{redact_url(request.url)} is past the limit of {MAX_REDIRECTS} redirects.")


def has_private_headers(request: FetchRequest) -> bool:
    """Whether it has a header that a browser would wrongly repeat to another origin."""
    return any(name.lower() not in {*_CONTENT_HEADERS, "authorization"} for name in request.headers)


def _redirect_request(request: FetchRequest, redirect: Redirect) -> FetchRequest:
    try:
        url = normalize_url(redirect.url or "")
    except InvalidValue:
        raise FetchError(f"{redact_url(request.url)} redirects to no http or https URL.") from None
    method, headers, body = request.method, request.headers, request.body
    if get_origin(url) != get_origin(request.url):
        headers = _get_content_headers(headers)
    # As the Fetch standard has it.
    if (redirect.status == 303 and method not in ("GET", "HEAD")) or (
        redirect.status in (301, 302) and method == "POST"
    ):
        method, body = "GET", None
        headers = {k: v for k, v in headers.items() if not k.lower().startswith("content-")}
    return FetchRequest(url, method, headers, body, redirected_from=request.url)


async def _follow_opaque_redirect(
    request: FetchRequest, host: Host, authorize: Authorize
) -> FetchResponse:
    """A browser reveals no destination before it has gone there, so go without the headers."""
    if request.method not in ("GET", "HEAD"):
        raise FetchError(
            f"The {request.method} request to {redact_url(request.url)} was sent and redirected. "
            "The browser does not reveal the destination, so use the final URL instead."
        )
    headers = _get_content_headers(request.headers)
    probe = replace(request, headers=headers, follows_redirects=True)
    response = await host.fetch(await authorize(probe))
    assert isinstance(response, FetchResponse)
    if headers != request.headers and get_origin(response.url) == get_origin(request.url):
        repeated = await host.fetch(await authorize(replace(request, url=response.url)))
        if isinstance(repeated, FetchResponse):
            return repeated
        raise FetchError(f"{redact_url(response.url)} redirects again when it gets the headers.")
    return response


def _get_content_headers(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() in _CONTENT_HEADERS}
