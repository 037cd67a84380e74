"""A loop that runs on both kinds of Alder Lake's cores."""

from machine import x86

MACHINES = x86("adl")
BACKENDS = ["kernel", "shared"]


def counted(code, millions):
    """The model advances an event that it does not know by its code in 65,536 instructions."""
    return code * millions / 65536


def test_a_generic_event_is_summed_unless_it_names_a_kind_of_core(records, expect):
    counters = records["looped"].counters()
    expect(counters["instructions:u"], 100, percent=0.1)
    expect(counters["cpu_atom/instructions/u"], 40, percent=0.1)
    assert counters["cpu_atom/instructions/u"]["state"] == "counted"


def test_each_kind_of_core_counts_its_own_code_for_a_name(records, expect):
    counter = records["looped"].counters()["DTLB_LOAD_MISSES.WALK_COMPLETED:u"]
    expect(counter, counted(0x0E12, 60) + counted(0x0E08, 40), percent=0.05)
    assert counter["state"] == "counted"


def test_a_raw_code_stays_on_the_p_cores_and_is_partial(records, expect):
    counter = records["looped"].counters()["r1234:u"]
    expect(counter, counted(0x1234, 60), percent=0.1)
    assert counter["state"] == "partial" and "types of core lack the event" in counter["reason"]
    assert [metric["value"] for metric in records["looped"].reading()["metrics"]] == [None]


def test_a_command_that_runs_on_both_kinds_of_core_has_its_top_down_shares(records):
    reading = records["stat"].reading()
    assert {counter["state"] for counter in reading["counters"]} == {"counted"}, reading
    assert all(0 < metric["value"] < 1 for metric in reading["metrics"]), reading
