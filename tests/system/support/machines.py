"""Made-up sysfs trees of real processors, and the preloaded stand-in for their PMUs."""

import json
import os
from pathlib import Path

import pytest

from support.harness import BUILD, CPUS, SOURCE, unavailable, write_tree

DEVICES = "bus/event_source/devices"
ATOM = 10

two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has x86 only on x86")

BASE = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18"}
BASE |= {"inv": "config:23", "cmask": "config:24-31"}
CORE_2 = BASE | {"pc": "config:19"}
GOLDEN_COVE = CORE_2 | {"offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}
GOLDEN_COVE |= {"frontend": "config1:0-23"}
SKYLAKE = GOLDEN_COVE | {"any": "config:21", "in_tx": "config:32", "in_tx_cp": "config:33"}
GRACEMONT = CORE_2 | {"offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}
ZEN = BASE | {"event": "config:0-7,32-35"}

FIELDS = ("retiring", "bad-spec", "fe-bound", "be-bound")
SLOTS = {"slots": "event=0x00,umask=0x4"}
SLOTS |= {f"topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in enumerate(FIELDS)}
SMALL_TOPDOWN = {"topdown-retiring": "event=0xc2,umask=0x0", "topdown-fe-bound": "event=0x71"}


def tables():
    """The part of intel/perfmon that lies beside the checkout."""
    for folder in Path(os.environ.get("PMUD_SOURCE", SOURCE)).resolve().parents:
        if (folder / "shared/data/perfmon/mapfile.csv").exists():
            return folder / "shared/data/perfmon"
    unavailable("Intel's tables are not in ../shared/data/perfmon")


def pmu_files(name, number, formats, aliases=(), **files):
    made = {"type": number, **files}
    made |= {f"format/{term}": bits for term, bits in formats.items()}
    made |= {f"events/{alias}": terms for alias, terms in dict(aliases).items()}
    return {f"{DEVICES}/{name}/{path}": text for path, text in made.items()}


def cpu_files(vendor, family, model, smt=0):
    modalias = f"cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000"
    return {"devices/system/cpu/modalias": modalias, "devices/system/cpu/smt/active": smt}


def hybrid_files(big, small, big_aliases=SLOTS, small_aliases=SMALL_TOPDOWN):
    """The first CPU is a big core, and the others are small."""
    others = ",".join(str(cpu) for cpu in range(os.cpu_count()) if cpu != CPUS[0])
    return (
        cpu_files(0, 6, 0x97)
        | pmu_files("cpu_core", big, GOLDEN_COVE, big_aliases, cpus=CPUS[0])
        | pmu_files("cpu_atom", small, GRACEMONT, small_aliases, cpus=others)
    )


# The files, and for each PMU's type its CPUs and its general counters.
BIG = 1 << CPUS[0]
MACHINES = {
    "core2": (cpu_files(0, 6, 0x0F) | pmu_files("cpu", 4, CORE_2), {4: (-1, 2)}),
    "skylake": (cpu_files(0, 6, 0x55, smt=1) | pmu_files("cpu", 4, SKYLAKE), {4: (-1, 4)}),
    "sapphire-rapids": (
        cpu_files(0, 6, 0x8F) | pmu_files("cpu", 4, GOLDEN_COVE, SLOTS),
        {4: (-1, 8)},
    ),
    "alder-lake": (hybrid_files(4, ATOM), {4: (BIG, 8), ATOM: (~BIG, 6)}),
    "zen4": (cpu_files(2, 0x19, 0x11) | pmu_files("cpu", 4, ZEN), {4: (-1, 6)}),
}


class Pmu:
    def __init__(self, daemon, cgroups, folder):
        self.daemon = daemon
        self.cgroup = cgroups.path("a")
        self.folder = folder
        self.lines = {}
        self.figures = {}
        cgroups.make("a")
        write_tree(folder, {"bus/event_source/devices/cpu/type": 4})
        daemon.environment.update(
            LD_PRELOAD=str(BUILD / "tests/programs/mock-counting-pmu.so"),
            ASAN_OPTIONS="verify_asan_link_order=0",
            STAND_IN_SCRIPT=str(folder / "script"),
            STAND_IN_LOG=str(folder / "opened"),
        )

    def start(self, events, *metrics):
        self.daemon.write("p", self.cgroup, events, *metrics)
        self.daemon.start("--sysfs", self.folder)

    def become(self, machine, pinned=0):
        """Takes that processor's tree and rules. Its counts of the self-test's loop are right."""
        files, pmus = MACHINES[machine]
        os.unlink(self.folder / DEVICES / "cpu/type")
        os.rmdir(self.folder / DEVICES / "cpu")
        write_tree(self.folder, files)
        for number, (cpus, counters) in pmus.items():
            self.set("core", number, -1, cpus % 2**64, counters, pinned)
            for config in (0, 1):
                self.set("own", config | (number << 32 if len(pmus) > 1 else 0), -1, 10**6)

    def count(self, *lines, options=()):
        """Starts the daemon on a profile with these lines under [Count]."""
        text = "\n".join(["[Match]", f"CGroup={self.cgroup}", "[Count]", *lines])
        (self.daemon.profiles / "p.conf").write_text(text)
        self.daemon.start("--sysfs", self.folder, *options)

    def set(self, kind, config, cpu, *figures):
        """With no figures, takes the line away."""
        self.lines[kind, config, cpu] = figures
        rows = [(*key, *value) for key, value in self.lines.items() if value]
        (self.folder / "next").write_text("".join(" ".join(map(str, r)) + "\n" for r in rows))
        os.rename(self.folder / "next", self.folder / "script")

    def advance(self, config, value, enabled, running, cpu=CPUS[0]):
        old = self.figures.get((config, cpu), (0, 0, 0))
        self.figures[config, cpu] = [a + b for a, b in zip(old, (value, enabled, running))]
        self.set("count", config, cpu, *self.figures[config, cpu])

    def counter(self, event="r1"):
        return self.daemon.counter(self.cgroup, event)

    def verdict(self, event="r1"):
        counter = self.counter(event)
        return counter["state"], counter["value"]

    def opened(self, trials=False):
        """What was opened for counting, or else on the daemon's own thread."""
        log = self.folder / "opened"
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
