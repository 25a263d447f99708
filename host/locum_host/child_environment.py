"""The environment variables that a shell command or a stdio MCP server inherits."""

import os
import re

from .errors import HostError

# An allowlist, since no pattern matches the name of every credential.
_ALLOWED_NAMES = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES"),
    *("LC_MONETARY", "LC_NUMERIC", "LC_TIME"),
)
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def get_inherited_variables(setting: str) -> dict[str, str]:
    """Return the allowlisted variables, and those that the variable named `setting` lists."""
    extra_names = os.environ.get(setting, "").replace(",", " ").split()
    for position, name in enumerate(extra_names, 1):
        if not _VARIABLE_NAME.fullmatch(name):
            # The entry is not quoted, since it may be NAME=secret.
            raise HostError(
                f"{setting} must list variable names, separated by commas, with no values or "
                f"wildcards. Entry {position} is not a name."
            )
    names = [*_ALLOWED_NAMES, *extra_names]
    return {name: os.environ[name] for name in names if name in os.environ}
