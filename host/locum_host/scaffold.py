"""`locum init`: writes a small working app with a test."""

import os
import shlex
from pathlib import Path

from locum.control_chars import escape_control_chars

from .errors import HostError

_STARTER = Path(__file__).with_name("starter")
_FILES = ("app.py", "test_app.py")
_IGNORED = (".env", ".locum", "__pycache__")
_NEXT_STEPS = """\
  locum run app.py "What does A1 cost?"    # on this terminal
  locum dev app.py                         # in a browser
  pytest                                   # needs: pip install pytest

Its model is scripted, so it needs no key. The end of app.py says how to switch to a real one."""


def write_starter(folder: Path) -> None:
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise HostError(f"{folder / taken[0]} exists, so nothing was written. Name another folder.")
    if os.path.lexists(folder) and not folder.is_dir():
        raise HostError(f"{folder} is not a folder.")
    files = {name: (_STARTER / name).read_bytes() for name in _FILES}
    if not os.path.lexists(folder / ".gitignore"):
        files[".gitignore"] = "".join(f"{name}\n" for name in _IGNORED).encode()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with open(folder / name, "xb") as file:
            file.write(content)
    print(escape_control_chars(f"Wrote {', '.join(files)} in {folder.resolve()}."))
    if ".gitignore" not in files:
        print("Your .gitignore is left alone. It should list .env (keys) and .locum (sessions).")
    print("Next:\n")
    if not folder.samefile("."):
        print(escape_control_chars(f"  cd {shlex.quote(str(folder))}"))
    print(_NEXT_STEPS)
