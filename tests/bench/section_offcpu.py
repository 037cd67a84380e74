"""What [OffCPU] costs a CPU that switches 100,000 times a second."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cgroups import CPUS, CGroups
from report import number, table
from section_sampling import Bench, cpu_so_far
from targets import Target

SWITCHES_PER_SECOND = 100_000
SAMPLES_PER_SECOND = 499
ROUNDS = 5
PROCESSES = 41
# These are sampled without being timed, until the threshold has settled and the tables are made.
WARM_UP_PROCESSES = 30
# It keeps its CPU busy, and sleeps just seldom enough for each sleep to be a sample. It prints the
# median CPU time of a sleep.
SLEEPER = """
import statistics, sys, time
with open(sys.argv[1] + "/cgroup.procs", "w") as file:
    file.write("0")
times = []
for _ in range(400):
    due = time.monotonic() + 0.002
    while time.monotonic() < due:
        pass
    start = time.thread_time_ns()
    time.sleep(0.00001)
    times.append(time.thread_time_ns() - start)
print(statistics.median(times))
"""


def switch_costs(build: Path, cgroup: Path, count: int) -> tuple[float, float]:
    """The median switch in units of ping-pong's reference, and that reference in nanoseconds."""
    command = [str(build / "tests/bench/ping-pong"), str(CPUS[-1]), str(cgroup), str(cgroup)]
    runs = [
        list(map(float, subprocess.check_output(command, stdin=subprocess.DEVNULL).split()))
        for _ in range(count)
    ]
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def sleep_cost(cgroup: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", SLEEPER, str(cgroup)]))


def measure(build: Path) -> list[Target]:
    """A median switch takes no sample, so samples are timed apart, at their highest rate."""
    added, references, walks, daemon_shares = [], [], [], []
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text, closing(CGroups()) as cgroups:
        bench = Bench(build, cgroups, Path(text))
        for _ in range(ROUNDS):
            bare = switch_costs(build, cgroups.directory, PROCESSES)[0]
            bare_sleep = sleep_cost(cgroups.directory)
            with bench.daemon(f"/{cgroups.name}", "[OffCPU]") as daemon:
                sleep_cost(cgroups.directory)
                cpu, start = cpu_so_far(daemon.pid), time.monotonic_ns()
                walks.append(sleep_cost(cgroups.directory) - bare_sleep)
                daemon_shares.append((cpu_so_far(daemon.pid) - cpu) / (time.monotonic_ns() - start))
                switch_costs(build, cgroups.directory, WARM_UP_PROCESSES)
                units, reference = switch_costs(build, cgroups.directory, PROCESSES)
            added.append(units - bare)
            references.append(reference)

    switch_ns = statistics.median(added) * statistics.median(references)
    walk_ns = statistics.median(walks)
    shares = [
        switch_ns * SWITCHES_PER_SECOND / 1e9,
        walk_ns * SAMPLES_PER_SECOND / 1e9,
        statistics.median(daemon_shares),
    ]
    table(
        f"[OffCPU] at {SWITCHES_PER_SECOND:,} switches a second, medians of {ROUNDS}",
        ["a switch, ns", "a sample, ns", "hooks, % of a CPU", "samples, %", "daemon, %"],
        [[number(switch_ns, 1), number(walk_ns, 1), *(number(share, 0.01) for share in shares)]],
    )
    return [Target("in all, % of a CPU", 100 * sum(shares), 2, below=True)]
