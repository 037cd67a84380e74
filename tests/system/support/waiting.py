"""Runs tests/programs/waiting, and reads the kernel's own account of its threads."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.harness import BUILD, CPUS, counters_of, wait_for

WAITING = BUILD / "tests/programs/waiting"
MS = 1_000_000


class Times(NamedTuple):
    """Nanoseconds, summed over a process's threads."""

    running: int
    waiting: int
    blocked: int

    def since(self, earlier):
        return Times(*(now - before for now, before in zip(self, earlier)))


class Waiting:
    """One process of the workload. Its files are beside the build, since /tmp may be in memory."""

    def __init__(self, cgroups, name, kind, threads=1, microseconds=0, cpu=CPUS[-1], program=None):
        self.files = tempfile.TemporaryDirectory(dir=BUILD)
        arguments = cgroups.directory / name, cpu, kind, threads, microseconds, self.files.name
        self.process = subprocess.Popen(
            [program or WAITING, *map(str, arguments)], stdout=subprocess.PIPE
        )
        cgroups.processes.append(self.process)
        with self.process.stdout as output:
            assert output.readline() == b"started\n"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.files.cleanup()

    def threads(self):
        return list(Path(f"/proc/{self.process.pid}/task").iterdir())

    def times(self):
        rows = [(thread / "schedstat").read_text().split() for thread in self.threads()]
        blocked = int.from_bytes(Path(self.files.name, "blocked").read_bytes(), sys.byteorder)
        return Times(sum(int(r[0]) for r in rows), sum(int(r[1]) for r in rows), blocked)

    def stop(self):
        """Stops every thread, so that the kernel's figures stand still, and returns those."""
        self.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: all(") T " in (t / "stat").read_text() for t in self.threads()))
        return self.times()

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def run_until(self, member, ns):
        """Lets it go on until one of its times has grown by so much, and stops it."""
        goal = getattr(self.times(), member) + ns
        self.resume()
        wait_for(lambda: getattr(self.times(), member) >= goal)
        return self.stop()


def waits_of(daemon, cgroup):
    """Nanoseconds for each event, each cause, and the path of each neighbour."""
    reading = daemon.reading(cgroup, waits=True)
    events = {name: counter["value"] for name, counter in counters_of(reading).items()}
    return events | {wait.get("cgroup", wait["cause"]): wait["ns"] for wait in reading["waits"]}


class Growth(dict):
    """The difference of two results of waits_of(). What is missing from them is 0."""

    def __init__(self, now, before):
        super().__init__({k: ns - (before.get(k) or 0) for k, ns in now.items() if ns is not None})

    def __missing__(self, key):
        return 0
