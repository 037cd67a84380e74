"""What pmud and its peers have in common: a process, and what the kernel says that it costs."""

import os
import re
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from cgroups import CGroups
from figures import Figures, Footprint, Spread

EVENTS = ("cpu-clock", "page-faults", "context-switches", "cpu-migrations")
SAMPLES = 9
PATIENCE = 20
CPUCLOCK_SCHED = 2

# The cgroups that one reading shows as having run, with a good value for every event.
Counted = set[str]


class Cannot(Exception):
    """A tool does not work at this size. The text says why."""


class Tool(ABC):
    def __init__(self, cgroups: CGroups, command: Sequence[str], keep: Sequence[int] = ()) -> None:
        self.cgroups = cgroups
        self.log = tempfile.TemporaryFile()
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log, pass_fds=keep
            )
        except OSError as error:
            raise Cannot(str(error)) from error
        self.proc = Path(f"/proc/{self.process.pid}")

    @abstractmethod
    def read(self) -> Counted:
        """Takes the next full reading."""

    @abstractmethod
    def wait_until_counting(self) -> None:
        """Returns after a first reading."""

    @abstractmethod
    def measure_reading(self, figures: Figures) -> None:
        """Fills in the cost of a reading, and the footprint."""

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()

    def check_counting(self) -> None:
        """A tool that has not counted every cgroup must not pass for a cheap one."""
        counted: Counted = set()
        for _ in range(3):
            self.cgroups.visit()
            if (counted := counted | self.read()) == self.cgroups.paths():
                return
        raise Cannot(f"counted {len(counted)} cgroups in place of {self.cgroups.size}")

    def last_words(self) -> Cannot:
        status = self.process.wait()
        self.log.seek(0)
        words = " ".join(self.log.read().decode(errors="replace").split())
        return Cannot(f"exit status {status}: {words[:160]}")

    def cpu_ns(self) -> int:
        """The CPU time of all threads, once it stands still: a running thread's lags behind."""
        # What clock_getcpuclockid() returns, which Python does not offer.
        clock = (~self.process.pid << 3) | CPUCLOCK_SCHED
        deadline = time.monotonic() + PATIENCE
        before = -1
        while (now := time.clock_gettime_ns(clock)) != before or self._runnable():
            if time.monotonic() > deadline:
                raise Cannot(f"still busy after {PATIENCE} s")
            before = now
            time.sleep(0.01)
        return now

    def _runnable(self) -> bool:
        return (self.proc / "stat").read_text().rpartition(")")[2].split()[0] in "RD"

    def measure_empty_reading(self, figures: Figures) -> None:
        """To be called before any task has run in the cgroups."""
        figures.empty_reading = self.cost_of(self.paced_read, set(), visit=False)

    def paced_read(self) -> Counted:
        """The next full reading, an interval after the last."""
        return self.read()

    def cost_of(
        self, reading: Callable[[], Counted], expected: Counted, visit: bool = True
    ) -> Spread:
        """Nanoseconds of CPU from the end of one reading to the end of the next.

        A reading that a timer starts can overtake the visit. It misses cgroups, and is left out.
        """
        samples: list[float] = []
        failures = 0
        deadline = time.monotonic() + PATIENCE + SAMPLES * self.cgroups.interval
        before = self.cpu_ns()
        while len(samples) < SAMPLES and (time.monotonic() < deadline or not samples):
            if visit:
                self.cgroups.visit()
            counted = reading()
            after = self.cpu_ns()
            if counted == expected:
                samples.append(after - before)
            elif (failures := failures + 1) > SAMPLES // 2 and not samples:
                raise Cannot(f"counted {len(counted)} cgroups in place of {len(expected)}")
            before = after
        return Spread.of(samples)

    def footprint(self) -> Footprint:
        status = (self.proc / "status").read_text()
        sizes = {key: int(kib) * 1024 for key, kib in re.findall(r"(Vm\w+):\s+(\d+) kB", status)}
        descriptors = os.listdir(self.proc / "fdinfo")
        locked = 0
        for descriptor in descriptors:
            try:
                text = (self.proc / "fdinfo" / descriptor).read_text()
            except FileNotFoundError:
                continue
            locked += sum(map(int, re.findall(r"^memlock:\s+(\d+)", text, re.MULTILINE)))
        return Footprint(len(descriptors), sizes["VmRSS"], sizes["VmHWM"], locked)
