"""Memory reports and metrics of accesses.c, whose loads and stores have known data sources."""

import math
import re

import pytest

from machine import x86

MACHINES = x86("skx", "icx", "spr", "adl", "zen3", "zen4")
SEE_HITM = ("skx", "icx", "spr", "adl", "zen4")

# As in memory.sh, and one round of access_chosen(). Of the five HITMs, two are remote, and two are
# locked, which makes them stores too.
ROUNDS = 2_000_000
FAST_LOADS = {"L1": 8, "L2": 2}
SLOW_LOADS = {"L3": 5, "local DRAM": 2, "remote cache": 2, "remote DRAM": 1}
HITMS, LOCKED, STORES = 5, 2, 20

# From qemu/guest-interface.h and qemu/pebs.c.
SLOW_CYCLES = 2 * 50 + 3 * 100 + 2 * 200 + 2 * 400 + 300
L2_CYCLES = 2 * 14
LOADS_PER_TIMED_LOAD = 8


def sampled_loads(machine):
    """IBS sees every load, and Intel's event only those over pmud's threshold of 30 cycles."""
    return {**FAST_LOADS, **SLOW_LOADS} if machine.is_amd else SLOW_LOADS


def share_of(part, whole, samples):
    """That share, within five standard deviations of what so many samples would estimate."""
    assert samples >= 500
    share = part / whole
    return pytest.approx(share, abs=5 * math.sqrt(share * (1 - share) / samples))


def accesses(records, operation):
    """The sum of pmud_memory_accesses_total over the levels, and the labels of one series."""
    pattern = rf'^pmud_memory_accesses_total{{(.*operation="{operation}".*)}} (\d+)$'
    series = re.findall(pattern, records["metrics"].text(), re.MULTILINE)
    return sum(int(value) for _, value in series), series[0][0]


@pytest.mark.only(*SEE_HITM)
def test_the_line_that_two_threads_share_tops_the_report(records):
    line, *others = records["shared"].json()["cacheLines"]
    assert line["address"] == records["addresses"].fields()["shared_line"]
    assert line["hitm"] > 3 * max((other["hitm"] for other in others), default=0)

    by_offset = {access["offset"]: access for access in line["accesses"] if access["hitm"]}
    assert sorted(by_offset) == [0, 8]
    assert by_offset[0]["tid"] != by_offset[8]["tid"]
    assert {access["code"]["symbol"] for access in by_offset.values()} == {"add_to_shared_line"}


def test_the_contended_load_is_waited_for_most_however_many_stores_there_are(records):
    report = records["shared"].json()
    (stores, *_) = (other for other in report["others"] if other["scope"]["operation"] == "store")
    assert report["scope"]["operation"] == "load"
    assert report["instructions"][0]["code"]["symbol"] == "add_to_shared_line"
    assert stores["symbols"][0]["symbol"] == "store_privately"


@pytest.mark.only("zen3")
def test_zen_3_says_that_it_cannot_see_hitm(records):
    report = records["shared"].json()
    assert "Zen 3 cannot report HITM" in " ".join(report["notes"])
    assert report.get("contended") is None


@pytest.mark.only(*SEE_HITM)
def test_hitms_are_a_share_of_the_sampled_loads(records, machine):
    report = records["chosen"].json()
    loads = sum(sampled_loads(machine).values())
    assert report["contended"]["share"] == share_of(HITMS, loads, report["scope"]["samples"])


def test_locked_loads_are_a_share_of_the_sampled_loads(records, machine):
    report = records["chosen"].json()
    loads = sum(sampled_loads(machine).values())
    assert report["locked"]["share"] == share_of(LOCKED, loads, report["scope"]["samples"])


def test_each_level_serves_its_share_of_the_loads(records, machine):
    report = records["chosen"].json()
    expected = dict(sampled_loads(machine))
    if (machine.model, machine.kernel) == ("zen3", "6.12"):
        # Zen 3 has one code for its L3 and its node's other caches, which Linux 6.1 calls L3.
        expected["any cache"] = expected.pop("L3")

    found = {row["level"]: row["events"] for row in report["levels"] if row["operation"] == "load"}
    assert {level: events / report["events"] for level, events in found.items()} == {
        level: share_of(loads, sum(expected.values()), report["scope"]["samples"])
        for level, loads in expected.items()
    }


def test_the_latency_is_of_slow_loads_on_intel_and_of_misses_on_amd(records, machine):
    report = records["chosen"].json()
    mean = (SLOW_CYCLES + L2_CYCLES) / 12 if machine.is_amd else SLOW_CYCLES / 10
    assert report["latency"]["mean"] == pytest.approx(mean, rel=0.15)
    assert report["scope"]["missesOnly"] == machine.is_amd


def test_the_metric_of_stores_is_their_number(records, machine):
    # IBS gives each operation one kind, and Linux calls a locked one a load.
    stores = STORES - LOCKED if machine.is_amd else STORES
    assert accesses(records, "store")[0] == pytest.approx(ROUNDS * stores, rel=0.15)


def test_the_metric_of_loads_is_their_number_or_says_which_it_counts(records, machine):
    total, labels = accesses(records, "load")
    loads = ROUNDS * sum(sampled_loads(machine).values())
    if machine.is_amd:
        assert total == pytest.approx(loads, rel=0.15)
        assert "min_latency" not in labels
    else:
        assert total == pytest.approx(loads / LOADS_PER_TIMED_LOAD, rel=0.15)
        assert 'min_latency="30"' in labels
        assert re.search("HELP pmud_memory_accesses_total .*random", records["metrics"].text())


def test_a_sampler_that_has_the_counters_to_itself_is_not_said_to_be_multiplexed(records):
    assert "was multiplexed" not in " ".join(records["shared"].json()["notes"])
