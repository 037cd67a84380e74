"""A loop of known length on two CPUs, beside another cgroup's."""

from machine import x86
from x86 import rates

MACHINES = x86()
BACKENDS = ["kernel", "shared"]
MILLIONS = 100
# No vendor gives it a meaning.
CODE = 0x1234


def inputs(machine):
    return {"events": f"instructions:u,cycles:u,branches:u,{rates.raw_event(machine, CODE)}"}


def test_generic_events_read_what_the_loop_did(records, expect):
    counters = records["looped"].counters()
    expect(counters["instructions:u"], MILLIONS, percent=0.1)
    expect(counters["cycles:u"], MILLIONS * rates.CYCLES, percent=0.1)
    expect(counters["branches:u"], MILLIONS * rates.BRANCHES, percent=0.5)


def test_a_raw_event_advances_at_the_rate_of_its_code(records, expect):
    expect(records["looped"].counters()["raw"], MILLIONS * rates.rate(CODE), percent=0.1)


def test_events_that_fit_are_counted_without_scaling(records):
    for counter in records["looped"].counters().values():
        assert (counter["state"], counter["value"]) == ("counted", counter["raw"])
