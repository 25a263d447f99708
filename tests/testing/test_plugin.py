"""pytest itself, run once on a project of a user's, whose tests pass, fail, hang and crash."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from chat_events import calls_response, text_response
from support.docs import examples
from support.effort import THOROUGH, thorough_only
from support.processes import APPS
from support.servers import ModelServer
from support.wheels import wheel

pytestmark = pytest.mark.timeout(400)
both_places = pytest.mark.parametrize("place", ["cpython", "worker"])


class Results(dict):
    """Each test's name, to its outcome and all that was reported."""

    def __init__(self, project, *arguments, env=()):
        report = project / "report.xml"
        command = [sys.executable, "-P", "-m", "pytest", f"--junitxml={report}", *arguments]
        outer = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
        done = subprocess.run(
            command, cwd=project, env=outer | dict(env), capture_output=True, encoding="utf-8"
        )
        self.output = done.stdout + done.stderr
        assert done.returncode in (0, 1), self.output
        for case in ElementTree.parse(report).iter("testcase"):
            found = [each for each in case if each.tag in ("failure", "error", "skipped")]
            self[case.get("name")] = (
                (found[0].tag, f"{found[0].get('message')}\n{found[0].text}") if found else PASSED
            )

    def failure(self, name):
        assert self[name][0] in ("failure", "error"), self[name]
        return self[name][1]


PASSED = ("passed", "")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin") / "my café"
    shutil.copytree(APPS / "tested", folder)
    app, tests = examples("docs/testing.md", "python")
    (folder / "app.py").write_text(app)
    # It imports the shop too, so as to need the same packages and share the Worker.
    (folder / "test_app.py").write_text(f"{tests}\nimport shop\n", "utf-8-sig", newline="\r\n")
    return folder


@pytest.fixture(scope="module")
def env(project):
    name, content = wheel("tax", "1.0", files={"tax/__init__.py": "RATE = 1.2"})
    (archive := project.parent / name).write_bytes(content)
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": archive.parent.as_uri()}
    return {"PYTHONPATH": str(archive), **index}


@pytest.fixture(scope="module")
def results(project, env):
    # Each death costs the start of another Worker.
    chosen = [] if THOROUGH else ["-k", "not test_crashing"]
    with ModelServer() as server:
        results = Results(project, *chosen, env=env | server.env)
    results.model_requests = server.requests
    return results


@both_places
def test_the_example_of_the_manual_and_every_ordinary_test_pass(results, project, place):
    source = (project / "checks/check_passing.py").read_text("utf-8")
    names = re.findall(r"def (test_\w+)", source + examples("docs/testing.md", "python")[1])
    found = {
        name: result
        for name, result in results.items()
        if name.partition("[")[0] in names and name.endswith(f"{place}]")
    }
    assert len(found) == len(names) + 1  # One has two sets of parameters.
    assert found == dict.fromkeys(found, PASSED)


@both_places
def test_a_failure_shows_the_values_the_users_line_and_what_was_printed(results, place):
    failure = results.failure(f"test_comparison[{place}]")
    assert "{'milk': 2} != {'milk': 3}" in failure
    assert '>       assert basket == {"tea": 1, "milk": 3}' in failure
    assert failure.endswith("\nchecks/check_failing.py:19: AssertionError")
    assert "locum_host" not in failure and "_pytest" not in failure
    shown = results.output.partition(f"_ test_comparison[{place}] _")[2].partition("\n___")[0]
    assert re.search(r"Captured stdout call -+\nprinted before", shown)


@both_places
@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("test_unscripted", "The test called a real model, at the upstream 'openai'"),
        ("test_waiting", r"(?s)still waiting after 2 s.*>\s+await Gate\(\)"),
        ("test_blocking", "still running after 0.5 s"),
        ("test_exit", "SystemExit: 3"),
        ("test_warning", "UserWarning: Careful."),
        ("test_sync_fixture_on_async", "uses the async fixture 'session'. Make it async too."),
        ("test_unknown_argument", "takes the keywords timeout, live, parity, native"),
        ("test_passing_unexpectedly", r"XPASS\(strict\)"),
    ],
)
def test_what_fails_in_both_places_says_why(results, place, test, expected):
    assert re.search(expected, results.failure(f"{test}[{place}]"))


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("test_parity", r"CPython: .*Worker: False.*\nWorker: .*Worker: True"),
        ("test_fixture_of_a_plugin", "The fixture 'worker_id' cannot reach the Worker"),
        ("test_unimportable_conftest", "my café/checks/native_only/conftest.py .*'aiohttp'"),
        ("test_not_json", "'client_type' cannot reach the Worker: its value must be plain JSON"),
        ("test_missing_package", "(?s)No module named 'aiohttp'.*under `dependencies`"),
        pytest.param("test_crashing", "The Worker died", marks=thorough_only),
    ],
)
def test_what_fails_only_in_the_worker_says_why(results, test, expected):
    assert results[f"{test}[cpython]"] == PASSED
    assert re.search(expected, results.failure(f"{test}[worker]"))


@both_places
def test_the_others_go_on_after_a_death_and_get_native_fixtures(results, place):
    for test in ("test_afterwards", "test_a_native_fixture_is_copied"):
        assert results[f"{test}[{place}]"] == PASSED


def test_only_the_live_test_reaches_the_model_server(results):
    assert len(results.model_requests) == 2


def test_conditions_are_judged_in_the_worker_too(results):
    for test, reason in (("skipped", "Not there."), ("expected_to_fail", "Known.")):
        assert results[f"test_{test}_in_the_worker[cpython]"] == PASSED
        outcome, text = results[f"test_{test}_in_the_worker[worker]"]
        assert outcome == "skipped" and text.startswith(reason)


def test_a_test_case_is_refused_and_not_run_in_one_place_only(results):
    assert "no TestCase" in results.failure("test_case")


def test_with_no_browser_only_the_workers_test_fails_and_says_what_to_do(project, env):
    bare = {"PATH": str(project), "LOCUM_CHROMIUM": "", "LOCUM_FIREFOX": ""}
    bare["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = ("-p", "locum", "-p", "anyio")
    results = Results(project, *plugins, "test_app.py", "-k", "told", env=env | bare)
    assert results["test_the_model_is_told_the_price[cpython]"] == PASSED
    failure = results.failure("test_the_model_is_told_the_price[worker]")
    assert "no chromium or firefox is on PATH" in failure and "LOCUM_FIREFOX" in failure


def test_the_whole_app_of_the_manual(locum, model_server):
    for source in examples("docs/example.md", "python"):
        locum.write(source.split()[1], source)
    assert list(Results(locum.folder).values()) == [PASSED, PASSED]

    def answer(body):
        if body["messages"][-1]["role"] == "tool":
            return text_response("It has started.")
        file = {"file": re.search(r"file_\w{12}", str(body["messages"]))[0]}
        return calls_response(("a", "median", {"file": file, "column": "Prix payé"}))

    model_server.answer = answer
    locum.write("prices.csv", "Prix payé\r\n1\r\n19\r\n20\r\n".encode("cp1252"))
    _, (_, *arguments) = map(shlex.split, examples("docs/example.md", "sh")[0].splitlines())
    done = locum(*arguments, env=model_server.env)
    assert done.returncode == 0 and "succeeded: 19" in done.stderr, done.stderr


def test_a_project_that_does_not_use_it_loads_none_of_it(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\ndef test_modules():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('locum', 'pydantic'))}\n"
        "    assert loaded == {'locum_host', 'locum_host.pytest_plugin'}"
    )
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert Results(tmp_path, "-p", "locum", env=alone) == {"test_modules": PASSED}
