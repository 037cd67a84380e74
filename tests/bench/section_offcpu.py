"""What [OffCPU] costs a CPU that switches 100,000 times a second."""

import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cgroups import CPUS, CGroups
from report import number, table
from section_sampling import Bench, cpu_so_far
from targets import Target

SWITCHES_PER_SECOND = 100_000
ROUNDS = 5
PROCESSES = 41
# These are sampled without being timed, until the threshold has settled and the tables are made.
WARM_UP_PROCESSES = 30


def switch_costs(build: Path, cgroup: Path, count: int) -> tuple[float, float]:
    """The median switch in units of ping-pong's reference, and that reference in nanoseconds."""
    command = [str(build / "tests/bench/ping-pong"), str(CPUS[-1]), str(cgroup), str(cgroup)]
    runs = [list(map(float, subprocess.check_output(command).split())) for _ in range(count)]
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def measure(build: Path) -> list[Target]:
    """A median leaves out the few switches that take a sample, and so the walks of their stacks."""
    added, daemon_shares, references = [], [], []
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text, closing(CGroups()) as cgroups:
        bench = Bench(build, cgroups, Path(text))
        for _ in range(ROUNDS):
            bare = switch_costs(build, cgroups.directory, PROCESSES)[0]
            with bench.daemon(f"/{cgroups.name}", "[OffCPU]") as daemon:
                switch_costs(build, cgroups.directory, WARM_UP_PROCESSES)
                cpu, start = cpu_so_far(daemon.pid), time.monotonic_ns()
                units, reference = switch_costs(build, cgroups.directory, PROCESSES)
                daemon_shares.append((cpu_so_far(daemon.pid) - cpu) / (time.monotonic_ns() - start))
            added.append(units - bare)
            references.append(reference)

    switch_ns = statistics.median(added) * statistics.median(references)
    hooks = switch_ns * SWITCHES_PER_SECOND / 1e9
    row = [
        number(switch_ns, 1),
        number(hooks, 0.01),
        number(statistics.median(daemon_shares), 0.01),
    ]
    heads = ["added to a switch, ns", "hooks, % of a CPU", "daemon, % of a CPU"]
    table(
        f"[OffCPU] at {SWITCHES_PER_SECOND:,} switches a second, medians of {ROUNDS}", heads, [row]
    )
    return [Target("hooks at 100,000 switches a second, % of a CPU", 100 * hooks, 2, below=True)]
