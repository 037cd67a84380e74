"""Live unwinding: a sample's cost beside perf's, the default rate's cost, and the memory."""

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cgroups import CPUS, CGroups
from report import MB, US, number, table
from section_sampling import Bench, cpu_so_far, finish, run, running, stat_fields
from targets import Target

RUNNER = Path(__file__).resolve().parent.parent / "programs/stock/run"
SERVICES = "nginx", "redis", "postgres", "python"
FREQUENCY = 9973
DEFAULT_FREQUENCY = 49
RUNS = 3
ROUNDS = 2000
LOAD_SECONDS = 6
# A fixed amount of work, about 25 frames deep.
WORK = """
import json, re
def work(depth):
    if depth:
        return max([depth - 1], key=work)
    for _ in range(ROUNDS):
        re.findall("w[0-9]+", json.dumps([{"word": f"w{i}"} for i in range(2000)]))
    return 0
work(3)
"""


@dataclass
class Cost:
    """CPU time. The workload's includes the kernel's work of taking each sample."""

    samples: int
    workload: float
    collecting: float
    naming: float

    def parts(self, bare: float) -> list[float]:
        """For one sample: the kernel, collecting, naming, and their sum."""
        parts = [ns / self.samples for ns in (self.workload - bare, self.collecting, self.naming)]
        return [*parts, sum(parts)]


def sum_of_field(name: str, paths: Iterable[Path]) -> int:
    text = "".join(path.read_text() for path in paths)
    return sum(map(int, re.findall(rf"^{name}:\s+(\d+)", text, re.M)))


def memory_of(pid: int) -> dict[str, int]:
    pids = filter(str.isdigit, os.listdir("/proc"))
    readers = [other for other in pids if stat_fields(other)[1:2] == [str(pid)]]
    return {
        "daemon": 1024 * sum_of_field("VmRSS", [Path(f"/proc/{pid}/status")]),
        "readers": 1024 * sum_of_field("VmRSS", (Path(f"/proc/{n}/status") for n in readers)),
        "BPF": sum_of_field("memlock", Path(f"/proc/{pid}/fdinfo").iterdir()),
    }


class Stacks(Bench):
    def work(self, rounds: int = ROUNDS) -> float:
        script = f'echo 0 >{self.cgroups.directory}/cgroup.procs; exec /usr/bin/python3 -c "$0"'
        return run(["sh", "-c", script, WORK.replace("ROUNDS", str(rounds))], self.directory)[0]

    def stored(self) -> int:
        status = json.loads(run([*self.pmuctl, "status"], self.directory)[1])
        return int(status["sampling"]["samplers"][0]["stored"])

    def sample_with_pmud(self, call_graph: str, is_warm: bool) -> Cost:
        """A warm daemon has read the workload's files, as one that runs all the time has."""
        cgroup = f"/{self.cgroups.name}"
        keys = f"Event=cpu-clock\nFrequency={FREQUENCY}\nCallGraph={call_graph}"
        with self.daemon(cgroup, f"[Stacks]\n{keys}") as daemon:
            if is_warm:
                self.work(ROUNDS // 50)
                time.sleep(1)
            earlier, started = self.stored(), cpu_so_far(daemon.pid)
            workload = self.work()
            samples = self.stored() - earlier
            collecting = cpu_so_far(daemon.pid)
            client = run(
                [*self.pmuctl, "export", "folded", cgroup, "-o", self.directory / "folded"],
                self.directory,
            )[0]
            # The daemon's own time takes in its worker's only once it has reaped that.
            time.sleep(0.2)
            return Cost(
                samples,
                workload,
                collecting - started,
                cpu_so_far(daemon.pid) - collecting + client,
            )

    def sample_with_perf(self) -> Cost:
        data = self.directory / "perf.data"
        data.unlink(missing_ok=True)
        options = f"-a -e cpu-clock -F {FREQUENCY} --call-graph dwarf -m 32M -B -N --no-bpf-event"
        with running(
            ["perf", "record", *options.split(), "-G", self.cgroups.name, "-o", data]
        ) as perf:
            while perf.poll() is None and not (data.exists() and data.stat().st_size):
                time.sleep(0.01)
            time.sleep(0.3)
            started = cpu_so_far(perf.pid)
            workload = self.work()
            perf.send_signal(signal.SIGINT)
            collecting = finish(perf) - started
        naming, text = run(["perf", "script", "--no-inline", "-i", data], self.directory)
        return Cost(text.count("cpu-clock"), workload, collecting, naming)

    def at_the_default_rate(self) -> tuple[float, dict[str, int]]:
        """With the services under load: the daemon's share of a CPU, and the bytes of each part."""
        with ExitStack() as stack:
            loads = [
                stack.enter_context(service(name, self.cgroups.directory)) for name in SERVICES
            ]
            daemon = stack.enter_context(self.daemon(f"/{self.cgroups.name}", "[Stacks]"))
            # In the first round each file is read, which is done only once.
            for _ in range(2):
                cpu, start = cpu_so_far(daemon.pid), time.monotonic_ns()
                for wait in [load(LOAD_SECONDS) for load in loads]:
                    wait()
                share = (cpu_so_far(daemon.pid) - cpu) / (time.monotonic_ns() - start)
            memory = memory_of(daemon.pid)
        return share, memory


@contextmanager
def service(name: str, cgroup: Path) -> Iterator[Callable[[int], Callable[[], object]]]:
    """Gives a function that starts some seconds of load, and returns one that waits for the end."""
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as directory:
        os.chmod(directory, 0o755)
        command = [str(RUNNER), name, directory, str(cgroup)]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
            if not runner.stdin or not runner.stdout or not runner.stdout.readline():
                raise SystemExit(f"bench: {name} does not start")
            commands, answers = runner.stdin, runner.stdout

            def load(seconds: int) -> Callable[[], object]:
                commands.write(b"%d\n" % seconds)
                return answers.readline

            yield load


def measure(build: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text, closing(CGroups()) as cgroups:
        bench = Stacks(build, cgroups, Path(text))
        tools: dict[str, Callable[[], Cost]] = {
            "pmud": lambda: bench.sample_with_pmud("auto", True),
            "pmud, reading each file": lambda: bench.sample_with_pmud("auto", False),
            "pmud, CallGraph=dwarf": lambda: bench.sample_with_pmud("dwarf", True),
            "perf": bench.sample_with_perf,
        }
        runs: dict[str, list[list[float]]] = {name: [] for name in tools}
        for _ in range(RUNS):
            bare = bench.work()
            for name, tool in tools.items():
                runs[name].append(tool().parts(bare))
        share, memory = bench.at_the_default_rate()

    costs = {name: [statistics.median(part) for part in zip(*runs[name])] for name in tools}
    title = f"One sample of python3 at {FREQUENCY:,} Hz: CPU us, medians of {RUNS}"
    rows = [[name, *(number(ns, US) for ns in parts)] for name, parts in costs.items()]
    table(title, ["tool", "kernel", "collecting", "export or script", "in all"], rows)

    in_kernel = DEFAULT_FREQUENCY * costs["pmud"][0] / 1e9
    row = [number(part, 0.01) for part in (share, in_kernel)]
    row += [number(size, MB) for size in memory.values()]
    heads = ["daemon, % of a CPU", "kernel, % of each", *(f"{part}, MB" for part in memory)]
    table(f"At the default rate, with {', '.join(SERVICES)} under load", heads, [row])

    ratio = costs["pmud"][-1] / costs["perf"][-1]
    return [
        Target("a sample / perf record and perf script", ratio, 1 / 5, below=True),
        Target("% of each busy CPU", 100 * (share / len(CPUS) + in_kernel), 0.5, below=True),
        Target("daemon, readers and BPF, MB", sum(memory.values()) / MB, 40, below=True),
    ]
