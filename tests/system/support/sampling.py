"""For the tests of sampling: profiles, reports, a workload that takes orders, and made-up PMUs."""

import functools
import json
import mmap
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.built import interface_descriptions
from support.harness import BUILD, CPUS, PATIENCE, Client, wait_for, write_tree

SAMPLED = BUILD / "tests/programs/sampled"
EVERY_FAULT = "[Memory]\nEvent=page-faults\nPeriod=1\n"

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (
    1 << bit for bit in range(12)
)
WEIGHT, DATA_SRC, IDENTIFIER, CGROUP, WEIGHT_STRUCT = (1 << bit for bit in (14, 15, 16, 21, 24))
MMAP, LOST, COMM, EXIT, THROTTLE, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 5, 7, 9, 10, 13
KERNEL, USER, EXEC, DATA = 1, 2, 1 << 13, 1 << 13
ATOM, IBS = 1010, 1011

# Above any real PID, so that /proc knows nothing of them.
MADE_UP_PID = 5_000_000


def write_profile(daemon, cgroup, sections, name="sampled"):
    (daemon.profiles / f"{name}.conf").write_text(f"[Match]\nCGroup={cgroup}\n{sections}\n")


def configure(daemon, **settings):
    """Unless a test is about it, the budget must not slow sampling on a busy machine."""
    lines = [f"{key}={value}" for key, value in {"CPUBudget": "100%", **settings}.items()]
    daemon.config.write_text("\n".join(["[Daemon]", *lines, ""]))


@pytest.fixture
def drop_samples(daemon):
    """Empties the sample store before the check for leaks, since its DSOs hold descriptors."""
    yield
    if daemon.process and daemon.process.poll() is None:
        daemon.process.send_signal(signal.SIGCONT)
        for profile in daemon.profiles.iterdir():
            profile.unlink()
        daemon.reload()
        assert status(daemon)["history"]["bytes"] == 0


@functools.cache
def declarations():
    """Each type's and each reply's fields as {name: type}, or an enum's names as {name: ""}."""
    text = re.sub("#.*", "", interface_descriptions()["io.pmud.reports"])
    found = re.findall(r"(?:type|method) (\w+)(?:\([^)]*\) ->)? \(([^)]*)\)", text)
    return {name: dict(re.findall(r"(\w+):? ?([^,\s]*)", fields)) for name, fields in found}


SCALARS = {"string": (str,), "int": (int,), "float": (int, float), "bool": (bool,)}


def conforming(value, declared, place="the reply"):
    """The value, if it is what the interface says."""
    if declared[0] == "?":
        return value if value is None else conforming(value, declared[1:], place)
    assert value is not None, f"{place} is missing"
    if declared[0] == "[":
        for item in value[:20]:
            conforming(item, declared[2:], place)
    elif declared in SCALARS:
        assert type(value) in SCALARS[declared], f"{place} is no {declared}"
    elif isinstance(value, str):
        assert declarations()[declared].get(value) == "", f"{place} is no {declared}"
    else:
        assert not value.keys() - declarations()[declared].keys(), f"{declared} lacks a field"
        for name, field in declarations()[declared].items():
            conforming(value.get(name), field, f"{declared}.{name}")
    return value


def report(daemon, kind, cgroup, **parameters):
    return conforming(daemon.call(f"io.pmud.reports.{kind}", cgroup=cgroup, **parameters), kind)


def refusal(daemon, kind, cgroup, **parameters):
    with Client(daemon.socket) as client:
        reply = client.call(f"io.pmud.reports.{kind}", {"cgroup": cgroup, **parameters})
    assert reply.get("error") == "io.pmud.reports.NotSampled", reply
    return reply["parameters"]["reason"]


def status(daemon):
    return conforming(daemon.call("io.pmud.reports.GetSamplers"), "GetSamplers")


def settle(daemon):
    """Waits until the daemon has read the files and mappings of all that it has sampled."""
    wait_for(lambda: not status(daemon)["history"].get("pendingReads"))


def sampler(daemon):
    (only,) = status(daemon)["samplers"]
    return only


def events_in(result, symbol="touch_pages"):
    return sum(row["events"] for row in result["symbols"] if row.get("symbol") == symbol)


def notes(result):
    return "\n".join(result["notes"])


def work(cgroups, name, *orders, program=SAMPLED):
    command = [program, "join", cgroups.folder / name, *map(str, orders)]
    subprocess.run(command, check=True, timeout=PATIENCE)


class Worker:
    """A workload that stays, and does as it is told."""

    def __init__(self, cgroups, name, program=SAMPLED, wrapper=()):
        self.process = subprocess.Popen(
            [*wrapper, program, "join", cgroups.folder / name, "serve", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        cgroups.processes.append(self.process)
        assert self.process.stdout.readline() == "\n"

    def do(self, order, argument):
        print(order, argument, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"

    def end(self):
        self.process.communicate(timeout=PATIENCE)


FORMATS = {"format/event": "config:0-7", "format/umask": "config:8-15"}
INTEL = {**FORMATS, "format/ldlat": "config1:0-15", "events/cpu-cycles": "event=0x3c"}
SKYLAKE = {
    **INTEL,
    "type": 4,
    "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "events/mem-stores": "event=0xd0,umask=0x82",
}
GOLDEN_COVE = {
    **SKYLAKE,
    "events/mem-loads-aux": "event=0x03,umask=0x82",
    "events/mem-stores": "event=0xcd,umask=0x2",
}
GRACEMONT = {
    **INTEL,
    "type": ATOM,
    "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3",
    "events/mem-stores": "event=0xd0,umask=0x6",
    "cpus": f"1-{max(os.cpu_count() - 1, 1)}",
}
ZEN = {**FORMATS, "type": 4, "events/cpu-cycles": "event=0x76"}
IBS_OP = {"type": IBS, "format/cnt_ctl": "config:19"}

# The PMUs in sysfs, and what the stand-in makes of them.
PROCESSORS = {
    "skylake": ({"cpu": SKYLAKE}, "pebs3 lbr"),
    "sandy-bridge": ({"cpu": SKYLAKE}, "pebs2 lbr"),
    "skylake-guest": ({"cpu": SKYLAKE}, ""),
    "sapphire-rapids": ({"cpu": GOLDEN_COVE}, "pebs3 lbr aux"),
    "alder-lake": (
        {"cpu_core": {**GOLDEN_COVE, "cpus": 0}, "cpu_atom": GRACEMONT},
        "pebs3 lbr aux hybrid",
    ),
    "zen2": ({"cpu": ZEN, "ibs_op": IBS_OP}, ""),
    "zen3": ({"cpu": {**ZEN, "events/branch-brs": "event=0xc4"}, "ibs_op": IBS_OP}, "brs"),
    "zen4": ({"cpu": ZEN, "ibs_op": IBS_OP}, "amdlbr"),
    "none": ({}, ""),
}
MODELS = {"alder-lake": "GenuineIntel-6-97", "sapphire-rapids": "GenuineIntel-6-8F"}


def make_sysfs(daemon, processor):
    pmus = PROCESSORS[processor][0]
    files = {
        f"bus/event_source/devices/{pmu}/{name}": text
        for pmu, description in pmus.items()
        for name, text in description.items()
    }
    return write_tree(daemon.folder / "sys", {"bus/event_source/devices/software/type": 1, **files})


class Processor:
    """Starts the daemon on a made-up processor."""

    def __init__(self, daemon, name, more=""):
        self.daemon = daemon
        self.folder = daemon.folder / "events"
        self.folder.mkdir()
        daemon.environment.update(
            LD_PRELOAD=str(BUILD / "tests/programs/mock-sampling-pmu.so"),
            ASAN_OPTIONS="verify_asan_link_order=0",
            SAMPLING_PMU=f"{PROCESSORS[name][1]} {more}",
            SAMPLING_PMU_FOLDER=str(self.folder),
            SAMPLING_PMU_TIMES=str(daemon.folder / "times"),
        )
        model = "AuthenticAMD-25-1" if "zen" in name else MODELS.get(name, "GenuineIntel-6-55")
        daemon.start("--sysfs", make_sysfs(daemon, name), "--cpu", model)

    def events(self, **wanted):
        """Those that are enabled now."""
        status(self.daemon)
        found = [json.loads(path.read_text()) for path in self.folder.iterdir()]
        found = [event for event in found if wanted.items() <= event.items()]
        return sorted(found, key=lambda event: (event["cpu"], event["config"]))

    def set_times(self, *seconds):
        """Enabled and running, of every event. With neither, they have lost their counters."""
        times = b"".join(struct.pack("Q", s * 10**9) for s in seconds)
        (self.daemon.folder / "next").write_bytes(times)
        (self.daemon.folder / "next").rename(self.daemon.folder / "times")

    def ring(self, cpu=CPUS[0], **wanted):
        (event,) = self.events(cpu=cpu, **wanted)
        return Ring(self.daemon, event)

    def sideband(self, cpu=CPUS[0]):
        return self.ring(cpu, type=1)


def padded(text):
    return text + bytes(8 - len(text) % 8)


class Ring:
    """The kernel's side of a ring. Each record is stamped as it is written."""

    HEAD, TAIL = 1024 // 8, 1032 // 8

    def __init__(self, daemon, event):
        self.daemon = daemon
        self.event = event
        with open(f"/proc/{daemon.process.pid}/fd/{event['ring']}", "r+b") as file:
            self.memory = mmap.mmap(file.fileno(), 0)
        self.control = memoryview(self.memory).cast("Q")
        self.size = len(self.memory) - mmap.PAGESIZE

    def write(self, record):
        head = self.control[self.HEAD]
        while head + len(record) - self.control[self.TAIL] > self.size:
            status(self.daemon)
        at = mmap.PAGESIZE + head % self.size
        first, rest = record[: len(self.memory) - at], record[len(self.memory) - at :]
        self.memory[at : at + len(first)] = first
        self.memory[mmap.PAGESIZE : mmap.PAGESIZE + len(rest)] = rest
        self.control[self.HEAD] = head + len(record)

    def put(self, kind, misc, body):
        self.write(struct.pack("IHH", kind, misc, 8 + len(body)) + body)

    def tell(self, kind, body, misc=0, pid=0):
        trailer = struct.pack("IIQ", pid, pid, time.monotonic_ns())
        self.put(kind, misc, body + trailer + bytes(8 if self.event["fields"] & CPU else 0))

    def comm(self, pid, name, tid=None, misc=EXEC):
        self.tell(COMM, struct.pack("II", pid, tid or pid) + padded(name), misc, pid)

    def task(self, kind, pid, parent, tid=None, parent_tid=None):
        body = struct.pack("4IQ", pid, parent, tid or pid, parent_tid or parent, 0)
        self.tell(kind, body, pid=pid)

    def map(self, pid, start, length, offset, path, device=0, inode=0, misc=USER, flags=2):
        identity = (os.major(device), os.minor(device), inode, 0)
        body = struct.pack("II3QIIQQII", pid, pid, start, length, offset, *identity, 5, flags)
        self.tell(MMAP2, body + padded(path), misc, pid)

    def sample(self, cgroup_id, pid, ip, misc=USER, **values):
        """With the fields that the daemon asked for, in the kernel's order."""
        chain, branches = values.get("callchain", b""), values.get("branches", b"")
        fields = {
            IP: struct.pack("Q", ip),
            TID: struct.pack("II", pid, values.get("tid", pid)),
            TIME: struct.pack("Q", time.monotonic_ns()),
            ADDR: struct.pack("Q", values.get("addr", 0)),
            CPU: struct.pack("II", self.event["cpu"], 0),
            PERIOD: struct.pack("Q", values.get("period", 1)),
            CALLCHAIN: struct.pack("Q", len(chain) // 8) + chain,
            BRANCHES: struct.pack("Q", len(branches) // 24) + branches,
            WEIGHT_STRUCT: struct.pack("Q", values.get("weight", 0)),
            DATA_SRC: struct.pack("Q", values.get("data_src", 0)),
            CGROUP: struct.pack("Q", cgroup_id),
        }
        asked = self.event["fields"]
        assert asked & ~sum(fields) == 0
        self.put(SAMPLE, misc, b"".join(value for bit, value in fields.items() if asked & bit))


def cgroup_id(cgroups, name):
    return (cgroups.folder / name).stat().st_ino


def process_field(pid, name):
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0]


def named_children(pid):
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            start, _, rest = path.read_text().rpartition(")")
        except OSError:
            continue
        if rest and int(rest.split()[1]) == pid:
            found[int(path.parent.name)] = start.partition("(")[2]
    return found


def readers(pid):
    return [child for child, name in named_children(pid).items() if name == "pmud-reader"]


def children(pid):
    """But for its readers, which are named after /proc/self/exe until they have started."""
    names = named_children(pid)
    return [child for child in names if names[child] not in ("pmud-reader", "exe")]
