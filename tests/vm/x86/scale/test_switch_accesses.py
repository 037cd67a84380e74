"""How often a switch between cgroups reaches the PMU, beside perf's two ways to count cgroups.

$PMUD_PERF_BPF names a perf that has --bpf-counters, which docs/cost.md says how to build.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from machine import x86

# Linux 6.12.122 refuses the helper that perf's BPF program needs.
MACHINES = x86("spr", kernels=["6.1"])


def inputs(machine):
    programs = {"perf": shutil.which("perf"), "perf-bpf": os.environ.get("PMUD_PERF_BPF")}
    files = {name: Path(path) for name, path in programs.items() if path}
    libraries = subprocess.check_output(["ldd", *files.values()], text=True)
    return files | {Path(p).name: Path(p) for p in re.findall(r"(/\S+) \(0x", libraries)}


def accesses(records, label):
    if label not in records:
        pytest.skip("PMUD_PERF_BPF is not set")
    counts = {name: float(value) for name, value in records[label].fields().items()}
    print(label, counts)
    return counts


@pytest.mark.parametrize("peer", ["perf", "perf-bpf"])
@pytest.mark.parametrize("instruction", ["RDPMC", "WRMSR"])
def test_top_down_takes_fewer_accesses_than_with_perf(records, peer, instruction):
    ours, theirs = (accesses(records, f"topdown-{tool}") for tool in ("pmud", peer))
    assert 0 < ours[instruction] < 0.6 * theirs[instruction]


def test_the_fields_are_right_though_only_their_leader_is_read(records):
    metrics = {m["name"]: m["value"] for m in records["topdown-read"].reading()["metrics"]}
    assert (metrics["retiring"], metrics["backend_bound"]) == approx((0.4, 0.3), abs=0.01)


def test_ordinary_events_take_one_read_each_and_no_write(records):
    assert accesses(records, "ipc-pmud") == approx({"RDPMC": 2, "WRMSR": 0, "RDMSR": 0}, abs=0.1)
    assert accesses(records, "ipc-perf")["WRMSR"] > 2
