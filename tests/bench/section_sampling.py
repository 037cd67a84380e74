"""Live sampling: at 100,000 samples a second beside perf record and perf report, and at rest."""

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cgroups import CPUS, CGroups
from report import MS, number, table
from targets import Target

RATE = 100_000
SECONDS = 5
RUNS = 3
REST_SECONDS = 10

Command = Sequence[str | Path]


@dataclass
class Run:
    """CPU time. The workload's includes the kernel's work of taking each sample."""

    collecting: float
    reporting: float
    workload: float
    missing: int


def finish(process: "subprocess.Popen[bytes]") -> float:
    """Its CPU time, with that of the children that it waited for."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, -signal.SIGINT):
        raise SystemExit(f"bench: {process.args!r} failed")
    return float(usage.ru_utime + usage.ru_stime) * 1e9


def run(command: Command, directory: Path) -> tuple[float, str]:
    environment = {**os.environ, "HOME": str(directory)}
    with open(directory / "output", "w+") as output:
        cpu = finish(
            subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=environment)
        )
        output.seek(0)
        return cpu, output.read()


@contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def stat_fields(pid: int | str) -> list[str]:
    """From the state on, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def cpu_so_far(pid: int) -> int:
    """With that of its readers and their parsers, alive or reaped."""
    try:
        own = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    except OSError:
        return 0
    reaped = sum(map(int, stat_fields(pid)[13:15])) * 10**9 // os.sysconf("SC_CLK_TCK")
    pids = filter(str.isdigit, os.listdir("/proc"))
    children = [int(other) for other in pids if stat_fields(other)[1:2] == [str(pid)]]
    return own + reaped + sum(map(cpu_so_far, children))


class Bench:
    def __init__(self, build: Path, cgroups: CGroups, directory: Path) -> None:
        self.build, self.cgroups, self.directory = build, cgroups, directory
        self.pmuctl: Command = [build / "pmuctl", "--socket", directory / "socket", "--json"]
        self.workload: Command = [build / "tests/programs/sampled", "join", cgroups.directory]
        (directory / "profiles.d").mkdir()

    @contextmanager
    def daemon(self, cgroup: str, sections: str) -> Iterator["subprocess.Popen[bytes]"]:
        """With the default settings."""
        profiles, socket = self.directory / "profiles.d", self.directory / "socket"
        (profiles / "bench.conf").write_text(f"[Match]\nCGroup={cgroup}\n{sections}\n")
        socket.unlink(missing_ok=True)
        places: Command = ["--config", "/dev/null", "--profiles", profiles, "--socket", socket]
        with running([self.build / "pmud", *places]) as process:
            while not socket.exists() and process.poll() is None:
                time.sleep(0.01)
            run([*self.pmuctl, "status"], self.directory)
            yield process

    def fault(self) -> float:
        return run([*self.workload, *["steady", str(RATE)] * SECONDS], self.directory)[0]

    def with_pmud(self) -> Run:
        cgroup = f"/{self.cgroups.name}"
        with self.daemon(cgroup, "[Memory]\nEvent=page-faults\nPeriod=1") as daemon:
            workload = self.fault()
            collecting = cpu_so_far(daemon.pid)
            client, text = run([*self.pmuctl, "report", "memory", cgroup], self.directory)
            # The daemon's own time takes in its worker's only once it has reaped that.
            time.sleep(0.2)
            daemon.terminate()
            total = finish(daemon)
        top = json.loads(text)["symbols"][0]
        found = top["samples"] if top["symbol"] == "touch_pages" else 0
        return Run(collecting, total - collecting + client, workload, RATE * SECONDS - found)

    def with_perf(self) -> Run:
        data = self.directory / "perf.data"
        data.unlink(missing_ok=True)
        options = "-a -e page-faults -c 1 -d -m 4M --no-buildid --no-buildid-cache --no-bpf-event"
        with running(
            ["perf", "record", *options.split(), "-G", self.cgroups.name, "-o", data]
        ) as perf:
            time.sleep(1.5)
            workload = self.fault()
            perf.send_signal(signal.SIGINT)
            collecting = finish(perf)
        reporting, text = run(["perf", "report", "--stdio", "-n", "-i", data], self.directory)
        row = re.search(r"% +(\d+) .* touch_pages", text)
        return Run(collecting, reporting, workload, RATE * SECONDS - (int(row[1]) if row else 0))

    def share_at_rest(self, command: Command) -> float:
        """Of one CPU, at the default rates, with a copy of the command for each CPU."""
        with self.daemon("/", "[Memory]\n[Branches]\n[Stacks]") as daemon:
            busy = [subprocess.Popen(command) for _ in CPUS]
            time.sleep(1)
            cpu, start = cpu_so_far(daemon.pid), time.monotonic_ns()
            time.sleep(REST_SECONDS)
            share = (cpu_so_far(daemon.pid) - cpu) / (time.monotonic_ns() - start)
            for process in busy:
                process.kill()
                process.wait()
        return share


def summarise(runs: Sequence[Run]) -> Run:
    return Run(
        statistics.median(one.collecting for one in runs),
        statistics.median(one.reporting for one in runs),
        statistics.median(one.workload for one in runs),
        max(one.missing for one in runs),
    )


def measure(build: Path) -> list[Target]:
    subprocess.run(["make", "--silent", "-C", build, "tests/programs/sampled"], check=True)
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text, closing(CGroups()) as cgroups:
        bench = Bench(build, cgroups, Path(text))
        bare = bench.fault()
        rounds = [(bench.with_pmud(), bench.with_perf()) for _ in range(RUNS)]
        busy = bench.share_at_rest([*bench.workload, *["fault", "5000", "spin", "40"] * 1000])
        loop = f"echo 0 >{cgroups.directory}/cgroup.procs; while :; do /bin/sleep 0.01; done"
        forking = bench.share_at_rest(["sh", "-c", loop])

    ours, perf = (summarise(runs) for runs in zip(*rounds))
    rows = [["no tool", "-", "-", number(bare, MS), "-"]]
    for name, one in ("pmud", ours), ("perf", perf):
        times = (number(ns, MS) for ns in (one.collecting, one.reporting, one.workload))
        rows.append([name, *times, str(one.missing)])
    title = f"{RATE:,} page faults a second for {SECONDS} s, all sampled: CPU ms, medians of {RUNS}"
    table(title, ["tool", "collecting", "one report", "the workload", "most missing"], rows)

    # Following processes costs the same at any rate, and grows with how many the host starts.
    loads = [("busy CPUs", busy), ("a new process each 10 ms on each CPU", forking)]
    rows = [[name, number(share, 0.01)] for name, share in loads]
    table("At the default rates, with every cgroup sampled", ["the host", "% of a CPU"], rows)

    ratio = (ours.collecting + ours.reporting) / (perf.collecting + perf.reporting)
    return [
        Target(f"samples missing at {RATE:,} a second", ours.missing, 0),
        Target("CPU / perf record and perf report", ratio, 1, below=True),
        Target("% of a CPU at the default rates, busy CPUs", 100 * busy, 0.5, below=True),
    ]
