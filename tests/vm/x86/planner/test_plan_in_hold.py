"""A profile that is loaded while another tool holds the counters."""

from machine import x86

MACHINES = x86("icx", "spr")


def plan(record):
    return [(e["name"], e.get("group"), e["fit"]) for e in record.profile("p")["events"]]


def test_it_is_packed_as_it_would_be_outside_a_hold(records):
    assert plan(records["inside"]) == plan(records["after"]) == plan(records["outside"])
    assert {fit for _, _, fit in plan(records["inside"])} == {"multiplexes"}


def test_each_of_its_events_counts(records):
    reading = records["new"].reading()
    assert [c for c in reading["counters"] if not c["value"]] == []
    assert len(reading["metrics"]) == 5


def test_no_counter_is_started_during_the_hold(records):
    started = {value & 0xFF for value in records["written"].registers()["PERFEVTSEL"]}
    # The other tool's own branches.
    assert started <= {0xC4}


def test_what_others_have_pinned_is_allowed_for_when_the_hold_ends(records):
    assert len({group for _, group, _ in plan(records["pinned-inside"])}) == 1
    after = plan(records["pinned-after"])
    assert after != plan(records["pinned-inside"])
    assert [fit for _, _, fit in after] == ["multiplexes"] * 4
