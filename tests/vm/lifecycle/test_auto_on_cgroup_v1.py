"""Backend=auto, where the perf_event controller is on cgroup v1."""

import pytest
from machine import CGROUP_V1

MACHINES = [CGROUP_V1]


@pytest.mark.parametrize("name", ["default", "narrow"])
def test_auto_picks_the_shared_back_end_and_says_why(records, name):
    profile = records["status"].profile(name)
    assert profile["backend"] == "shared" and "cgroup v1" in profile["backendReason"]


def test_the_loop_is_counted(records, expect):
    counter = records["looped"].counters(profile="narrow")["r8:u"]
    assert counter["state"] == "counted"
    expect(counter, 500, percent=0.1)
