"""kill -9 in the middle of each of twenty pieces of work, with a read before and after."""

import pytest

# The kernel back end loses what runs while it is down: see test_restart.py.
pytestmark = pytest.mark.only("shared")

KILLS = 20


@pytest.fixture(params=["r8:u", "cpu-clock"])
def counters(request, records):
    labels = (f"{when}-{kill + 1}" for kill in range(KILLS) for when in ("before", "after"))
    return [records[label].counters()[request.param] for label in labels]


def test_systemd_replaced_the_daemon_each_time(records):
    assert records["unit"].fields()["NRestarts"] == str(KILLS)


def test_no_reading_is_lower_than_an_earlier_one(counters):
    values = [counter["value"] for counter in counters]
    assert values == sorted(values)


def test_the_total_never_begins_again(counters):
    assert len({counter["sinceNs"] for counter in counters}) == 1


def test_every_reading_is_counted(counters):
    assert {(counter["state"], counter["missedNs"]) for counter in counters} == {("counted", 0)}


def test_nothing_is_lost(records, expect):
    expect(records[f"after-{KILLS}"].counters()["r8:u"], KILLS * 100, percent=0.1)
