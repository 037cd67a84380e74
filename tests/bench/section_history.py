"""Counters in the history: their size beside Prometheus's, queries, and the cost of recording.

$PMUD_BENCH_HOURS shortens the generated week.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cgroups import CGroups
from report import MB, MS, number, table
from section_sampling import cpu_so_far, running
from targets import Target, ratio
from varlink import Client

HOURS = int(os.environ.get("PMUD_BENCH_HOURS", 7 * 24))
COMPARED_HOURS = 2
HOUR_NS = 3600 * 10**9
SERVICE = "service-0.service"
SIZE = 1000
EVENTS = "cpu-clock,run-delay,context-switches,page-faults,minor-faults,cpu-migrations"
# One merge of the writer's comes with this many ticks.
TICKS = 180
DEFAULT_SECONDS = 10


def generate(build: Path, directory: Path, hours: int, *more: Path) -> float:
    """Returns the bytes for each changed value."""
    directory.mkdir()
    command = [build / "tests/bench/generate-counters", directory, str(hours), *more]
    changed = int(subprocess.check_output([str(word) for word in command]))
    return (directory / "history.db").stat().st_size / changed


def prometheus_bytes(openmetrics: Path) -> float | None:
    """For each sample, in its chunks and their index. Nearly every sample has changed."""
    unpacked = Path(__file__).parents[2] / "build/prometheus/usr/bin"
    promtool = shutil.which("promtool", path=f"{os.environ['PATH']}:{unpacked}")
    if not promtool:
        return None
    blocks = openmetrics.with_name("blocks")
    command = [promtool, "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=54h"]
    subprocess.run([*command, str(openmetrics), str(blocks)], check=True, capture_output=True)
    size = sum(file.stat().st_size for file in blocks.rglob("*") if file.is_file())
    return size / openmetrics.read_bytes().count(b"events{")


@contextmanager
def daemon(build: Path, state: Path, settings: str, profile: str = "") -> Iterator[int]:
    """Gives its PID. Its socket is in the directory."""
    profiles, socket = state / "profiles.d", state / "socket"
    profiles.mkdir(parents=True)
    (state / "pmud.conf").write_text(f"[Daemon]\n{settings}\n")
    if profile:
        (profiles / "bench.conf").write_text(profile)
    places: list[str | Path] = ["--config", state / "pmud.conf", "--profiles", profiles]
    with running([build / "pmud", *places, "--socket", socket, "--state", state]) as process:
        while not socket.exists() and process.poll() is None:
            time.sleep(0.01)
        with closing(Client(socket)) as client:
            while client.call("io.pmud.status.GetHealth")["history"].get("queuedBytes"):
                time.sleep(0.05)
        yield process.pid
        process.terminate()
        process.wait()


def query_ns(state: Path, runs: int, **parameters: object) -> float:
    """The time until the client has parsed the last reply."""
    times = []
    with closing(Client(state / "socket")) as client:
        # A sum of the whole store takes seconds, and far longer on a busy machine.
        client.socket.settimeout(300)
        for _ in range(runs):
            began, intervals = time.monotonic_ns(), 0
            client.send("io.pmud.history.Query", more=True, **parameters)
            while True:
                reply = client.receive()
                intervals += len(reply["parameters"]["intervals"])
                if not reply.get("continues"):
                    break
            times.append(time.monotonic_ns() - began)
            if intervals == 0:
                raise SystemExit(f"bench: the history has nothing for {parameters}")
    return statistics.median(times)


def hour_ns(state: Path, hours: int) -> float:
    """An hour in the middle of the store, with every interval."""
    start = time.time_ns() - (hours + 1) * HOUR_NS // 2
    return query_ns(state, 9, cgroup=SERVICE, fromNs=start, toNs=start + HOUR_NS)


def peak_bytes(build: Path, state: Path, *arguments: str) -> int:
    """Of pmuctl on the file, which does all that a worker would."""
    command = [str(build / "pmuctl"), "history", "--input", str(state / "history.db"), *arguments]
    timed = ["/usr/bin/time", "--format=%M", *command, "--since", "8d"]
    done = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) * 1024


def recording_share(build: Path, state: Path) -> float:
    """The daemon's and its writer's share of a CPU at the default interval, with all cgroups busy.

    The intervals are shortened, and so many that one merge is among them.
    """
    with closing(CGroups()) as cgroups:
        cgroups.grow(SIZE)
        began = time.monotonic()
        cgroups.visit()
        interval_ms = max(round(2000 * (time.monotonic() - began)), 250)
        profile = f"[Match]\nCGroup=/{cgroups.name}/*\n[Count]\nEvents={EVENTS}\n"
        with daemon(build, state, f"RecordInterval={interval_ms}ms", profile) as pid:
            before, first = cpu_so_far(pid), time.time_ns() // 10**6 // interval_ms
            while (ticks := time.time_ns() // 10**6 // interval_ms - first) <= TICKS + 1:
                cgroups.visit()
                time.sleep((interval_ms - time.time_ns() // 10**6 % interval_ms + 20) / 1000)
            return (cpu_so_far(pid) - before) / ticks / (DEFAULT_SECONDS * 1e9)


def measure(build: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text:
        week, tenth, compared = (Path(text, name) for name in ("week", "tenth", "compared"))
        ours = generate(build, compared, COMPARED_HOURS, Path(text, "openmetrics"))
        theirs = prometheus_bytes(Path(text, "openmetrics"))
        per_value = generate(build, week, HOURS)
        size = (week / "history.db").stat().st_size
        memory = peak_bytes(build, week, SERVICE)
        generate(build, tenth, max(HOURS // 10, 2))

        with daemon(build, tenth, "Retention=8d"):
            small_hour = hour_ns(tenth, max(HOURS // 10, 2))
        with daemon(build, week, "Retention=8d"):
            hour = hour_ns(week, HOURS)
            one = query_ns(week, 3, cgroup=SERVICE, stepNs=HOUR_NS)
            everything = query_ns(week, 1, whole=True)
        share = recording_share(build, Path(text, "recording"))

    rows = [
        [f"{HOURS} h, MB", number(size, MB)],
        [f"{HOURS} h, bytes a changed value", number(per_value)],
        [f"{COMPARED_HOURS} h, bytes a changed value", number(ours)],
        ["the same in Prometheus", number(theirs)],
        ["an hour of one service, ms", number(hour, MS)],
        ["the same in a tenth of the store, ms", number(small_hour, MS)],
        [f"{HOURS} h of one service by the hour, ms", number(one, MS)],
        [f"{HOURS} h of all services, ms", number(everything, MS)],
    ]
    table("The counters of 200 services on 64 CPUs", ["", "pmud"], rows)
    return [
        Target("bytes for a changed value", per_value, 4, below=True),
        Target("bytes for a changed value / Prometheus", ratio(ours, theirs), 1, below=True),
        Target("an hour of one service, s", hour / 1e9, 0.2, below=True),
        Target("a week of one service, s", one / 1e9, 2, below=True),
        Target("its memory, MB", memory / MB, 100, below=True),
        Target("an hour / the same in a tenth of the store", hour / small_hour, 1.25),
        Target(f"% of a CPU to record {SIZE:,} cgroups", 100 * share, 0.2, below=True),
    ]
