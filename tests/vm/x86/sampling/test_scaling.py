"""Samplers that are multiplexed, over a loop of known length."""

import pytest
from machine import x86

MACHINES = x86("skx", kernels=["6.12"]) + x86("zen4", kernels=["6.1"])
BACKENDS = ["kernel", "shared"]

INSTRUCTIONS = 1_200_000_000
TRUE_COUNTS = {"instructions:u": INSTRUCTIONS, "branches:u": INSTRUCTIONS // 16}


def test_the_sampler_saw_less_than_half_of_the_loop(records):
    assert records["branches:u"].json()["samples"] * 50021 < TRUE_COUNTS["branches:u"] / 2


@pytest.mark.parametrize("event", TRUE_COUNTS)
def test_the_report_stands_for_the_whole_loop_and_says_that_it_is_scaled(records, event):
    report = records[event].json()
    # The kernel back end competes only while the loop runs, which dilutes its first round.
    error = 0.2 if records["last-status"].json()["backend"] == "kernel" else 0.08
    assert report["events"] == pytest.approx(TRUE_COUNTS[event], rel=error)
    assert any("are scaled up" in note for note in report["notes"])


def test_exports_have_the_reports_sum(records):
    events = records["branches:u"].json()["events"]
    assert sum(int(line.split()[-1]) for line in records["folded"].text().splitlines()) == events
    assert records["reread"].json()["events"] == events
