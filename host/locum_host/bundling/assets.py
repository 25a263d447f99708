"""The prebuilt browser assets that ship inside this package."""

import json
from functools import cache
from pathlib import Path

from ..errors import HostError

_FOLDER = Path(__file__).parent.parent / "assets"


def asset(name: str) -> Path:
    if not (_FOLDER / "stamp").exists():
        raise HostError("The browser assets are not built. Run `python3 build.py` in the checkout.")
    return _FOLDER / name


def runtime_files() -> dict[str, Path]:
    """By their path in a site."""
    files = sorted(path for path in asset("locum").rglob("*") if path.is_file())
    return {path.relative_to(_FOLDER).as_posix(): path for path in files}


@cache
def archived_modules(archive: str) -> frozenset[str]:
    """The modules in the Worker's `start`, `rest` or `chardet` archive, or those `built_in`."""
    return frozenset(json.loads(asset("modules.json").read_bytes())[archive])
