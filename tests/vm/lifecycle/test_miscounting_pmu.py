"""Without -icount, QEMU's PMU opens the event for instructions, runs it, and reads 0."""

import json

from machine import MISCOUNTING_PMU

MACHINES = [MISCOUNTING_PMU]


def test_its_events_are_implausible_and_have_no_value(records):
    counters = records["looped"].counters()
    for name in ("r8:u", "r11:u"):
        assert (counters[name]["state"], counters[name]["value"]) == ("implausible", None)
    assert counters["context-switches"]["state"] == "counted"
    assert records["looped"].reading()["metrics"][0]["value"] is None


def test_status_says_that_the_self_test_failed(records):
    status = records["status"].json()
    assert status["host"]["selfTest"] == "failed"
    assert "implausible" in status["problems"][0]["message"]


def test_selftest_fails_and_shows_the_count(records):
    tests = {test["name"]: test for test in json.loads(records["selftest"].out)["tests"]}
    assert records["selftest"].status == 1
    assert (tests["instructions"]["verdict"], tests["instructions"]["measured"]) == ("failed", 0)
