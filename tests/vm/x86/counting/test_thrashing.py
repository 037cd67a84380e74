"""`pmuctl why` on a cgroup whose working set is twice its memory.max."""

import re

from pytest import approx

from machine import x86
from modules import kernel_modules

MACHINES = x86("skx", kernels=["6.1"])


def inputs(machine):
    return kernel_modules(machine, ["configfs", "null_blk"])


def test_a_cold_cache_is_storage_and_not_memory(records):
    assert [finding["cause"] for finding in records["cold"].json()["findings"]] == ["io"]


def test_thrashing_is_memory_with_its_share_and_its_function(records):
    def gained(read):
        return read("after") - read("before")

    def counted(event):
        return gained(lambda when: records[f"read-{when}"].counters()[event]["value"])

    blocked_ns = gained(lambda when: int(records[f"blocked-{when}"].text()))
    stalled_ns = 1000 * gained(
        lambda when: int(re.search(r"total=(\d+)", records[f"pressure-{when}"].text())[1])
    )
    busy_ns = blocked_ns + counted("cpu-clock") + counted("run-delay")
    first = records["thrashing"].json()["findings"][0]
    print(blocked_ns, stalled_ns, busy_ns, records["thrashing"].text())
    assert (first["cause"], first["symbol"]) == ("memory", "block")
    assert first["share"] == approx(blocked_ns / busy_ns, abs=0.1)
    assert counted("memory-stall") == approx(stalled_ns, rel=0.05)
