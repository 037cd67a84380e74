"""Unwinding a 'perf record --call-graph dwarf' file of Debian's redis, beside perf script."""

import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from cgroups import CGroups
from report import MB, MS, number, table
from section_reports import run_in_turns, run_once
from targets import Target

RUNNER = Path(__file__).resolve().parent.parent / "programs/stock/run"
SAMPLES = 21_000
# The bytes that a sample takes, with perf's default copy of 8 KiB.
SAMPLE_SIZE = 8_500


def record(directory: Path, path: Path) -> None:
    pipe = subprocess.PIPE
    with closing(CGroups()) as cgroups:
        runner = [str(RUNNER), "redis", str(directory), str(cgroups.directory)]
        options = f"-q -a -e cpu-clock -F 4999 --call-graph dwarf -m 32M -G {cgroups.name}".split()
        perf = ["perf", "record", *options, "-o", str(path), "sh", "-c", "echo; cat"]
        environment = {**os.environ, "HOME": str(directory)}
        with (
            subprocess.Popen(runner, stdin=pipe, stdout=pipe, bufsize=0) as redis,
            subprocess.Popen(perf, stdin=pipe, stdout=pipe, env=environment) as recorder,
        ):
            assert redis.stdin and redis.stdout and recorder.stdout
            if not (redis.stdout.readline() and recorder.stdout.readline()):
                raise SystemExit("bench: redis or perf record does not start")
            while path.stat().st_size < SAMPLES * SAMPLE_SIZE:
                redis.stdin.write(b"1\n")
                redis.stdout.readline()


def measure(build: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text:
        directory, path = Path(text), Path(text, "perf.data")
        record(directory, path)
        commands: dict[str, list[str | Path]] = {
            "pmuctl report stacks": [build / "pmuctl", "report", "stacks", "--input", path],
            "pmuctl export folded": [
                build / "pmuctl",
                "export",
                "folded",
                "--input",
                path,
                "-o",
                "-",
            ],
            "perf script --no-inline": ["perf", "script", "--no-inline", "-i", path],
        }
        costs = run_in_turns(list(commands.values()), directory)
        costs.append(run_once(["perf", "script", "--inline", "-i", path], directory))
        samples = path.stat().st_size // SAMPLE_SIZE

    rows = [
        [name, number(cost.elapsed, MS), number(cost.cpu, MS), number(cost.peak, MB)]
        for name, cost in zip([*commands, "perf script --inline"], costs)
    ]
    table(
        f"Unwinding about {samples:,} samples of redis",
        ["", "elapsed ms", "CPU ms", "peak MB"],
        rows,
    )
    ours = max(costs[0].elapsed, costs[1].elapsed)
    return [
        Target("a dwarf file: time / perf script --no-inline", ours / costs[2].elapsed, 1 / 4),
        Target("a dwarf file: time / perf script --inline", ours / costs[3].elapsed, 1 / 10),
    ]
