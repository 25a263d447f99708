"""One pool of HTTP connections for each event loop, closed when the loop shuts down."""

import asyncio
import socket
from collections.abc import AsyncGenerator
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from locum.fetching.addresses import is_public_address

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 600

_PoolKey = tuple[asyncio.AbstractEventLoop, bool]
_clients: dict[_PoolKey, tuple[aiohttp.ClientSession, object]] = {}


class PrivateAddressError(Exception):
    pass


class _PublicResolver(aiohttp.ThreadedResolver):
    """Checks the very addresses that are connected to, so that DNS cannot change in between."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        results = await super().resolve(host, port, family)
        if not all(is_public_address(result["host"]) for result in results):
            raise PrivateAddressError
        return results


async def http_client(*, public_only: bool = False) -> aiohttp.ClientSession:
    key = asyncio.get_running_loop(), public_only
    if key not in _clients:
        lifetime = _client_lifetime(key)
        _clients[key] = (await anext(lifetime), lifetime)
    return _clients[key][0]


async def _client_lifetime(key: _PoolKey) -> AsyncGenerator[aiohttp.ClientSession, None]:
    """A generator, because closing those is the only shutdown hook that asyncio has."""
    _, public_only = key
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, resolver=_PublicResolver() if public_only else None
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=_IDLE_SECONDS),
    ) as client:
        try:
            yield client
        finally:
            del _clients[key]


async def resolve_host(host: str) -> list[str]:
    """Its IP addresses, or none if the lookup fails."""
    try:
        results = await asyncio.get_running_loop().getaddrinfo(host, None)
    except OSError:
        return []
    return [str(address[0]) for *_, address in results]


@lru_cache(maxsize=256)
def proxy_for(origin: URL) -> str | None:
    """Honours HTTPS_PROXY and NO_PROXY. aiohttp's own switch would also send .netrc passwords."""
    is_loopback = origin.host in ("localhost", "127.0.0.1", "::1")
    if is_loopback or proxy_bypass(origin.host or ""):
        return None
    return getproxies().get(origin.scheme)


def connection_problem(error: Exception) -> str:
    """Only some of aiohttp's messages are safe to repeat: others quote the URL or the answer."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else None
    return str(cause) if cause else type(error).__name__
