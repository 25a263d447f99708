"""The pure rules of `ctx.fetch`. Nothing here connects anywhere."""

import pytest

from locum import Agent, DefinitionError, ScriptedModel
from locum.fetching.addresses import is_private_url, is_public_address
from locum.fetching.urls import normalize_url, parse_url_pattern


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
        *("169.254.1.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1"),
        *("fec0::1", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_private_addresses(address):
    assert not is_public_address(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e"])
def test_public_addresses(address):
    assert is_public_address(address)


def test_private_urls_without_dns():
    hosts = ["0x7f.1", "[::1]", "app.localhost.", "localhost.example", "93.184.215.14"]
    assert [is_private_url(f"http://{host}/") for host in hosts] == [True] * 3 + [False] * 2


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("https://api.example*", "https://api.example/v1", True),
        ("https://api.example*", "https://api.example.evil.example/", False),
        ("https://api.example*", "https://api.example@evil.example/", False),
        ("https://api.example/v1/*", "HTTPS://API.example:443/v1/a..b#c", True),
        ("https://api.example/v1/*", "https://api.example/v1/%252e%252e%252fa", False),
        ("https://api.example/v1", "https://api.example/v1?q=1", False),
        ("https://api.example/v1?*", "https://api.example/v1?q=1", True),
        ("https://bücher.example/*", "https://xn--bcher-kva.example/a", True),
    ],
)
def test_patterns_match_the_normalized_url(pattern, url, expected):
    assert parse_url_pattern(pattern).matches(normalize_url(url)) is expected


@pytest.mark.parametrize("pattern", ["*", "api.example/*", "https://*.example/", "post https://a/"])
def test_an_unusable_pattern_fails_at_definition(pattern):
    with pytest.raises(DefinitionError, match="known_urls"):
        Agent(ScriptedModel([]), known_urls=[pattern])
