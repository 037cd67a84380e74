"""More events than counters, under steady and bursty work."""

import pytest

EVENTS = [f"e{number}" for number in range(1, 13)]
UNKNOWN = -1


def test_twelve_events_are_estimated_from_part_of_the_time(records):
    for event in EVENTS:
        counter = records["steady"].counters()[event]
        assert counter["state"] == "estimated"
        assert counter["runningNs"] / counter["enabledNs"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("workload", ["steady", "unread", "watched"])
def test_estimates_are_within_two_percent(records, expect, workload):
    for event in EVENTS:
        expect(records[workload].counters()[event], 1000, percent=2)


def test_a_fast_reader_does_not_change_the_total_of_bursty_work(records):
    unread, watched = records["unread"].counters(), records["watched"].counters()
    for event in EVENTS:
        assert watched[event]["value"] == pytest.approx(unread[event]["value"], rel=0.02)


def test_no_total_falls_under_a_fast_reader(records):
    rows = [map(int, line.split()) for line in records["totals"].text().splitlines()]
    columns = list(zip(*rows))
    # The work spans 500 rotations.
    assert len(rows) > 1000 and len(columns) == len(EVENTS)
    for column in columns:
        known = [value for value in column if value != UNKNOWN]
        assert known == sorted(known)
        assert UNKNOWN not in column[column.index(next(filter(None, known))) :]
