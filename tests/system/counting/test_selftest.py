"""The self-test, which finds a PMU that miscounts: the daemon's own, and pmuctl selftest."""

import json
import os

import pytest

from support.harness import metrics_of, pmuctl, pmuctl_json

MS = 10**6


@pytest.fixture
def backend():
    return "kernel"


@pytest.mark.parametrize("config, count", [(1, 395), (1, 0), (0, 0), (1, 10**8)])
def test_a_pmu_that_miscounts_known_work_is_implausible(pmu, daemon, config, count):
    pmu.set_machine("zen4")
    pmu.set("own", config, -1, count)
    pmu.start("r1,cs", "m = r1 + 1", "n = cs + 1")
    pmu.advance(1, 395, 1000 * MS, 1000 * MS)
    reading = daemon.reading(pmu.cgroup)
    assert [(c["state"], c["value"]) for c in reading["counters"]] == [
        ("implausible", None),
        ("counted", 0),
    ]
    assert "pmuctl selftest" in reading["counters"][0]["reason"]
    assert metrics_of(reading) == {"m": None, "n": 1}
    assert daemon.status()["host"]["selfTest"] == "failed"
    watched = daemon.connect().watch()["parameters"]["readings"][0]
    assert watched["counters"][0]["state"] == "implausible"


def test_selftest_gives_a_verdict_for_each_test_and_fails_with_any(pmu, daemon):
    pmu.set_machine("zen4")
    pmu.set("own", 4, -1, 500_001)
    pmu.set("own", 5, -1, 3)
    done = pmuctl("selftest", "-j", "--sysfs", pmu.directory, env=daemon.environment, status=1)
    verdicts = {test["name"]: test["verdict"] for test in json.loads(done.stdout)["tests"]}
    assert [verdicts[name] for name in ("instructions", "cycles", "branches", "branch-misses")] == [
        *("passed", "passed", "passed", "failed")
    ]


def test_selftest_on_this_host_passes_what_it_can_run(hierarchy):
    tests = {test["name"]: test for test in pmuctl_json("selftest")["tests"]}
    assert tests["page-faults"]["verdict"] == tests["memory-samples"]["verdict"] == "passed"
    if not os.path.exists("/sys/bus/event_source/devices/cpu"):
        assert tests["instructions"]["verdict"] == tests["branch-samples"]["verdict"] == "skipped"
