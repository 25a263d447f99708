"""The quick set of seeds. `python tests/simulation` plays any range."""

import pytest

from simulation.actions import WEIGHTS
from simulation.in_worker import worker_player
from simulation.provider import FAULTS
from simulation.seed import play_seeds

NATIVE_SEEDS = 400
WORKER_SEEDS = 40

_OUTCOMES = (
    *("call: abandoned", "call: late outcome", "call: refused", "history: compacted"),
    *("decision: allow approved", "decision: review untrusted", "review: timed-out"),
    *("job: cancelled", "job: failed", "job: succeeded", "network: tainted request"),
    *("undo: undone", "remaining: raised edit", "remaining: later-edit"),
    *("recovery: call abandoned", "recovery: job lost", "recovery: message held"),
)


def require_success(played):
    if played["failures"]:
        pytest.fail("\n\n".join(played["failures"]), pytrace=False)


async def test_the_seeds_pass_and_reach_every_action_and_fault():
    played = await play_seeds(0, NATIVE_SEEDS)
    require_success(played)
    actions = [f"action: {name}" for name in (*WEIGHTS, "crash")]
    faults = [f"provider: {name}" for name in FAULTS]
    assert {*actions, *faults, *_OUTCOMES} - played["reached"].keys() == set()


async def test_a_seed_plays_the_same_way_each_time():
    first, again = [(await play_seeds(0, 30))["fingerprints"] for _ in range(2)]
    assert first == again and len(set(first)) > 25


def test_further_seeds_pass_in_the_worker(browser, tmp_path):
    """Its newer asyncio takes other numbers of callbacks, so a seed plays out differently there."""
    with worker_player(browser, tmp_path) as play:
        played = play(NATIVE_SEEDS, NATIVE_SEEDS + WORKER_SEEDS)
    require_success(played)
    assert len(played["fingerprints"]) == WORKER_SEEDS
