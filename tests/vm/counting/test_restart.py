"""systemctl restart, five seconds without a daemon, and systemctl stop."""

import pytest


def loop(records, label):
    return records[label].counters()["r8:u"]


@pytest.mark.parametrize("label", ["restarted", "restarted-busy"])
def test_a_restart_does_not_begin_the_total_again(records, label):
    assert loop(records, label)["sinceNs"] == loop(records, "started")["sinceNs"]


def test_a_restart_keeps_the_totals(records, expect):
    expect(loop(records, "restarted"), 300, percent=0.1)
    expect(records["restarted"].counters()["r11:u"], 600, percent=0.1)


@pytest.mark.only("shared")
def test_work_during_a_restart_is_counted(records, expect):
    counter = loop(records, "restarted-busy")
    assert (counter["state"], counter["missedNs"]) == ("counted", 0)
    expect(counter, 600, percent=0.1)


@pytest.mark.only("kernel")
@pytest.mark.parametrize("label", ["restarted", "restarted-busy"])
def test_a_restart_is_reported_as_a_gap(records, label):
    counter = loop(records, label)
    assert counter["state"] == "partial" and counter["reason"] and counter["missedNs"] > 0


def test_the_daemon_was_down_until_both_services_had_ended(records):
    assert records["down"].fields()["MainPID"] == "0"


@pytest.mark.only("shared")
@pytest.mark.parametrize("worker", ["brief", "ending"])
def test_a_service_that_ends_without_a_daemon_gets_its_final_total(records, expect, worker):
    counter = records[worker].counters(gone=True)["r8:u"]
    assert counter["state"] == "counted"
    expect(counter, 200, percent=0.1)


@pytest.mark.only("kernel")
def test_a_service_that_ends_without_a_daemon_keeps_what_was_last_read(records, expect):
    counter = records["ending"].counters(gone=True)["r8:u"]
    assert counter["state"] == "partial" and counter["missedNs"] >= 200_000_000
    expect(counter, 100, percent=0.1)


def test_stopping_frees_the_counters(records):
    assert records["stopped"].share_running() == 1


def test_stopping_ends_all_totals(records, expect):
    counter = loop(records, "anew")
    assert counter["state"] == "counted"
    assert counter["sinceNs"] > loop(records, "started")["sinceNs"]
    expect(counter, 200, percent=0.1)
    assert records["ending-anew"].readings() == []
