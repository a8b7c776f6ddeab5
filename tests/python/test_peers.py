"""The peers harness believes no time whose result is wrong, and its verdicts follow from the times."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("perf.peers.harness")


def test_a_peer_that_disagrees_or_breaks_is_left_out_with_a_note(harness):
    race = harness.Race()
    race.peer("wrong", lambda: [1.0, 2.1])
    race.peer("raises", lambda: 1 / 0)
    race.peer("right", lambda: [1.0, 2.0])
    with race.unless_broken("absent"):
        race.peer("absent", importlib.import_module("no_such_peer").run)
    race.ours(lambda: [1.0, 2.0])
    race.target(2, "wrong")
    race.run(0)
    assert [verdict.against for verdict in race.verdicts()] == ["right"]
    assert [note.split()[0] for note in race.notes] == ["absent", "wrong", "raises"]


def test_our_own_result_is_checked_too(harness):
    race = harness.Race()
    race.check(lambda result: result == 3)
    race.ours(lambda: 4)
    with pytest.raises(harness.WrongResultError, match="hotloop"):
        race.run(0)


def test_targets_are_held_against_the_best_peer_or_the_one_named(harness):
    race = harness.Race()
    for name, seconds in {"hotloop": 2.0, "slow": 100.0, "quick": 5.0}.items():
        race.measured(name, seconds)
    race.measured("copy", 1.0, "limit")
    race.target(3)
    race.target(0.4, "copy")
    verdicts = [(verdict.against, verdict.ratio, verdict.missed) for verdict in race.verdicts()]
    assert verdicts == [("quick", 2.5, True), ("copy", 0.5, False)]


def test_the_gpu_rows_are_listed_without_a_gpu():
    listing = [sys.executable, "-m", "perf.peers", "gpu", "--gpu", "--list"]
    assert "crop" in subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=True).stdout
