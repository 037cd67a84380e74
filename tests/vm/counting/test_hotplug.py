"""A CPU goes and returns: "seen" with reads in between, "unseen" while pmud is stopped."""

import pytest
from machine import TWO_CPUS

MACHINES = [TWO_CPUS]
# QEMU has one instruction counter for both CPUs, so each is charged with some of the other's work.
PERCENT = 5


@pytest.fixture
def expect_all(records, expect):
    def check(label, millions):
        counters = records[label].counters()
        for event, factor in ("r8:u", 1), ("r11:u", 2), ("alone", 1):
            expect(counters[event], millions * factor, PERCENT)

    return check


def test_a_cpu_that_is_offline_at_the_start_is_counted_when_it_comes(expect_all):
    expect_all("late", 100)


@pytest.mark.parametrize("label", ["seen-offline", "seen-back", "unseen-back"])
def test_every_member_of_a_group_keeps_what_it_counted_before_the_cpu_went(expect_all, label):
    expect_all(label, 100)


@pytest.mark.parametrize("worker", ["seen", "unseen"])
def test_counting_resumes_when_the_cpu_returns(expect_all, worker):
    expect_all(f"{worker}-resumed", 200)


def test_a_cgroup_that_was_idle_while_the_cpu_was_away_lacks_nothing(records):
    for counter in records["seen-resumed"].counters().values():
        assert counter["state"] == "counted", counter


@pytest.mark.parametrize("label, most_missed_ms", [("late", 10), ("unseen-resumed", 210)])
def test_only_work_from_before_pmud_saw_the_cpu_come_is_missed(records, label, most_missed_ms):
    # That is the worker's start of 3 ms, and the 200 ms that it ran before an unseen absence.
    for counter in records[label].counters().values():
        assert counter["missedNs"] < most_missed_ms * 1_000_000, counter


def test_work_done_before_pmud_noticed_the_return_makes_the_total_partial(records):
    for counter in records["unnoticed"].counters().values():
        assert counter["state"] == "partial" and "CPU" in counter["reason"]
        # 100 million instructions take 200 ms.
        assert counter["missedNs"] >= 200_000_000
