"""Live stacks of services and programs as they are shipped, beside those of perf."""

import collections
import contextlib
import signal
import subprocess

import pytest

from support.harness import run, tool, wait_for, wait_for_exit
from support.sampling import configure, live_report, only_sampler, write_profile
from support.stock_programs import STOCK_PROGRAMS, stock_program

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("drop_samples")]

# Two independent profiles of this size differ by 2 points in fewer than one case in 10,000.
SAMPLES = 20_000
# Where perf's own stacks are whole.
COMPARED = "nginx", "redis", "postgres", "python", "rust", "c++"


@contextlib.contextmanager
def perf_record(cgroup, path):
    options = (
        "-q -a -e cpu-clock -F 3989 --call-graph dwarf,16384 -m 32M -B -N --no-bpf-event".split()
    )
    with subprocess.Popen([tool("perf"), "record", *options, "-G", cgroup, "-o", path]) as perf:
        try:
            wait_for(lambda: path.exists() and path.stat().st_size > 0)
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            wait_for_exit(perf)


def perf_totals(path):
    """For each function, the share of perf's whole stacks that have it."""
    stacks = run("perf", "script", "--no-inline", "-F", "ip,sym", "-i", path).strip().split("\n\n")
    path.unlink()
    names = [{line.strip().partition(" ")[2] for line in stack.splitlines()} for stack in stacks]
    whole = [stack for stack in names if "_start" in stack]
    assert len(whole) > 0.8 * len(stacks), "perf's own stacks are not whole"
    totals = collections.Counter(name for stack in whole for name in stack)
    return {name: count / len(whole) for name, count in totals.items()}


@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stacks_are_whole_and_totals_are_perfs(daemon, cgroups, tmp_path, name):
    cgroup, is_compared = cgroups.path("a"), name in COMPARED
    cgroups.make("a")
    configure(daemon)
    frequency, samples = (4001, SAMPLES) if is_compared else (997, SAMPLES / 10)
    write_profile(daemon, cgroup, f"[Stacks]\nEvent=cpu-clock\nFrequency={frequency}")
    with stock_program(name, cgroups.directory / "a") as load:
        with perf_record(cgroup, tmp_path / "data") if is_compared else contextlib.nullcontext():
            daemon.start()
            while only_sampler(daemon)["stored"] < samples:
                load(3)
        report = live_report(daemon, "Stacks", cgroup, limit=1000)
        theirs = perf_totals(tmp_path / "data") if is_compared else {}

    print(name, report["samples"], "samples,", report["lost"], "lost:", report["unwinding"])
    assert report["unwinding"]["wholeShare"] >= 0.99
    if not is_compared:
        return
    ours = {}
    for row in report["totals"]:
        if row.get("symbol") in theirs and not row.get("inlined"):
            ours.setdefault(row["symbol"], row["totalEvents"] / report["events"])
    assert sum(share > 0.05 for share in ours.values()) >= 5
    print("largest difference:", max((abs(ours[key] - theirs[key]), key) for key in ours))
    assert ours == pytest.approx({key: theirs[key] for key in ours}, abs=0.02)
