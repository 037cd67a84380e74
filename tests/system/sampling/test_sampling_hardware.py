"""Sampling hardware that the x86 guest lacks, and failures and records that it cannot produce.

The processors are mocked: see mock-sampling-pmu.c. The expected codes are those of the kernel's
sysfs.
"""

import struct

import pytest

from support.harness import write_tree
from support.mock_sampling_pmu import IBS, MADE_UP_PID, MockSamplingPmu
from support.perfdata import KERNEL, LOST, LOST_SAMPLES, SAMPLE, THROTTLE, USER
from support.sampling import (
    cgroup_id,
    live_report,
    not_sampled_reason,
    notes,
    only_sampler,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

B_USER, B_KERNEL, B_ANY, B_ANY_CALL, B_ANY_RETURN, B_TYPE_SAVE = (
    1 << bit for bit in (0, 1, 3, 4, 5, 16)
)
B_ABORT_TX, B_IN_TX, B_NO_TX, B_CALL = (1 << bit for bit in (7, 8, 9, 13))
TSX = {"format/in_tx": "config:32"}
OP_NONE, OP_LOAD, OP_STORE = 1, 2, 4


@pytest.fixture
def start(daemon, cgroups):
    cgroups.make("a")

    def on(processor, *profiles, more=""):
        for number, sections in enumerate(profiles):
            write_profile(daemon, cgroups.path("a"), sections, f"p{number}")
        return MockSamplingPmu(daemon, processor, more)

    return on


def brief(events, *keys):
    return [tuple(event.get(key) for key in keys) for event in events]


@pytest.mark.parametrize(
    "sections",
    [
        "Event=cpu/mem-loads,ldlat=64/,cpu/mem-stores/",
        "Event={cpu/mem-loads-aux/,cpu/mem-loads,ldlat=64/}:P,cpu/mem-stores/P",
    ],
)
def test_named_loads_of_sapphire_rapids_follow_the_auxiliary_event(start, sections):
    events = start("sapphire-rapids", f"[Memory]\n{sections}").events(cpu=0)
    assert brief(events, "config", "config1", "leader") == [(0x1CD, 64, 0x8203), (0x2CD, 0, 0)]


def test_a_guest_without_pebs_or_lbr_falls_back_where_it_can_and_says_why(start, daemon, cgroups):
    start("skylake-guest", "[Memory]\n[Branches]\n[Stacks]\nCallGraph=lbr")
    memory, branches, stacks = sampling_status(daemon)["samplers"]
    assert memory["name"] == "page-faults" and "no precise sampling (PEBS)" in notes(memory)
    assert (stacks["name"], stacks["description"]) == ("cycles", "frame pointers")
    assert "no branch records (LBR)" in notes(stacks)
    assert branches["state"] == "unsupported"
    assert "no branch records (LBR)" in not_sampled_reason(daemon, "Branches", cgroups.path("a"))


@pytest.mark.parametrize(
    "files, filters, branches, note",
    [
        (TSX, ["in_tx"], B_ANY | B_IN_TX, ""),
        (TSX, ["any_call,no_tx", "any_ret,no_tx"], B_ANY_CALL | B_ANY_RETURN | B_NO_TX, "share"),
        (TSX, ["any_call,in_tx", "any_ret"], B_ANY_CALL | B_ANY_RETURN, "share"),
        (TSX, ["abort_tx"], B_ANY | B_ABORT_TX, "no filter for aborts"),
        ({"caps/pmu_name": "westmere"}, ["call"], B_ANY_CALL | B_CALL, "all calls"),
    ],
)
def test_a_filter_is_widened_only_as_far_as_it_must_be(
    start, daemon, files, filters, branches, note
):
    write_tree(daemon.directory / "sys/bus/event_source/devices/cpu", files)
    processor = start("skylake", *(f"[Branches]\nFilter={text}" for text in filters))
    assert brief(processor.events(cpu=0), "branches") == [(branches | B_TYPE_SAVE,)]
    said = notes(only_sampler(daemon))
    assert note in said and bool(said) == bool(note)


def test_zen_3_gets_the_one_event_and_filter_that_brs_takes(start, daemon):
    (event,) = start("zen3", "[Branches]\nFilter=cond,u").events(cpu=0)
    assert (event["config"], event["branches"]) == (0xC4, B_ANY | B_USER)
    assert event["period"] > 16
    assert "cannot filter" in notes(only_sampler(daemon)) and "no frequency" in notes(
        only_sampler(daemon)
    )


def test_profiles_share_at_the_highest_rate_the_lowest_latency_and_the_widest_filter(start):
    processor = start(
        "skylake",
        "[Memory]\nFrequency=200\nMinLatency=100\n[Branches]\nFilter=any_call,u",
        "[Memory]\nFrequency=50\nMinLatency=40\n[Branches]\nFilter=any_ret,k",
    )
    branches, loads, _ = processor.events(cpu=0)
    assert (loads["frequency"], loads["config1"]) == (200, 40)
    assert branches["branches"] == B_ANY_CALL | B_ANY_RETURN | B_USER | B_KERNEL | B_TYPE_SAVE
    assert not branches["exclude_kernel"]


def test_ibs_gets_a_period_that_it_takes_and_only_loads_and_stores_are_kept(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nPeriod=100001\nMinLatency=50").ring(type=IBS)
    assert (ring.event["config"], ring.event["period"]) == (1 << 19, 100016)
    for operation, weight in (OP_NONE, 0), (OP_LOAD, 49), (OP_LOAD, 50), (OP_STORE, 0):
        ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, data_src=operation, weight=weight)

    result = live_report(daemon, "Memory", cgroups.path("a"))
    assert sorted(row["operation"] for row in result["levels"]) == ["load", "store"]
    assert result["events"] == 100016 and "IBS" in result["source"]


def test_a_least_latency_takes_no_ibs_load_from_a_profile_that_sets_none(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nMinLatency=10", "[Memory]").ring(type=IBS)
    ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, data_src=OP_LOAD, weight=0)
    assert live_report(daemon, "Memory", cgroups.path("a"))["samples"] == 1


def test_before_linux_6_1_ibs_has_no_addresses_and_is_used_only_if_named(start, daemon):
    start("zen3", "[Memory]", "[Memory]\nEvent=ibs_op/cnt_ctl=0/", more="old")
    chosen, named = sampling_status(daemon)["samplers"]
    assert (chosen["name"], named["name"]) == ("page-faults", "ibs_op/cnt_ctl=0/")
    assert named["state"] == "sampling"
    assert "Linux 6.1" in notes(chosen) and "Linux 6.1" in notes(named)


def test_ibs_takes_no_modifier_so_pmud_applies_it(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nEvent=ibs_op/cnt_ctl=1/u").ring(type=IBS)
    for mode, period in (USER, 10), (KERNEL, 20):
        ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, mode, data_src=OP_LOAD, period=period)
    assert live_report(daemon, "Memory", cgroups.path("a"))["events"] == 10


def test_an_event_that_gets_no_counter_is_not_passed_off_as_an_idle_cgroup(start, daemon, cgroups):
    start("skylake", "[Stacks]", more="starved")
    assert (only_sampler(daemon)["state"], only_sampler(daemon)["running"]) == ("notScheduled", 0)
    assert "no hardware counter" in notes(live_report(daemon, "Stacks", cgroups.path("a")))


def test_an_event_that_starves_after_a_long_run_is_noticed_and_remembered(start, daemon, cgroups):
    processor = start("skylake", "[Stacks]")
    days = 10 * 86400
    processor.set_times(days, days)
    assert "it was idle" in notes(live_report(daemon, "Stacks", cgroups.path("a")))

    processor.set_times(days + 3600, days)
    assert (only_sampler(daemon)["state"], only_sampler(daemon)["running"]) == ("notScheduled", 0)

    processor.set_times(days + 3601, days + 1)
    assert (only_sampler(daemon)["state"], only_sampler(daemon)["running"]) == ("sampling", 1)
    said = notes(live_report(daemon, "Stacks", cgroups.path("a")))
    assert "off the hardware" in said and "idle" not in said


def test_a_pinned_event_that_lost_its_counter_is_opened_again(start, daemon):
    processor = start("skylake", "[Stacks]\nEvent=cycles:D")
    processor.set_times()
    assert only_sampler(daemon)["state"] == "notScheduled"
    processor.set_times(1, 1)
    daemon.reload()
    assert only_sampler(daemon)["state"] == "sampling"


def test_a_hierarchy_that_perf_cannot_see_yet_is_not_passed_off_as_idle(start, daemon, cgroups):
    start("skylake", "[Stacks]", more="fresh")
    assert "cgroup.subtree_control" in sampling_status(daemon)["problems"][0]
    assert "cgroup.subtree_control" in notes(live_report(daemon, "Stacks", cgroups.path("a")))


def test_where_not_even_the_smallest_ring_fits_the_limit_is_named(start, daemon, cgroups):
    assert start("skylake", "[Stacks]", more="locked").events() == []
    assert only_sampler(daemon)["state"] == "unsupported"
    assert "LimitMEMLOCK=" in not_sampled_reason(daemon, "Stacks", cgroups.path("a"))


def test_lost_and_throttled_samples_are_shown(start, daemon, cgroups):
    ring = start("skylake", "[Stacks]").ring()
    ring.write_with_sample_id(LOST, struct.pack("QQ", 0, 40))
    ring.write_with_sample_id(LOST_SAMPLES, struct.pack("Q", 2))
    ring.write_with_sample_id(THROTTLE, bytes(24))
    result = live_report(daemon, "Stacks", cgroups.path("a"))
    assert (result["lost"], result["throttled"]) == (42, 1) and "throttled" in notes(result)


@pytest.mark.parametrize("size", [0, 12, 16, 4096])
def test_a_damaged_record_counts_as_lost_and_the_ring_goes_on(start, daemon, cgroups, size):
    ring = start("skylake", "[Stacks]").ring()
    ring.write(struct.pack("IHHQ", SAMPLE, USER, size, 0))
    sampling_status(daemon)
    ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1)
    result = live_report(daemon, "Stacks", cgroups.path("a"))
    assert (result["samples"], result["lost"]) == (1, 1)
