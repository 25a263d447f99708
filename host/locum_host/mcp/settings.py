"""What a server's name stands for, by the variables that begin with MCP_NAME_."""

import os
import re
import shlex
from dataclasses import dataclass, field

from yarl import URL

from ..child_environment import get_inherited_variables
from ..errors import HostError

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_NAME_OF_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Long, and with a digit, unlike the words of a path.
_SECRET_IN_URL = re.compile(r"(?=.*\d).{16,}")


@dataclass(frozen=True)
class Endpoint:
    url: URL = field(repr=False)
    credential: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)


@dataclass(frozen=True)
class Program:
    arguments: list[str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)


def server_from_environment(name: str) -> Endpoint | Program:
    prefix = f"MCP_{name.upper().replace('-', '_')}"
    url, command = _read(f"{prefix}_URL"), _read(f"{prefix}_COMMAND")
    if bool(url) == bool(command):
        raise HostError(f"Set {prefix}_URL or {prefix}_COMMAND{', and not both' if url else ''}.")
    return _endpoint(prefix, url) if url else _program(prefix, command)


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _endpoint(prefix: str, text: str) -> Endpoint:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise HostError(f"{prefix}_URL must be an http or https URL, with no user or password.")
    key, header = _read(f"{prefix}_API_KEY"), _read(f"{prefix}_KEY_HEADER")
    if not re.fullmatch(r"[ -~]*", key) or not re.fullmatch(r"[\w-]*", header, re.ASCII):
        raise HostError(
            f"{prefix}_API_KEY or {prefix}_KEY_HEADER has a character that a header cannot carry."
        )
    credential = {header: key} if header else {"authorization": f"Bearer {key}"}
    in_url = filter(_SECRET_IN_URL.fullmatch, [*url.raw_parts, *url.query.values()])
    return Endpoint(url, credential if key else {}, [key, *in_url])


def _program(prefix: str, command: str) -> Program:
    """As in a shell, words such as NAME=value before the program are its variables."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise HostError(f"{prefix}_COMMAND cannot be read: {error}.") from None
    given = {}
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        given[assignment[1]] = assignment[2]
        del words[0]
    if not words:
        raise HostError(f"{prefix}_COMMAND names no program.")
    environment = get_inherited_variables(f"{prefix}_ENV") | given
    secrets = [value for name, value in environment.items() if _NAME_OF_SECRET.search(name)]
    return Program(words, environment, secrets)
