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

    def grown(label, pattern):
        return gained(lambda when: int(re.search(pattern, records[f"{label}-{when}"].text())[1]))

    answer = records["thrashing"].json()
    first, blocked = answer["findings"][0], answer["states"][-1]
    refaulted = grown("stat", r"workingset_refault_file (\d+)") / grown("stat", r"pgmajfault (\d+)")
    elapsed_ns = gained(lambda when: records[f"read-{when}"].json()["timeNs"])
    print(refaulted, blocked, first)
    assert (first["cause"], first["symbol"]) == ("memory", "block")
    # The emulated CPUs share one clock, so the running time outside the window is no guide.
    assert blocked["rate"] == approx(grown("blocked", r"(\d+)") / elapsed_ns, abs=0.1)
    assert first["share"] == approx(refaulted * blocked["share"], abs=0.1)
    assert counted("memory-stall") == approx(1000 * grown("pressure", r"total=(\d+)"), rel=0.05)
