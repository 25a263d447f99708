"""The licences of what is bundled."""

import re
import zipfile

import pytest

import notices
from locum_host.bundling.assets import asset
from locum_host.bundling.notices import NOTICES
from locum_host.bundling.site import write_site
from support.docs import ROOT


@pytest.fixture(scope="module")
def sections():
    text = asset(NOTICES).read_text("utf-8")
    _, *parts = re.split(r"(?m)^={79}\n(.*)\n={79}\n", text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("Pyodide ", "Mozilla Public License Version 2.0"),
        ("CPython ", "PYTHON SOFTWARE FOUNDATION LICENSE VERSION 2"),
        ("Emscripten ", "Emscripten authors"),
        ("musl", "Rich Felker"),
        ("Zstandard ", "Redistributions in binary form"),
        ("pydantic ", "Pydantic Services"),
        ("Libraries linked into pydantic_core ", "Andrew Gallant"),
        ("chardet ", "Permission to use, copy, modify"),
        ("webencodings ", "Simon Sapin"),
        ("numpy ", "NumPy Developers"),
        ("lit-html ", "Google LLC"),
        ("@xterm/xterm ", "The xterm.js authors"),
        ("@cfworker/json-schema ", "Jeremy Danyow"),
        ("dompurify ", "Apache License"),
        ("idb ", "Jake Archibald"),
        ("marked ", "Christopher Jeffrey"),
        ("uplot ", "Leon Sorokin"),
    ],
)
def test_each_part_has_its_own_text(sections, title, words):
    assert any(words in text for name, text in sections.items() if name.startswith(title))


def test_every_pinned_wheel_is_there_and_no_tool_is(sections):
    pins = "".join(path.read_text() for path in ROOT.glob("tools/*-requirements.txt"))
    wheels = {title.replace("_", "-") for title in sections if title.endswith("(PyPI)")}
    assert wheels == {f"{name} {pin} (PyPI)" for name, pin in re.findall(r"(.+)==(.+)", pins)}
    assert not [title for title in sections if title.startswith(("esbuild", "typescript", "ws "))]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "pydantic_core 9 is bundled, and carries no licence"),
        (
            {
                "licenses/LICENSE": "Free.",
                "sboms/a.json": '{"components": [{"name": "a", "version": "1", '
                '"licenses": [{"expression": "MIT AND Odd-1.0"}]}]}',
            },
            "Code under Odd-1.0 is bundled, and carries no licence",
        ),
    ],
)
def test_a_part_with_no_licence_stops_the_build(tmp_path, files, cause):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        for name, text in {"METADATA": "Name: pydantic_core\nVersion: 9\n", **files}.items():
            wheel.writestr(f"pydantic_core-9.dist-info/{name}", text)
    with pytest.raises(SystemExit, match=cause):
        notices.gather_notices([tmp_path / "a.whl"])


def test_a_site_adds_the_licences_of_the_apps_own_packages(locum):
    source = '# /// script\n# dependencies = ["numpy"]\n# ///\n'
    write_site(locum.write("app.py", source), locum.folder / "site", try_import=False)
    runtime = asset(NOTICES).read_text("utf-8")
    in_site = (locum.folder / "site" / NOTICES).read_text("utf-8")
    assert in_site.startswith(runtime)
    added = in_site.removeprefix(runtime)
    assert re.search(r"numpy [\d.]+, in locum/packages/", added) and "NumPy Developers" in added
