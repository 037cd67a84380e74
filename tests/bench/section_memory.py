"""The peak memory of reports and exports: of a full sample store, and of a large history."""

import re
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from cgroups import CGroups
from report import MB, number, table
from section_history import daemon
from section_samples import generate_both
from targets import Target
from varlink import Client

RAW_BYTES = 213 * MB
HOURS = 36
FAULTS = "200000"
# What a command may take beyond its answer.
ALLOWANCE = 100 * MB

# The command, the size of its answer, and its peak memory.
Row = tuple[str, int, int]


def status_bytes(pid: int | str, field: str) -> int:
    """0 if the process has ended."""
    with suppress(OSError, IndexError):
        text = Path(f"/proc/{pid}/status").read_text()
        return 1024 * int(re.findall(rf"{field}:\s+(\d+)", text)[0])
    return 0


def run(pmuctl: list[str | Path], words: str, directory: Path, daemon_pid: int = 0) -> Row:
    """A worker begins with all of the daemon's memory, which it shares, and that is taken off."""
    output, usage = directory / "output", directory / "usage"
    timed: list[str | Path] = ["/usr/bin/time", "--format=%M", "--output", usage]
    timed += [*pmuctl, *words.split()]
    shared, worker = status_bytes(daemon_pid, "RssAnon"), 0
    with output.open("wb") as file, subprocess.Popen(timed, stdout=file) as process:
        while daemon_pid and process.poll() is None:
            children = Path(f"/proc/{daemon_pid}/task/{daemon_pid}/children").read_text().split()
            worker = max([worker, *(status_bytes(pid, "VmHWM") - shared for pid in children)])
            time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit(f"bench: pmuctl {words} failed")
    return words, output.stat().st_size, 1024 * int(usage.read_text()) + worker


def measure_raw(build: Path, state: Path) -> list[Row]:
    """Page faults are sampled until the store has that many bytes."""
    with closing(CGroups()) as cgroups:
        path = f"/{cgroups.name}"
        profile = f"[Match]\nCGroup={path}\n[Memory]\nEvent=page-faults\nPeriod=1\n"
        settings = "HistoryMemoryMax=512M\nHistory=1h\nCPUBudget=100%"
        workload = [str(build / "tests/programs/sampled"), "join", str(cgroups.directory)]
        with daemon(build, state, settings, profile) as pid:
            with closing(Client(state / "socket")) as client:
                while client.call("io.pmud.reports.GetSamplers")["history"]["bytes"] < RAW_BYTES:
                    subprocess.run([*workload, "fault", FAULTS], check=True)
            pmuctl: list[str | Path] = [build / "pmuctl", "--socket", state / "socket"]
            verbs = "report memory", "export pprof -o -", "export perf -o -"
            return [run(pmuctl, f"{verb} {path} --since 1h", state, pid) for verb in verbs]


def measure_kept(build: Path, state: Path) -> list[Row]:
    """Of all cgroups and all time. pmuctl on the file does all that a worker would."""
    pmuctl: list[str | Path] = [build / "pmuctl", "--input", state / "history.db"]
    verbs = "history --json --step 10min", "report stacks", "export pprof -o -"
    return [run(pmuctl, verb, state) for verb in (*verbs, "export history -o -")]


def print_rows(title: str, rows: list[Row]) -> None:
    cells = [[" ".join(words.split()[:2]), *(number(n, MB) for n in rest)] for words, *rest in rows]
    table(f"{title}: MB", ["pmuctl", "the answer", "peak memory"], cells)


def measure(build: Path) -> list[Target]:
    subprocess.run(["make", "--silent", "-C", build, "tests/programs/sampled"], check=True)
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text:
        raw = measure_raw(build, Path(text, "raw"))
        generate_both(build, Path(text, "kept"), HOURS)
        size = Path(text, "kept/history.db").stat().st_size
        kept = measure_kept(build, Path(text, "kept"))

    print_rows(f"{number(RAW_BYTES, MB)} MB of raw samples, with the worker", raw)
    print_rows(f"A history of {number(size, MB)} MB", kept)
    excess = max(peak - answer for _, answer, peak in raw + kept)
    return [Target("the most memory beyond an answer, MB", excess / MB, ALLOWANCE / MB)]
