"""A loop of known length on two CPUs, beside another cgroup's."""

from machine import x86

MACHINES = x86()
BACKENDS = ["kernel", "shared"]


def test_instructions_read_the_length_of_the_loop(records, expect):
    expect(records["looped"].counters()["instructions:u"], 100, percent=0.1)
