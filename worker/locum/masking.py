"""Keeps secrets out of text that a visitor, a model provider or the store receives."""

import json
import os
import re
from functools import lru_cache

MIN_SECRET_CHARS = 8
"""A shorter value is a placeholder such as "ollama", and masking it would corrupt the text."""

SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSW(?:OR)?D|CREDENTIAL)S?(?![A-Z])", re.IGNORECASE)

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s?#]*@")
# Also a fragment's parameters, after a bare path as in urllib3's errors, and past unescaped spaces.
_URL_QUERY = re.compile(r"""(?<=[\w/])[?#][^\s"<>=?#]*=(?:[^\n]{0,500}&[\w.-]{1,50}=)?[^\s"<>]*""")


@lru_cache(maxsize=64)
def get_spellings(secret: str | None) -> tuple[str, ...]:
    """The secret, and the forms in which JSON and URL encoders write it."""
    if not secret or len(secret) < MIN_SECRET_CHARS:
        return ()
    in_json = json.dumps(secret)[1:-1]
    by_encoder = [
        in_json.replace(*swap) for swap in (("/", "\\/"), ("+", "\\u002B"), ("=", "\\u003d"))
    ]
    in_url = re.sub(r"[^\w.~-]", lambda match: f"%{ord(match[0]):02X}", secret)
    return tuple(dict.fromkeys([secret, in_json, *by_encoder, in_url]))


def mask_secrets(text: str) -> str:
    """Replace the value of each environment variable that is named like a secret."""
    secrets = {os.environ[name].strip(): name for name in os.environ if SECRET_NAME.search(name)}
    for secret in sorted(secrets, key=len, reverse=True):  # One may contain another.
        for spelling in get_spellings(secret):
            text = text.replace(spelling, f"[{secrets[secret]}]")
    return text


def mask_error(text: str) -> str:
    """Also omit the credentials and the query of each URL, which may hold any secret."""
    return _URL_QUERY.sub(_keep_closing_punctuation, _URL_CREDENTIALS.sub("", mask_secrets(text)))


def _keep_closing_punctuation(query: re.Match[str]) -> str:
    return f"{query[0][0]}[omitted]" + query[0][len(query[0].rstrip("'),.:;")) :]
