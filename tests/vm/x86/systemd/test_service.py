"""The main job: `systemctl start pmud` with the installed units, a profile for one service, and its
raw counts and hardware samples over the socket."""

import pytest

from machine import x86
from x86 import rates

MACHINES = x86(systemd=True)
MILLIONS = 100
# No vendor gives it a meaning.
CODE = 0x1234

# Taken in one round of calls.c: leaf's loop twice, three calls, three returns and main's loop.
LEAF_LOOP = 2 * 19
TAKEN_BRANCHES = LEAF_LOOP + 3 + 3 + 1


def inputs(machine):
    return {
        "events": f"instructions:u,{rates.raw_event(machine, CODE)}",
        # The model's L1 takes five cycles. IBS times only misses, so a limit would drop every hit.
        "latency": "" if machine.is_amd else "MinLatency=4",
    }


def test_the_unit_runs_and_passes_its_self_test(records):
    unit = records["unit"].fields()
    assert (unit["ActiveState"], unit["NRestarts"]) == ("active", "0")
    assert records["status"].json()["host"]["selfTest"] == "passed"


def test_a_services_own_profile_counts_its_loop(records, machine, expect):
    # Core 2 has too few counters for both profiles and the watchdog, so it estimates.
    percent = 3 if machine.model == "core2" else 0.2
    counters = records["looped"].counters(profile="raw")
    expect(counters["instructions:u"], MILLIONS, percent)
    expect(counters["raw"], MILLIONS * rates.rate(CODE), percent)


def test_the_default_profile_counts_every_service_with_the_shared_back_end(records, expect):
    assert records["status"].profile("default")["backend"] == "shared"
    # It counts the kernel too, which adds about a million instructions to each.
    expect(records["looped"].counters(profile="default")["instructions"], MILLIONS, percent=5)
    expect(records["sibling"].counters(profile="default")["instructions"], 30, percent=10)


@pytest.mark.only("skx", "icx", "spr", "adl", "zen3", "zen4")
def test_pebs_or_ibs_finds_the_loads_of_another_users_exited_service(records):
    report = records["memory"].json()
    top, level = report["symbols"][0], report["levels"][0]
    assert (report["scope"]["operation"], report["lost"]) == ("load", 0)
    assert (top["symbol"], top["file"]) == ("leaf", "/usr/bin/calls")
    assert (level["operation"], level["level"]) == ("load", "L1")
    assert level["samples"] > 0.9 * report["scope"]["samples"] > 20


@pytest.mark.only("core2", "skx", "icx", "spr", "adl", "zen4")
def test_the_lbr_gives_the_loop_its_share_of_the_taken_branches(records, machine):
    # A sample of cycles tends to follow a long block, which shows in Core 2's four entries.
    margin = 0.08 if machine.model == "core2" else 0.05
    report = records["branches"].json()
    top = report["edges"][0]
    assert (top["from"]["symbol"], top["to"]["symbol"]) == ("leaf", "leaf")
    share = top["count"] / report["branches"]["count"]
    assert share == pytest.approx(LEAF_LOOP / TAKEN_BRANCHES, abs=margin)
