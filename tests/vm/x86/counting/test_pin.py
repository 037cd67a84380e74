"""pmud --pin with hardware events, which the next daemon inherits without their descriptors."""

import pytest
from pytest import approx

from machine import x86

MACHINES = x86("skx")


def counter(records, label, event="r00c0:u"):
    return records[label].counters()[event]


def gained(records, before, after, event):
    """Unscaled, since a value may also gain an estimate for an earlier wait."""
    return counter(records, after, event)["raw"] - counter(records, before, event)["raw"]


@pytest.mark.parametrize("label, millions", [("killed", 20), ("stopped", 30)])
def test_work_while_the_daemon_is_down_is_counted(records, label, millions):
    first = counter(records, "started")
    for found in records[label].counters().values():
        assert (found["state"], found["missedNs"]) == ("counted", 0)
    assert counter(records, label)["sinceNs"] == first["sinceNs"]
    assert gained(records, "started", label, "r00c0:u") == approx(millions * 1e6, rel=0.001)


def test_the_pins_keep_the_counters_until_they_are_removed(records):
    assert (records["down"].status, records["removed"].status) == (1, 0)


def test_a_hold_frees_the_counters_of_inherited_events(records):
    assert records["held"].status == 0, records["held"].err


@pytest.mark.parametrize(
    "before, after",
    [
        ("stopped", "after-hold"),
        ("reloaded", "after-reload"),
        ("killed-in-hold", "after-killed-in-hold"),
        ("hotplug", "after-hotplug"),
    ],
)
def test_counting_goes_on_with_new_events(records, before, after):
    branches = gained(records, "killed", "stopped", "r00c4:u")
    assert branches > 0 and gained(records, before, after, "r00c4:u") == approx(branches, rel=0.01)
    assert gained(records, before, after, "r00c0:u") == approx(10_000_000, rel=0.01)


def test_a_cpu_that_went_offline_meanwhile_makes_the_total_partial(records):
    found = counter(records, "hotplug")
    assert found["state"] == "partial"
    assert found["missedNs"] > counter(records, "after-killed-in-hold")["missedNs"]
