"""pmuctl stat with no daemon and no privilege, at each level of perf_event_paranoid."""

import pytest

from machine import x86

MACHINES = x86("adl", kernels=["6.12"])
MILLIONS = 80


@pytest.mark.parametrize("level", [-1, 1])
def test_below_2_the_kernel_is_counted_too(records, level):
    counters = records[f"level{level}"].counters()
    assert (
        counters["instructions"]["value"] > records["level2"].counters()["instructions:u"]["value"]
    )
    assert counters["context-switches"]["value"] > 0 and records[f"level{level}"].err == ""


def test_at_2_user_mode_is_counted_on_both_types_of_core(records):
    record = records["level2"]
    # The shell's own work is in it.
    assert record.counters()["instructions:u"]["value"] == pytest.approx(MILLIONS * 1e6, 0.05)
    assert "user mode only" in record.err
    states = {name: counter["state"] for name, counter in record.counters().items()}
    assert [name for name in states if states[name] == "unsupported"] == ["context-switches"]


def test_at_debians_3_nothing_is_counted(records):
    assert records["level3"].status == 1 and "perf_event_paranoid is 3" in records["level3"].err
