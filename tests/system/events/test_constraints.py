"""Which counters can count an event, and when a PERFEVTSEL is claimed for it."""

import re

import pytest

from support.harness import pmuctl
from support.perfmon import ADL_BIG, ADL_SMALL, SKX, SPR, built_in, encode, published

each_table = pytest.mark.parametrize(
    "table", [SKX, SPR, ADL_BIG, ADL_SMALL], ids=lambda table: table[1][:24]
)
GENERAL = {SKX: 4, SPR: 8, ADL_BIG: 8, ADL_SMALL: 6}

# Where Linux's driver and Intel's tables disagree. The driver is what schedules events.
# It constrains the latency events only when they are sampled.
DRIVER_DIFFERS = re.compile(
    r"INST_RETIRED.TOTAL_CYCLES_PS|CYCLE_ACTIVITY.STALLS_L(1D|2|3)_MISS|.*LOAD_LATENCY_GT_\d+"
)


def general_counters(table, encoding):
    counters = encoding["generalCounters"]
    return list(range(GENERAL[table])) if counters is None else counters


def listed_counters(event):
    return [int(number) for number in event["Counter"].split(",")]


def as_raw(table, name, event):
    code, mask = (event[key].split(",")[0] for key in ("EventCode", "UMask"))
    return f"{table[2]}/event={code},umask={mask},name='{name}'/"


@each_table
def test_built_in_events_have_the_counters_of_intels_tables(table):
    theirs = {name: e for name, e in published(table).items() if "Fixed" not in e["Counter"]}
    ours = {name: e for name, e in built_in(table[0], table[2]).items() if name in theirs}
    assert len(ours) > 5
    assert {name: general_counters(table, e) for name, e in ours.items()} == {
        name: listed_counters(theirs[name]) for name in ours
    }


@each_table
def test_raw_codes_have_the_counters_of_intels_tables(table):
    theirs = {name: e for name, e in published(table).items() if "Fixed" not in e["Counter"]}
    ours = encode(table[0], (as_raw(table, *item) for item in theirs.items()))
    differing = {
        name
        for name, e in theirs.items()
        if general_counters(table, ours[name]) != listed_counters(e)
    }
    assert len(theirs) > 200
    assert {name for name in differing if not DRIVER_DIFFERS.fullmatch(name)} == set()


# From arch/x86/events/intel/core.c and amd/core.c in Linux 6.12.
@pytest.mark.parametrize(
    "cpu, event, general, fixed",
    [
        ("GenuineIntel-6-6A", "L1D.REPLACEMENT", [0, 1, 2, 3], []),
        ("GenuineIntel-6-6A", "L2_LINES_IN.ALL", [0, 1, 2, 3], []),
        ("GenuineIntel-6-6A", "ITLB_MISSES.WALK_COMPLETED", [0, 1, 2, 3], []),
        ("GenuineIntel-6-6A", "dTLB-load-misses", [0, 1, 2, 3], []),
        ("GenuineIntel-6-6A", "cache-misses", None, []),
        ("GenuineIntel-6-6A", "instructions", None, [0]),
        ("GenuineIntel-6-6A", "ref-cycles", [], [2]),
        ("GenuineIntel-6-6A", "r10000c0", None, []),
        ("GenuineIntel-6-1A", "L1D.REPL", [0, 1], []),
        ("GenuineIntel-6-25", "r0160", [0], []),
        ("GenuineIntel-6-3F", "r01cd", [3], []),
        ("GenuineIntel-6-4F", "r01cd", None, []),
        ("GenuineIntel-6-F", "r0012", [1], []),
        ("GenuineIntel-6-DD", "TOPDOWN_FE_BOUND.ALL_P", None, [5]),
        ("AuthenticAMD-25-11", "rff03", [0, 2, 4], []),
        ("AuthenticAMD-25-11", "r10000ff03", None, []),
        ("AuthenticAMD-25-11", "instructions", None, []),
    ],
)
def test_an_event_has_the_constraint_of_the_driver(cpu, event, general, fixed):
    ours = encode(cpu, [event])[event]
    assert (ours["generalCounters"], ours["fixedCounters"]) == (general, fixed)


def test_no_perfevtsel_is_claimed_for_what_only_a_fixed_counter_counts():
    fixed = ["slots", "topdown-retiring", "topdown-mem-bound", "CPU_CLK_UNHALTED.REF_TSC", "r0100"]
    ours = encode(SPR[0], [*fixed, "INST_RETIRED.ANY"])
    assert {name: event["perfevtsel"] for name, event in ours.items()} == (
        dict.fromkeys(fixed) | {"INST_RETIRED.ANY": "0x5300c0"}
    )
    assert "0x53" not in pmuctl("encode", "--cpu", SPR[0], *fixed).stdout
