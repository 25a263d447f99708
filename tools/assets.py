"""Builds what a browser loads: the scripts, Pyodide, and the runtime as bytecode."""

import hashlib
import json
import shutil
import sys
import zipfile
from io import BytesIO
from pathlib import Path

from notices import gather_notices
from steps import JS, ROOT, files_in, run, step

ASSETS = ROOT / "host" / "locum_host" / "assets"
PUBLIC = ASSETS / "locum"
PYODIDE = JS / "node_modules" / "pyodide"
TOOLS = ROOT / "tools"
WORK = ROOT / ".build"
SOURCE = WORK / "source"
BYTECODE = WORK / "bytecode"

SITE_PACKAGES = "/lib/python3.14/site-packages"
# A shared library cannot be imported from an archive, so its package is shipped as loose files.
LOOSE_PACKAGE = "pydantic_core"


def build_assets() -> None:
    pins = [JS / "package-lock.json", *sorted(TOOLS.glob("*-requirements.txt"))]
    step("Installing npm packages", JS / "node_modules" / ".stamp", pins[:1], _install_npm)
    step("Downloading the Worker's wheels", WORK / "stamp", pins, _unpack_libraries)
    sources = files_in(
        ROOT / "worker", JS / "src", JS / "page", JS / "scripts", ROOT / "web", TOOLS
    )
    step("Building the browser assets", ASSETS / "stamp", [*pins, *sources], _assemble)


def _install_npm() -> None:
    run("npm", "ci", "--ignore-scripts", "--include=dev", "--loglevel=error", cwd=JS)


def _unpack_libraries() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    abi = _lock_info()["abi_version"]
    for kind, folder in (("worker", "wheels"), ("demo", "demo-wheels")):
        run(
            sys.executable,
            *("-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"),
            *(f"--platform=pyemscripten_{abi}_wasm32", "--python-version=3.14"),
            *("--requirement", TOOLS / f"{kind}-requirements.txt", "--dest", WORK / folder),
        )
    for archive in [PYODIDE / "python_stdlib.zip", *(WORK / "wheels").iterdir()]:
        shutil.unpack_archive(archive, SOURCE, "zip")


def _lock_info() -> dict[str, str]:
    return dict(json.loads((PYODIDE / "pyodide-lock.json").read_bytes())["info"])


def _assemble() -> None:
    # Running a demo natively leaves .locum beside it, and perhaps a .env.
    sources_only = shutil.ignore_patterns("__pycache__", ".*")
    for stale in (ASSETS, SOURCE / "locum", BYTECODE / "locum"):
        shutil.rmtree(stale, ignore_errors=True)
    shutil.copytree(ROOT / "worker" / "locum", SOURCE / "locum", ignore=sources_only)
    shutil.copytree(ROOT / "web", ASSETS / "demos", ignore=sources_only)
    shutil.copytree(WORK / "demo-wheels", ASSETS / "wheels")
    _describe_packages()
    (PUBLIC / "runtime").mkdir(parents=True)
    for name in ("index.html", "demos.html"):
        shutil.copy(JS / "page" / name, ASSETS)
    shutil.copy(JS / "page" / "icon.svg", PUBLIC)
    notices = gather_notices(sorted(WORK.glob("*wheels/*.whl")))
    (PUBLIC / "THIRD-PARTY-NOTICES.txt").write_bytes(notices.encode())

    # Only the Worker's own Python writes bytecode that it can read.
    run("node", JS / "scripts" / "run-in-pyodide.mjs", ROOT, "tools/in_pyodide/precompile.py")
    modules = json.loads((WORK / "modules.json").read_bytes())
    shutil.copy(WORK / "modules.json", ASSETS)

    metadata = SOURCE.glob("*.dist-info/METADATA")  # From these, micropip sees what is installed.
    start = {name: (BYTECODE / name).read_bytes() for name in modules["start"].values()}
    start |= {path.relative_to(SOURCE).as_posix(): _headers(path) for path in metadata}
    rest = {name: (BYTECODE / name).read_bytes() for name in modules["rest"].values()}
    chardet = {name: (BYTECODE / name).read_bytes() for name in modules["chardet"].values()}
    for model in SOURCE.glob("chardet/models/*.bin"):
        chardet[model.relative_to(SOURCE).as_posix()] = model.read_bytes()
    loose = {name: start.pop(name) for name in list(start) if name.startswith(f"{LOOSE_PACKAGE}/")}
    for library in (SOURCE / LOOSE_PACKAGE).glob("*.so"):
        loose[f"{LOOSE_PACKAGE}/{library.name}"] = library.read_bytes()

    manifest = {
        # Not .mjs, which some servers send with a type that browsers refuse to run.
        "loader": _publish("pyodide.js", (PYODIDE / "pyodide.mjs").read_bytes()),
        "glue": _publish("pyodide-glue.js", (PYODIDE / "pyodide.asm.mjs").read_bytes()),
        "wasm": _publish("pyodide.wasm", (PYODIDE / "pyodide.asm.wasm").read_bytes()),
        # Stored, so that imports skip inflating and the server's own compression can do better.
        "start": _publish("start.zip", _zip(start, zipfile.ZIP_STORED)),
        "rest": _publish("rest.zip", _zip(rest, zipfile.ZIP_DEFLATED)),
        "chardet": _publish("chardet.zip", _zip(chardet, zipfile.ZIP_DEFLATED)),
        "loose": {
            f"{SITE_PACKAGES}/{name}": _publish(_loose_name(name), content)
            for name, content in loose.items()
        },
        "lockInfo": _lock_info(),
    }
    (WORK / "runtime.json").write_text(json.dumps(manifest))
    run("node", JS / "scripts" / "bundle.mjs", WORK / "runtime.json", ASSETS, cwd=JS)


def _describe_packages() -> None:
    """What an app's dependencies are resolved against."""
    metadata = sorted(SOURCE.glob("*.dist-info/METADATA"))
    described = {
        "pyodide": json.loads((PYODIDE / "package.json").read_bytes())["version"],
        "lock": json.loads((PYODIDE / "pyodide-lock.json").read_bytes()),
        "provided": [_headers(path).decode() for path in metadata],
    }
    (ASSETS / "worker-packages.json").write_text(json.dumps(described))


def _headers(metadata: Path) -> bytes:
    return metadata.read_bytes().partition(b"\n\n")[0] + b"\n"


def _loose_name(path: str) -> str:
    # No leading underscore: GitHub Pages leaves such files out.
    stem = Path(path).name.partition(".")[0].strip("_")
    return f"{stem}.wasm" if path.endswith(".so") else f"{LOOSE_PACKAGE}-{stem}.bin"


def _zip(files: dict[str, bytes], compression: int) -> bytes:
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], compression, compresslevel=9)
    return buffer.getvalue()


def _publish(name: str, content: bytes) -> dict[str, str | int]:
    stem, _, suffix = name.rpartition(".")
    url = f"runtime/{stem}.{hashlib.sha256(content).hexdigest()[:10]}.{suffix}"
    (PUBLIC / url).write_bytes(content)
    return {"url": url, "size": len(content)}
