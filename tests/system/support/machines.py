"""Made-up sysfs trees that describe real processors and their PMUs."""

import os

from support.harness import CPUS

DEVICES = "bus/event_source/devices"
ATOM = 10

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
HALVES = ("heavy-ops", "br-mispredict", "fetch-lat", "mem-bound")
SLOTS |= {f"topdown-{name}": f"event=0x00,umask={0x84 + i:#x}" for i, name in enumerate(HALVES)}
SMALL_TOPDOWN = {"topdown-retiring": "event=0xc2,umask=0x0", "topdown-fe-bound": "event=0x71"}


def pmu_files(name, number, formats, aliases=(), **files):
    """{path: text} of one PMU's directory in sysfs, for write_tree()."""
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
