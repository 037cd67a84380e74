"""pmuctl report beside perf report --stdio, on the same files, and on ten times as much."""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from report import MB, MS, number, table
from targets import Target

SAMPLES = 300_000
RUNS = 5
SAMPLE = 9
FIRST_RECORDER_TYPE = 64
# Real recordings, and how often each is repeated to make the smaller file.
REAL = (
    ("perf mem", "memory", "mem-coffeelake-load-store.data", 430),
    ("branches", "branches", "branch-skx-propeller.data", 1),
)

# Several libraries and the kernel, for a spread of addresses like a service's.
BUSY = """
import json, os, re, time, zlib
while time.process_time() < 7:
    text = json.dumps([{"a": i, "b": str(i) * 20} for i in range(5000)])
    json.loads(text), zlib.compress(text.encode()), re.findall("[0-9]+", text), os.listdir("/proc")
"""
FAULTS = """
import mmap
for _ in range(33):
    with mmap.mmap(-1, 10000 * mmap.PAGESIZE, mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        pages[:: mmap.PAGESIZE] = bytes(10000)
"""
RECORDINGS = (
    ("cpu-clock", "stacks", "-e cpu-clock -c 20000", BUSY),
    ("cpu-clock -g", "stacks", "-e cpu-clock -c 20000 -g", BUSY),
    ("page-faults -d", "memory", "-e page-faults -c 1 -d", FAULTS),
)


@dataclass
class Cost:
    elapsed: float
    cpu: float
    peak: float


def run_once(command: Sequence[str | Path], directory: Path) -> Cost:
    """GNU time starts the program, whose peak would otherwise begin at this interpreter's."""
    peak = directory / "peak"
    start = time.monotonic_ns()
    with subprocess.Popen(
        ["/usr/bin/time", "-f", "%M", "-o", peak, *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "HOME": str(directory)},
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.monotonic_ns() - start
    if status != 0:
        raise SystemExit(f"bench: {' '.join(map(str, command))} failed")
    return Cost(elapsed, (usage.ru_utime + usage.ru_stime) * 1e9, int(peak.read_text()) * 1024)


def run_in_turns(commands: Sequence[Sequence[str | Path]], directory: Path) -> list[Cost]:
    rounds = [[run_once(command, directory) for command in commands] for _ in range(RUNS)]
    return [
        Cost(*(statistics.median(getattr(cost, key) for cost in costs) for key in vars(costs[0])))
        for costs in zip(*rounds)
    ]


def resize(source: Path, target: Path, copies: int) -> int:
    """Keeps the first samples, and repeats them later in time. Each starts with ip, tid, time."""
    stored = source.read_bytes()
    start, size = struct.unpack_from("<QQ", stored, 40)
    at, times = start, list[int]()
    again = bytearray()
    while at < start + size and len(times) < SAMPLES:
        kind, _, length = struct.unpack_from("<IHH", stored, at)
        if kind == SAMPLE:
            times.append(len(again) + 24)
        if kind == SAMPLE or kind >= FIRST_RECORDER_TYPE:
            again += stored[at : at + length]
        at += length
    words = memoryview(again).cast("Q")
    span = max(words[t // 8] for t in times) - min(words[t // 8] for t in times) + 1

    new_size = at - start + (copies - 1) * len(again)
    head, tail = bytearray(stored[:at]), bytearray(stored[start + size :])
    struct.pack_into("<Q", head, 48, new_size)
    for entry in range(0, 16 * int.from_bytes(stored[72:104], "little").bit_count(), 16):
        offset = struct.unpack_from("<Q", tail, entry)[0]
        struct.pack_into("<Q", tail, entry, offset + new_size - size)
    with target.open("wb") as out:
        out.write(head)
        for _ in range(copies - 1):
            for place in times:
                words[place // 8] += span
            out.write(again)
        out.write(tail)
    return len(times) * copies


def compare(
    pmuctl: Path, name: str, kind: str, source: Path, directory: Path, copies: int = 1
) -> tuple[list[str], list[Target]]:
    small, large = directory / "small.data", directory / "large.data"
    count = resize(source, small, copies)
    resize(source, large, 10 * copies)
    ours, perf, tenfold = run_in_turns(
        [
            [pmuctl, "report", kind, "--input", small],
            ["perf", "report", "--stdio", "-i", small],
            [pmuctl, "report", kind, "--input", large],
        ],
        directory,
    )
    row = [name, f"{count:,}"]
    for cost in ours, perf, tenfold:
        row.append(f"{number(cost.elapsed, MS)} / {number(cost.cpu, MS)} / {number(cost.peak, MB)}")
    return row, [
        Target(f"{name}: time / perf's", ours.elapsed / perf.elapsed, 1 / 5, aim=1 / 10),
        Target(f"{name}: memory / perf's", ours.peak / perf.peak, 1 / 2),
        Target(f"{name}: time at ten times the size", tenfold.elapsed / ours.elapsed, 12),
    ]


def measure(build: Path) -> list[Target]:
    found = (directory / "shared/data/recordings" for directory in Path(__file__).resolve().parents)
    shared = next((path for path in found if path.exists()), None)
    pmuctl = build / "pmuctl"
    results = []
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text:
        directory = Path(text)
        for name, kind, options, script in RECORDINGS:
            recorded = directory / "recorded.data"
            record = ["perf", "record", "-q", "-o", str(recorded), *options.split()]
            environment = {**os.environ, "HOME": text}
            subprocess.run([*record, sys.executable, "-c", script], check=True, env=environment)
            results.append(compare(pmuctl, name, kind, recorded, directory))
        if shared:
            for name, kind, file, copies in REAL:
                results.append(compare(pmuctl, name, kind, shared / file, directory, copies))

    title = f"A report: elapsed ms / CPU ms / peak MB of its largest process, medians of {RUNS}"
    heads = ["recording", "samples", "pmuctl report", "perf report", "pmuctl, ten times the size"]
    table(title, heads, [row for row, _ in results])
    checked = [target for _, targets in results for target in targets]
    return checked if shared else [*checked, Target("real recordings, from ../shared", None, 1 / 5)]
