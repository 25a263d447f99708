"""The undo invariant is exercised, and fails when a bug is planted."""

import pytest

from locum.delegation.journal import Journal
from locum.delegation.write_log import WriteLog
from simulation.seed import play_seeds

BATCH_SIZE = 10
MAX_SEEDS = 400


async def find_failure(fragment):
    for first in range(0, MAX_SEEDS, BATCH_SIZE):
        failures = (await play_seeds(first, first + BATCH_SIZE))["failures"]
        if found := [each for each in failures if fragment in each]:
            return found[0]
    return None


def forget_calls_that_raised(monkeypatch):
    end_call = Journal.end_call

    def end_and_forget(journal, entry, *, returned):
        end_call(journal, entry, returned=returned)
        if not returned:
            journal.remove_entry(entry.call)

    monkeypatch.setattr(Journal, "end_call", end_and_forget)


def ignore_later_writes(monkeypatch):
    monkeypatch.setattr(WriteLog, "has_conflict", lambda *arguments: False)


@pytest.mark.parametrize(
    ("plant_bug", "expected"),
    [
        (forget_calls_that_raised, "does not name it"),
        (ignore_later_writes, "was undone over the edit"),
    ],
)
async def test_a_planted_bug_breaks_the_invariant(monkeypatch, plant_bug, expected):
    plant_bug(monkeypatch)
    assert await find_failure(expected)
