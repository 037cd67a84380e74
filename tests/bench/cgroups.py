"""The cgroups that every tool counts, and the work that keeps them from being empty."""

import errno
import math
import os
import signal
import time
import traceback
from pathlib import Path
from typing import NoReturn

CPUS = sorted(os.sched_getaffinity(0))


def find_mount() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, directory, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(directory)
    raise SystemExit("bench: cgroup v2 is not mounted")


class CGroups:
    """One directory of the hierarchy, with children named 0, 1, 2 and so on."""

    def __init__(self) -> None:
        self.name = f"pmud-bench-{os.getpid()}"
        self.directory = find_mount() / self.name
        self.size = 0
        self.interval = 1
        self.directory.mkdir()

    def paths(self) -> set[str]:
        return {f"/{self.name}/{index}" for index in range(self.size)}

    def grow(self, size: int) -> None:
        """Also chooses the seconds between readings, so that a visit fits with room to spare."""
        for index in range(self.size, size):
            (self.directory / str(index)).mkdir()
        self.size = size
        start = time.monotonic()
        self.visit()
        self.interval = math.ceil(2 * (time.monotonic() - start))

    def visit(self) -> None:
        """Runs a task in every cgroup on every CPU."""
        children: list[int] = []
        try:
            for cpu in CPUS:
                children.append(os.fork() or self._hop(cpu))
            while children:
                _, status = os.waitpid(children[-1], 0)
                children.pop()
                if status != 0:
                    raise SystemExit("bench: cannot run a task in every cgroup")
        finally:
            for child in children:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)

    def _hop(self, cpu: int) -> NoReturn:
        try:
            os.sched_setaffinity(0, {cpu})
            for index in range(self.size):
                procs = os.open(f"{self.directory}/{index}/cgroup.procs", os.O_WRONLY)
                os.write(procs, b"0")
                os.close(procs)
                # A tool that hooks context switches sees a cgroup only if one happens there.
                time.sleep(1e-6)
            os._exit(0)
        except OSError:
            traceback.print_exc()
        finally:
            # The parent's clean-up must not run in the child.
            os._exit(1)

    def close(self) -> None:
        (self.directory / "cgroup.kill").write_text("1")
        deadline = time.monotonic() + 30
        for directory in [*filter(Path.is_dir, self.directory.iterdir()), self.directory]:
            while directory.exists():
                try:
                    directory.rmdir()
                except OSError as error:
                    if error.errno != errno.EBUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)
