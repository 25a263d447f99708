"""Runs inside Pyodide: finds the modules that a start needs, and compiles all to bytecode."""

import dataclasses
import marshal
import os
import sys
from types import CodeType, ModuleType
from typing import Any

WORK = "/project/.build"
ARCHIVE_IN_THE_WORKER = "/lib/python314.zip"
INDEX_MODULE = "_locum_archive"
UNCHECKED_AGAINST_SOURCE = b"\x01" + bytes(11)


async def main() -> None:
    sys.path += [f"{WORK}/source", "/project/tools/in_pyodide"]
    sys.modules[INDEX_MODULE] = placeholder = ModuleType(INDEX_MODULE)
    vars(placeholder)["LAZY_MODULES"] = {}
    methods: dict[str, CodeType] = {}

    def exec_and_keep(text: str, *scopes: Any) -> None:
        exec(methods.setdefault(text, compile(text, "<string>", "exec")), *scopes)

    vars(dataclasses)["exec"] = exec_and_keep
    await __import__("warm_up").warm_up()
    _compile_all({*sys.modules, "sitecustomize"}, marshal.dumps(methods))


def _compile_all(imported: set[str], dataclass_methods: bytes) -> None:
    # Imported only now, to stay out of the start archive.
    import json
    from pathlib import Path

    source, bytecode = Path(WORK, "source"), Path(WORK, "bytecode")
    archives: dict[str, dict[str, str]] = {"start": {}, "rest": {}, "chardet": {}}

    def add(path: Path) -> None:
        relative = path.relative_to(source)
        name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
        compiled = f"{relative}c"
        # chardet has its own archive, since many apps fetch the rest at start-up.
        lazy_archive = "chardet" if relative.parts[0] == "chardet" else "rest"
        archives["start" if name in imported else lazy_archive][name] = compiled
        if name in (INDEX_MODULE, "sitecustomize") or not os.path.exists(bytecode / compiled):
            (bytecode / compiled).parent.mkdir(parents=True, exist_ok=True)
            (bytecode / compiled).write_bytes(_bytecode(path.read_bytes(), str(relative)))

    index = source / f"{INDEX_MODULE}.py"
    index.unlink(missing_ok=True)
    first = Path("/project/tools/in_pyodide/sitecustomize.py")
    (source / first.name).write_bytes(first.read_bytes())
    for path in sorted(source.rglob("*.py")):
        add(path)
    lazy = {name: " ".join(modules) for name, modules in archives.items() if name != "start"}
    index.write_text(f"LAZY_MODULES = {lazy!r}\nDATACLASS_METHODS = {dataclass_methods!r}\n")
    add(index)
    Path(WORK, "modules.json").write_text(
        json.dumps({**archives, "built_in": sys.builtin_module_names})
    )


def _bytecode(source: bytes, relative: str) -> bytes:
    import ast
    from importlib.util import MAGIC_NUMBER

    tree = ast.parse(source)
    # Locum's own docstrings describe tools, and a class's can describe a schema.
    for node in () if relative.startswith("locum/") else ast.walk(tree):
        documented = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef
        if isinstance(node, documented) and ast.get_docstring(node):
            node.body[0].value.value = ""  # type: ignore[attr-defined]
    code = compile(tree, f"{ARCHIVE_IN_THE_WORKER}/{relative}", "exec", dont_inherit=True)
    return MAGIC_NUMBER + UNCHECKED_AGAINST_SOURCE + marshal.dumps(code)
