"""One hop of `ctx.fetch` in CPython."""

import aiohttp
from yarl import URL

from locum import LimitExceeded
from locum.errors import FetchError
from locum.fetching.addresses import is_public_address
from locum.fetching.urls import redact_url
from locum.host import MAX_FETCH_BYTES, FetchRequest, FetchResponse, Redirect

from .http_client import (
    PrivateAddressError,
    connection_problem,
    http_client,
    proxy_for,
    resolve_host,
)

_REDIRECT_STATUSES = (301, 302, 303, 307, 308)


async def send_request(
    request: FetchRequest, *, allows_private_addresses: bool
) -> FetchResponse | Redirect:
    """With `allows_private_addresses` false, only a URL in `known_urls` may be private."""
    label, refusal = redact_url(request.url), None
    if request.redirected_from and not await _is_private_url(request.redirected_from):
        refusal = "A public URL must not redirect to a private address."
    elif not (allows_private_addresses or request.is_known):
        refusal = "On a server, a private or loopback address must be in Agent(known_urls=)."
    try:
        url = URL(request.url, encoded=True)  # Exactly as it was authorized.
        proxy = proxy_for(url.origin())
        # This covers what the connector's resolver never sees: an IP address, or a proxied host.
        if refusal and not all(map(is_public_address, await resolve_host(url.host or ""))):
            raise PrivateAddressError
        client = await http_client(public_only=bool(refusal) and not proxy)
        async with client.request(
            request.method,
            url,
            headers=request.headers,
            data=request.body,
            proxy=proxy,
            allow_redirects=False,
        ) as response:
            if response.status in _REDIRECT_STATUSES and "location" in response.headers:
                location = URL(response.headers["location"], encoded=True)
                return Redirect(response.status, str(url.join(location)))
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_FETCH_BYTES:
                    raise LimitExceeded(f"{label} is over {MAX_FETCH_BYTES // 2**20} MiB.")
            headers = {
                name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers
            }
            return FetchResponse(response.status, headers, bytes(content), request.url)
    except PrivateAddressError:
        raise FetchError(f"{label} was not fetched. {refusal}") from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise FetchError(f"{label} could not be fetched: {connection_problem(error)}") from None


async def _is_private_url(url: str) -> bool:
    addresses = await resolve_host(URL(url, encoded=True).host or "")
    return bool(addresses) and not any(map(is_public_address, addresses))
