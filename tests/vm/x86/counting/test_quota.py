"""`pmuctl why` on the cpu controller's quotas, and on the kernels that distributions ship."""

import random

from pytest import approx

from machine import x86

MACHINES = x86("skx")
PERIOD = 40000
QUOTAS = random.Random(18).sample(range(2000, 10000, 100), 20)


def inputs(machine):
    return {"quotas": "".join(f"{quota}\n" for quota in QUOTAS)}


def test_a_quota_is_found_with_its_share_and_the_neighbour_is_not_blamed(records):
    right = 0
    for quota in QUOTAS:
        findings = records[f"why-{quota}"].json()["findings"]
        assert not [f for f in findings if f["cause"] == "otherCGroup"]
        share = approx(1 - quota / PERIOD, abs=0.1)
        right += [(f["cause"], f["share"]) for f in findings[:1]] == [("quota", share)]
    assert right >= 0.95 * len(QUOTAS)


def test_an_ancestors_quota_is_no_neighbours_fault(records):
    assert [f["cause"] for f in records["ancestor"].json()["findings"]] == ["quota"]


def test_the_events_equal_the_kernels_files(records):
    counters = records["totals"].counters()
    throttled_ns = int(records["cpu.stat"].fields(" ")["throttled_usec"]) * 1000
    assert counters["throttled-time"]["value"] == approx(throttled_ns, rel=0.02)
    delay_ns = int(records["schedstat"].text().split()[1])
    assert counters["run-delay"]["value"] == approx(delay_ns, rel=0.02)
    assert {counter["state"] for counter in counters.values()} == {"counted"}


def test_a_cgroup_that_was_once_throttled_still_finds_a_hog(records):
    first = records["hog"].json()["findings"][0]
    assert (first["cgroup"], first["share"]) == (
        "/system.slice/work-hog.service",
        approx(0.5, abs=0.1),
    )


def test_locks_are_told_from_idle_threads(records):
    for kind, causes in {
        "mutex": ["lock"],
        "semaphore": ["lock"],
        "flock": ["lock"],
        "pool": [],
    }.items():
        assert [f["cause"] for f in records[kind].json()["findings"]] == causes, kind
