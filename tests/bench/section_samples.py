"""Stacks in the history: the room that a week takes beside its counters, and reports from it.

$PMUD_BENCH_HOURS shortens the generated week.
"""

import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from report import MB, MS, number, table
from section_history import HOUR_NS, HOURS, SERVICE, daemon, generate
from targets import Target
from varlink import Client


def generate_both(build: Path, state: Path, hours: int) -> list[str]:
    """Returns the mean depth of the stacks, and the most distinct ones in a service's day."""
    generate(build, state, hours)
    command = [str(build / "tests/bench/generate-samples"), str(state)]
    return subprocess.check_output(command, text=True).split()


def report_ns(state: Path, runs: int, **parameters: object) -> float:
    times = []
    with closing(Client(state / "socket")) as client:
        for _ in range(runs):
            began = time.monotonic_ns()
            client.send("io.pmud.reports.Stacks", False, cgroup=SERVICE, limit=100, **parameters)
            report = client.receive()["parameters"]
            times.append(time.monotonic_ns() - began)
            if report["samples"] == 0:
                raise SystemExit(f"bench: the history has no samples for {parameters}")
    return statistics.median(times)


def hour_ns(state: Path, hours: int) -> float:
    """An hour in the middle of the store."""
    start = time.time_ns() - (hours + 1) * HOUR_NS // 2
    return report_ns(state, 9, fromNs=start, toNs=start + HOUR_NS)


def peak_bytes(build: Path, state: Path) -> int:
    """Of pmuctl on the file, which does all that a worker would."""
    command = [str(build / "pmuctl"), "report", "stacks", SERVICE]
    timed = ["/usr/bin/time", "--format=%M", *command, "--input", str(state / "history.db")]
    done = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) * 1024


def measure(build: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text:
        week, tenth = Path(text, "week"), Path(text, "tenth")
        depth, stacks = generate_both(build, week, HOURS)
        size = (week / "history.db").stat().st_size
        memory = peak_bytes(build, week)
        generate_both(build, tenth, max(HOURS // 10, 2))

        with daemon(build, tenth, "Retention=8d"):
            small_hour = hour_ns(tenth, max(HOURS // 10, 2))
        with daemon(build, week, "Retention=8d"):
            hour = hour_ns(week, HOURS)
            whole = report_ns(week, 3, sinceMs=(HOURS + 1) * 3600_000)

    rows = [
        ["frames in a stack", depth],
        ["distinct stacks in a service's day", stacks],
        [f"{HOURS} h with counters, MB", number(size, MB)],
        ["an hour of one service, ms", number(hour, MS)],
        ["the same in a tenth of the store, ms", number(small_hour, MS)],
        [f"{HOURS} h of one service, ms", number(whole, MS)],
        ["its memory, MB", number(memory, MB)],
    ]
    table("The stacks of 200 services on 64 CPUs", ["", "pmud"], rows)
    return [
        Target("a week of counters and stacks / DiskMax=1G", size / 2**30, 1),
        Target("an hour's report on one service, s", hour / 1e9, 0.2, below=True),
        Target("a week's report on one service, s", whole / 1e9, 2, below=True),
        Target("its memory, MB", memory / MB, 100, below=True),
        Target("an hour's report / the same in a tenth of the store", hour / small_hour, 1.25),
    ]
