"""A hybrid hierarchy, in which the perf_event controller is on cgroup v1."""

import pytest
from machine import CGROUP_V1

MACHINES = [CGROUP_V1]
REMEDY = "systemd.unified_cgroup_hierarchy=1"


def test_the_guest_has_perf_event_on_v1(records):
    hierarchies = dict(line.split()[:2] for line in records["controllers"].text().splitlines())
    assert hierarchies["perf_event"] != "0"


def test_the_v2_hierarchy_is_found_where_it_is_mounted(records):
    assert records["status"].json()["host"]["cgroupMount"] == "/sys/fs/cgroup/unified"


@pytest.mark.only("kernel")
def test_counters_are_unsupported_with_the_remedy(records):
    for event in "r8:u", "page-faults":
        counter = records["looped"].counters()[event]
        assert (counter["state"], counter.get("value")) == ("unsupported", None)
        assert REMEDY in counter["reason"]


@pytest.mark.only("kernel")
def test_status_gives_the_remedy(records):
    assert any(REMEDY in problem["message"] for problem in records["status"].json()["problems"])
    assert REMEDY in records["status-text"].out


@pytest.mark.only("shared")
def test_the_hook_counts_without_the_controller(records, expect):
    counters = records["looped"].counters()
    assert {counter["state"] for counter in counters.values()} == {"counted"}
    assert counters["page-faults"]["value"] > 0
    expect(counters["r8:u"], 500, percent=0.1)


@pytest.mark.only("shared")
def test_status_asks_for_no_remedy(records):
    assert records["status"].json()["problems"] == []
