"""Every preset, against the vendors' own event codes and formulas at the model's rates."""

import pytest

from machine import x86
from x86.rates import BRANCHES, CYCLES, SLOTS, rate

MACHINES = x86()
BACKENDS = ["kernel", "shared"]
MILLIONS = 300

# The types of core, each with its share of the instructions. presets.sh does a third on CPU 1.
CORES = {"adl": {"spr": 2 / 3, "gracemont": 1 / 3}}

LLC_MISS = 0x412E
SKYLAKE = {
    "l1d_mpki": rate(0x0151),
    "l2_mpki": rate(0x1FF1),
    "llc_mpki": rate(LLC_MISS),
    "dtlb_mpki": rate(0x0E08, 0x0E49),
    "itlb_mpki": rate(0x0E85),
}
ZEN = {
    "l1d_mpki": rate(0xFF44),
    "l2_mpki": rate(0x0964, 0xFF71, 0xFF72),
    "dtlb_mpki": rate(0xF045),
}
# For each instruction. AMD's L3 cannot count for a cgroup.
MISSES = {
    "core2": {
        "l1d_mpki": rate(0x0F45),
        "l2_mpki": rate(LLC_MISS),
        "llc_mpki": rate(LLC_MISS),
        "dtlb_mpki": rate(0x0108),
        "itlb_mpki": rate(0x1282),
    },
    "skx": SKYLAKE,
    "icx": SKYLAKE,
    "spr": {
        **SKYLAKE,
        "l2_mpki": rate(0x1F25),
        "dtlb_mpki": rate(0x0E12, 0x0E13),
        "itlb_mpki": rate(0x0E11),
    },
    "gracemont": {**SKYLAKE, "l1d_mpki": rate(0x08D1), "l2_mpki": rate(0x0124)},
    "zen3": {**ZEN, "itlb_mpki": rate(0x0785)},
    "zen4": {**ZEN, "itlb_mpki": rate(0x0F85)},
}


def slots(total, frontend, retiring, backend=None, bad_speculation=None):
    """The part that is not given is what the others leave."""
    rest = total - frontend - retiring - (backend or bad_speculation)
    return {
        "frontend_bound": frontend,
        "bad_speculation": bad_speculation or rest,
        "backend_bound": backend or rest,
        "retiring": retiring,
    }, total


# The bytes of the model's PERF_METRICS, in slots.
RETIRING, FRONTEND, BACKEND = (SLOTS * byte / 255 for byte in (0x66, 0x33, 0x4C))
TOPDOWN = {
    # With SMT on.
    "skx": slots(
        4 * CYCLES / 2 * (1 + rate(0x023C) / rate(0x013C)),
        frontend=rate(0x019C),
        retiring=rate(0x02C2),
        bad_speculation=rate(0x010E) - rate(0x02C2) + 4 * rate(0x010D) / 2,
    ),
    "icx": slots(SLOTS, FRONTEND - rate(0x100D), RETIRING, backend=BACKEND + 5 * rate(0x010D)),
    "spr": slots(SLOTS, FRONTEND - rate(0x10AD), RETIRING, backend=BACKEND),
    "gracemont": slots(5 * CYCLES, rate(0x71), retiring=rate(0xC2), backend=rate(0x74)),
    # The model's rates ignore the top four bits of AMD's event select, 0x1a0.
    "zen4": slots(
        6 * CYCLES,
        frontend=rate(0x01A0),
        retiring=rate(0xC1),
        backend=rate(0x1EA0),
        bad_speculation=rate(0x07AA) - rate(0xC1),
    ),
}


@pytest.fixture
def metrics(records):
    return {metric["name"]: metric["value"] for metric in records["looped"].reading()["metrics"]}


@pytest.fixture
def cores(machine):
    return CORES.get(machine.model, {machine.model: 1})


def event_codes(records):
    """The event selects and unit masks that the driver wrote."""
    return {value & 0xF_0000_FFFF for value in records["written"].registers()["PERFEVTSEL"]}


def test_every_event_that_the_processor_has_counts(records, machine):
    counters = records["looped"].counters()
    lacking = {"topdown"} if machine.model in ("core2", "zen3") else set()
    states = {name: counter["state"] for name, counter in counters.items()}
    assert {name for name in states if states[name] not in ("counted", "estimated")} == lacking


def test_basic_gives_the_instructions_per_cycle(metrics):
    assert metrics["ipc"] == pytest.approx(1 / CYCLES, rel=0.001)


def test_cache_and_tlb_give_the_misses_in_1000_instructions(metrics, cores):
    names = MISSES[next(iter(cores))]
    expected = {
        name: 1000 * sum(share * MISSES[core][name] for core, share in cores.items())
        for name in names
    }
    assert {name: metrics[name] for name in names} == pytest.approx(expected, rel=0.02)


def test_branch_finds_that_the_loop_is_predicted(records, metrics, machine, expect):
    assert (0xC3 if machine.is_amd else 0xC5) in event_codes(records)
    expect(records["looped"].counters()["branches"], MILLIONS * BRANCHES, percent=5)
    # Only the kernel mispredicts, and too seldom for an estimate to have a known value.
    assert 0 < metrics["branch_miss_ratio"] < 0.005
    assert 0 < metrics["branch_mpki"] < 1


@pytest.mark.only("skx", "icx", "spr", "adl", "zen4")
def test_topdown_gives_each_parts_share_of_the_slots(metrics, cores):
    total = sum(share * TOPDOWN[core][1] for core, share in cores.items())
    expected = {
        name: sum(share * TOPDOWN[core][0][name] for core, share in cores.items()) / total
        for name in ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, 0.02, 0.0001)


@pytest.mark.only("zen4")
def test_amds_long_event_selects_are_written_whole(records):
    assert {0x1_0000_01A0, 0x1_0000_1EA0} <= event_codes(records)


@pytest.mark.only("core2", "zen3")
def test_a_processor_without_topdown_says_so(records):
    counter = records["looped"].counters()["topdown"]
    assert (counter["state"], counter["value"]) == ("unsupported", None)
    assert "has no events for frontend_bound" in counter["reason"]
