"""pmuctl stat on the guest's PMU."""

import pytest

INSTRUCTIONS = 200_000_000


@pytest.mark.parametrize("label", ["alone", "cgroup"])
def test_a_known_loop_is_counted(records, label):
    counter = records[label].counters()["r8:u"]
    assert counter["state"] == "counted"
    assert INSTRUCTIONS <= counter["value"] < 1.005 * INSTRUCTIONS


def test_a_commands_multiplexed_events_are_scaled(records):
    for counter in records["crowded"].counters().values():
        assert counter["state"] == "estimated"
        assert counter["value"] == pytest.approx(INSTRUCTIONS, 0.05)


def test_a_hold_takes_a_commands_counters_and_leaves_its_total_partial(records):
    counters = records["held"].counters()
    assert (
        counters["r8:u"]["state"] == "partial"
        and "held by another tool" in counters["r8:u"]["reason"]
    )
    assert counters["r8:u"]["value"] == pytest.approx(INSTRUCTIONS / 2, 0.05)
    assert counters["page-faults"]["state"] == "counted"
