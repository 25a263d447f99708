"""Plausible bugs, each planted in a copy of `worker/locum`. The tests have to notice each."""

import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from support.docs import ROOT
from support.effort import thorough_only

CHECKS = {
    "scenarios": ["tests/scenarios", "-m", "not locum_worker"],
    "simulation": ["tests/simulation/test_simulation.py", "-k", "not worker"],
}


class Bug(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


BUGS = [
    Bug(
        "an exclusive call does not wait for the calls before it",
        "scheduler.py",
        "if self.running or not self._response_finished:",
        "if not self._response_finished:",
    ),
    Bug(
        "a call that is cancelled while it waits frees the exclusive place",
        "scheduler.py",
        "            self.waiting.remove(call)\n",
        "            self.waiting.remove(call)\n            self._exclusive_running = False\n",
    ),
    Bug(
        "a call that is told to stop gives up its place at once",
        "call_path.py",
        "self._step.watch_straggler(self)",
        "self._step.scheduler.release(self)",
    ),
    Bug(
        "a job that is cancelled in the queue stays there",
        "jobs/registry.py",
        "        self._queued.pop(job, None)\n",
        "",
    ),
    Bug(
        "queued jobs start newest first",
        "jobs/registry.py",
        "self._queued.popitem(last=False)",
        "self._queued.popitem()",
    ),
    Bug(
        "a job that succeeds after a cancel is reported as cancelled",
        "jobs/states.py",
        '"cancelling": _SETTLES,',
        '"cancelling": {**_SETTLES, "return": "cancelled"},',
    ),
    Bug(
        "an approval never expires",
        "delegation/policy.py",
        "if informed and now < approval.expires and",
        "if informed and",
    ),
    Bug(
        "an approval is not used up by its call",
        "delegation/authority.py",
        "                run.approvals.remove(approval)\n",
        "",
    ),
    Bug(
        "untrusted content sends only tools with a declared effect to review",
        "delegation/policy.py",
        "if mutates and untrusted:",
        "if mutates and tool.effect and untrusted:",
    ),
    Bug(
        "a grant for one act covers every tool",
        "delegation/permissions.py",
        'tools = [request.tool] if scope == "act" else self._session.tools.own.values()',
        "tools = self._session.tools.own.values()",
    ),
    Bug(
        "new content from a trusted source keeps the digest that was trusted",
        "delegation/origins.py",
        "hash_text(previous.digest + source.digest)",
        "previous.digest",
    ),
    Bug(
        "a known URL exempts a request with any method, header or body",
        "fetching/exemptions.py",
        "if request.method in methods:",
        "if methods:",
    ),
    Bug(
        "exclusive calls of separate runs overlap",
        "exclusive_slot.py",
        "if holder.blocks(claim)]",
        "if False]",
    ),
]


def first_failure(copy, arguments):
    command = [sys.executable, "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider", *arguments]
    env = os.environ | {"PYTHONPATH": str(copy), "LOCUM_THOROUGH": ""}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return re.findall(r"(?m)^(?:FAILED|ERROR) \S+::(\w+)", done.stdout)[:1]


@thorough_only
@pytest.mark.timeout(600)
@pytest.mark.parametrize("bug", [None, *BUGS], ids=lambda bug: bug.name if bug else "no bug")
def test_a_scenario_fails_with_the_bug_and_none_without(bug, tmp_path):
    shutil.copytree(ROOT / "worker" / "locum", tmp_path / "locum")
    if bug:
        source = (path := tmp_path / "locum" / bug.file).read_text("utf-8")
        assert source.count(bug.right) == 1
        path.write_text(source.replace(bug.right, bug.wrong), "utf-8")
    failures = {name: first_failure(tmp_path, arguments) for name, arguments in CHECKS.items()}
    print(f"\n{bug and bug.name}: {failures}")
    assert failures["scenarios"] if bug else not any(failures.values())
