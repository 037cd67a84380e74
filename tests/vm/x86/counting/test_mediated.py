"""Both drivers take exclude_guest, and a total goes on when KVM's module makes pmud set it."""

from machine import x86

MACHINES = x86("spr", "zen4", kernels=["6.12"])
BACKENDS = ["kernel", "shared"]


def test_the_total_has_the_work_from_before_and_after(records, expect):
    expect(records["looped"].counters()["instructions:u"], 50, percent=0.1)
