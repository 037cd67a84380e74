"""The counter of mispredictions and the branches report, on mispredict.c."""

import pytest

from machine import x86

# Core 2's branch records do not say what was mispredicted, and the model of Zen 3 has none.
MACHINES = x86("skx", "icx", "spr", "adl", "zen4")
ROUNDS = 500_000


def test_a_random_branch_misses_half_of_the_time(records):
    counter = records["counted"].counters()["branch-misses:u"]
    assert counter["value"] == pytest.approx(ROUNDS / 2, rel=0.03)


def test_the_random_branch_tops_the_mispredictions(records):
    report = records["report"].json()
    worst = report["mispredictions"][0]
    assert (worst["from"]["symbol"], worst["type"]) == ("branch_at_random", "cond")
    assert worst["mispredictRate"] == pytest.approx(0.5, abs=0.15)
    assert worst["mispredicted"] > 0.9 * report["branches"]["mispredicted"]


def test_a_branch_that_is_taken_as_often_but_predictable_does_not_miss(records):
    conditional = [edge for edge in records["report"].json()["edges"] if edge["type"] == "cond"]
    edges = {edge["from"]["symbol"]: edge for edge in conditional}
    assert edges["branch_by_turns"]["count"] == pytest.approx(edges["main"]["count"] / 2, rel=0.2)
    assert edges["branch_by_turns"]["mispredictRate"] < 0.02
