"""pmuctl hold, as a group that needs every counter sees it."""

import pytest

HELD = {
    "both": ["outer", "inner"],
    "restarted": ["outer", "inner"],
    "killed": ["outer", "inner"],
    "outer": ["outer"],
}


@pytest.mark.parametrize("kind", ["pinned", "flexible"])
def test_a_full_group_runs_all_the_time_under_a_hold(records, kind):
    assert records[kind].share_running() == 1


def test_a_full_group_is_multiplexed_without_a_hold(records):
    assert records["unheld"].share_running() < 0.8


@pytest.mark.parametrize(
    "label, millions", [("after-hold", 400), ("released", 600), ("ended-unseen", 800)]
)
def test_the_total_lacks_just_the_held_work_and_is_not_scaled(records, expect, label, millions):
    for event, factor in ("r8:u", 1), ("r11:u", 2):
        counter = records[label].counters()[event]
        assert counter["state"] == "partial" and counter["reason"]
        expect(counter, millions * factor, percent=0.1)


def test_nothing_is_scaled_when_the_counters_are_back(records, backend):
    # Linux 6.1 can report a cgroup's event as waiting for some microseconds at each switch.
    slack = 0.001 if backend == "kernel" else 0
    for label in "after-hold", "released", "ended-unseen":
        for counter in records[label].counters().values():
            assert 0 <= counter["value"] - counter["raw"] <= slack * counter["raw"], counter


def test_the_missed_time_covers_the_held_work(records):
    # An instruction takes 2 ns.
    assert records["after-hold"].counters()["r8:u"]["missedNs"] >= 400_000_000


def test_software_events_miss_nothing(records, expect):
    counter = records["after-hold"].counters()["cpu-clock"]
    assert counter["state"] == "counted"
    expect(counter, 1200, percent=2)


@pytest.mark.parametrize("label", HELD)
def test_the_counters_stay_free_while_any_hold_lasts(records, label):
    assert records[f"{label}-group"].share_running() == 1


@pytest.mark.parametrize("label", HELD)
def test_hardware_events_are_paused_and_flat(records, expect, label):
    for event, factor in ("r8:u", 1), ("r11:u", 2):
        counter = records[label].counters()[event]
        assert counter["state"] == "paused" and counter["reason"]
        expect(counter, 400 * factor, percent=0.1)


def test_software_events_go_on_while_the_others_are_paused(records):
    clock = [records[label].counters()["cpu-clock"]["value"] for label in ["after-hold", *HELD]]
    for earlier, later in zip(clock, clock[1:]):
        assert later - earlier == pytest.approx(100_000_000, rel=0.02)


@pytest.mark.parametrize("label", HELD)
def test_status_names_each_holder(records, label):
    holders = records[f"{label}-status"].json()["holders"]
    assert {holder["pid"]: holder["purpose"] for holder in holders} == {
        int(records[f"{name}-pid"].text()): f"cat /run/work/{name}" for name in HELD[label]
    }


def test_status_names_them_for_people_too(records):
    for name in HELD["both"]:
        assert f"cat /run/work/{name}" in records["status-text"].out
