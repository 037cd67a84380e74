"""A CPU that pmud has never seen, one that went and came back unseen, and one that has gone."""

import pytest

from machine import TWO_CPUS

MACHINES = [TWO_CPUS]


@pytest.mark.parametrize("service", ["new", "returned", "remaining"])
def test_sampling_follows_the_cpus_and_keeps_what_they_took(records, service):
    report = records[service].json()
    assert report["symbols"][0]["symbol"] == "hot_loop"
    assert report["symbols"][0]["events"] == pytest.approx(50_000_000, rel=0.2)
