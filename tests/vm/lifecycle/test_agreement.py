"""Both back ends count one loop at the same time."""

import pytest


def test_auto_gives_each_profile_its_back_end(records):
    for name, backend in ("wide", "shared"), ("narrow", "kernel"):
        profile = records["status"].profile(name)
        assert profile["backend"] == backend, profile["backendReason"]


@pytest.mark.parametrize("label, millions", [("steady", 500), ("bursty", 1000)])
def test_the_back_ends_agree(records, expect, label, millions):
    shared = records[label].counters(profile="wide")["r8:u"]
    kernel = records[label].counters(profile="narrow")["e1"]
    assert shared["state"] == kernel["state"] == "counted"
    assert shared["value"] == pytest.approx(kernel["value"], rel=0.001)
    expect(shared, millions, percent=0.1)
    expect(kernel, millions, percent=0.1)
