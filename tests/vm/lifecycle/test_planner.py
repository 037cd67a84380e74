"""Trial runs and the self-test, on a PMU with six counters and one for cycles."""

import pytest


def plan(record):
    (profile,) = record.json()["profiles"]
    assert profile["plan"]["tried"]
    return profile["plan"]["counters"]


def test_selftest_passes_what_the_pmu_has_and_skips_the_rest(records):
    tests = {test["name"]: test for test in records["selftest"].json()["tests"]}
    assert {name for name, test in tests.items() if test["verdict"] == "passed"} == {
        *("page-faults", "instructions", "cycles", "memory-samples")
    }
    assert tests["cycles"]["measured"] == pytest.approx(2 * tests["instructions"]["measured"], 0.01)


def test_check_finds_the_member_that_does_not_fit(records):
    assert [counter["fit"] for counter in plan(records["oversized"])][6] == "never"
    assert "e7 can never run: its group is too large" in records["oversized"].err


def test_check_foresees_multiplexing(records):
    assert {counter["fit"] for counter in plan(records["multiplexed"])} == {"multiplexes"}


def test_another_tools_flexible_events_do_not_pass_for_holders(records):
    assert {counter["fit"] for counter in plan(records["beside-flexible"].first_line())} == {"fits"}


def test_a_trial_names_the_process_that_has_pinned_the_counters(records):
    for counter in plan(records["beside-pinned"].first_line()):
        assert counter["fit"] == "never" and "full-group (PID " in counter["reason"]


def test_status_shows_the_groups_and_the_predicted_fit(records):
    status = records["status"]
    events = {event["name"]: event for event in status.profile("plan")["events"]}
    assert status.json()["host"]["selfTest"] == "passed"
    assert events["e1"]["group"] == events["e7"]["group"] != events["e2"]["group"]
    assert [events[name]["fit"] for name in ("e2", "page-faults", "topdown")] == [
        *("multiplexes", "fits", "never")
    ]


def test_a_grouped_ratio_is_exact_though_its_events_are_estimates(records):
    reading = records["looped"].reading()
    metrics = {metric["name"]: metric["value"] for metric in reading["metrics"]}
    assert records["looped"].counters()["e1"]["state"] == "estimated"
    assert metrics == {"same": pytest.approx(1, 1e-6), "ipc": pytest.approx(0.5, 0.001)}


def test_an_event_that_the_core_does_not_implement_is_not_a_counted_zero(records):
    counter = records["looped"].counters()["r3"]
    assert (counter["state"], counter["value"]) == ("implausible", None)


def test_the_unit_may_look_up_a_tracepoint(records):
    counters = records["looped"].counters()
    assert counters["sched:sched_switch"]["state"] == "counted"
    assert counters["sched:sched_switch"]["value"] == pytest.approx(
        counters["context-switches"]["value"], abs=1
    )
