"""Sampling on a PMU, under the installed unit's user, capabilities and sandbox."""

import pytest

# The guest takes one cycle a nanosecond.
CYCLES_PER_MS = 1_000_000


def test_a_raw_event_finds_the_hot_loop_of_another_users_exited_service(records):
    report = records["loop"].json()
    top = report["symbols"][0]
    assert (top["symbol"], top["file"]) == ("hot_loop", "/usr/bin/sampled")
    assert top["events"] == pytest.approx(200 * CYCLES_PER_MS, rel=0.05)
    assert (report["lost"], report["source"]) == (0, "r11, with unwind tables in BPF")


def test_its_callers_and_the_kernels_functions_have_names(records):
    totals = {row.get("symbol"): row for row in records["loop"].json()["totals"]}
    assert totals["main"]["totalEvents"] >= 0.9 * totals["hot_loop"]["events"]
    assert totals["el0_svc"]["file"] == "[kernel.kallsyms]"


def test_a_deleted_binary_in_a_private_tmp_resolves_after_its_service_has_stopped(records):
    top = records["hidden"].json()["symbols"][0]
    assert (top["symbol"], top["file"], top["events"]) == ("touch_pages", "/tmp/hidden", 500)


def test_a_pmu_without_branch_records_is_named_as_the_cause(records):
    assert records["branches"].status == 1
    assert "no branch records (LBR)" in records["branches"].err


def test_a_hold_frees_the_samplers_counter(records):
    assert records["beside"].share_running() < 0.9
    samplers = records["hold-status"].json()["sampling"]["samplers"]
    states = {sampler["request"]["kind"]: sampler["state"] for sampler in samplers}
    assert states == {"memory": "sampling", "branches": "unsupported", "stacks": "paused"}
    assert records["under-hold"].share_running() == 1


def test_sampling_resumes_after_a_hold_and_the_report_states_the_gap(records):
    top = records["after"].json()["symbols"][0]
    assert top["symbol"] == "hot_loop"
    assert top["events"] == pytest.approx(50 * CYCLES_PER_MS, rel=0.1)
    assert "hardware was held" in " ".join(records["after"].json()["notes"])
