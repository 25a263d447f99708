"""Tells a public network address from a private one."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from pydantic_core import Url

# Their last 32 bits are an IPv4 address: mapped, compatible and NAT64.
_IPV4_EMBEDDINGS = tuple(map(IPv6Network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96")))
_LOCAL_NAT64 = IPv6Network("64:ff9b:1::/48")


def is_public_address(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local or address in _LOCAL_NAT64:
            return False
        if any(address in network for network in _IPV4_EMBEDDINGS):
            address = IPv4Address(int(address) % 2**32)
        else:
            address = address.sixtofour or address
    return address.is_global and not address.is_multicast


def is_private_url(url: str) -> bool:
    """Whether its host is private, as far as that shows without DNS."""
    host = Url(url).host or ""
    try:
        return not is_public_address(host.strip("[]"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
