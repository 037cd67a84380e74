"""Drives tests/programs/mock-counting-pmu.c, which gives the daemon hardware counters to read."""

import json
import os

import pytest

from support.harness import BUILD, CPUS, write_tree
from support.machines import DEVICES, MACHINES


class MockCountingPmu:
    """Preloads the mock into the daemon, and writes the script that it takes its counts from."""

    def __init__(self, daemon, cgroups, directory):
        self.daemon = daemon
        self.cgroup = cgroups.path("a")
        self.directory = directory
        self.lines = {}
        self.figures = {}
        cgroups.make("a")
        write_tree(directory, {"bus/event_source/devices/cpu/type": 4})
        daemon.environment.update(
            LD_PRELOAD=str(BUILD / "tests/programs/mock-counting-pmu.so"),
            ASAN_OPTIONS="verify_asan_link_order=0",
            COUNTING_PMU_SCRIPT=str(directory / "script"),
            COUNTING_PMU_LOG=str(directory / "opened"),
        )

    def start(self, events, *metrics):
        self.daemon.write("p", self.cgroup, events, *metrics)
        self.daemon.start("--sysfs", self.directory)

    def set_machine(self, machine, pinned=0):
        """Takes the sysfs tree and counters of a processor in MACHINES. Its self-test passes."""
        files, pmus = MACHINES[machine]
        os.unlink(self.directory / DEVICES / "cpu/type")
        os.rmdir(self.directory / DEVICES / "cpu")
        write_tree(self.directory, files)
        for number, (cpus, counters) in pmus.items():
            self.set("core", number, -1, cpus % 2**64, counters, pinned)
            for config in (0, 1):
                self.set("own", config | (number << 32 if len(pmus) > 1 else 0), -1, 10**6)

    def count(self, *lines, options=()):
        """Starts the daemon on a profile with these lines under [Count]."""
        text = "\n".join(["[Match]", f"CGroup={self.cgroup}", "[Count]", *lines])
        (self.daemon.profiles / "p.conf").write_text(text)
        self.daemon.start("--sysfs", self.directory, *options)

    def set(self, kind, config, cpu, *figures):
        """Sets a line of the script, which mock-counting-pmu.c describes. No figures remove it."""
        self.lines[kind, config, cpu] = figures
        self.write_script()

    def set_steady(self, counts):
        """Has each config, of {config: count}, count so many from one read to the next."""
        self.lines |= {("steady", config, -1): (count,) for config, count in counts.items()}
        self.write_script()

    def write_script(self):
        rows = [(*key, *value) for key, value in self.lines.items() if value]
        (self.directory / "next").write_text("".join(" ".join(map(str, r)) + "\n" for r in rows))
        os.rename(self.directory / "next", self.directory / "script")

    def advance(self, config, value, enabled, running, cpu=CPUS[0]):
        """Adds to an event's count and to its times enabled and running, on one CPU."""
        old = self.figures.get((config, cpu), (0, 0, 0))
        self.figures[config, cpu] = [a + b for a, b in zip(old, (value, enabled, running))]
        self.set("count", config, cpu, *self.figures[config, cpu])

    def counter(self, event="r1"):
        return self.daemon.counter(self.cgroup, event)

    def state_and_value(self, event="r1"):
        counter = self.counter(event)
        return counter["state"], counter["value"]

    def opened(self, trials=False):
        """The attrs that were opened on a CPU, or with trials those opened on a task."""
        log = self.directory / "opened"
        lines = log.read_text().splitlines() if log.exists() else []
        return [attr for attr in map(json.loads, lines) if (attr["cpu"] < 0) == trials]

    def groups(self, cpu=CPUS[0]):
        """The configs of each group that was opened on a CPU, with its leader first."""
        groups = []
        for attr in self.opened():
            if attr["cpu"] == cpu:
                groups += [[]] * attr["leads"]
                groups[-1] = groups[-1] + [attr["config"]]
        return groups


@pytest.fixture
def pmu(daemon, cgroups, tmp_path):
    return MockCountingPmu(daemon, cgroups, tmp_path)
