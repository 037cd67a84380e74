"""Drives tests/programs/mock-sampling-pmu.c, and writes records into the ring buffers it makes."""

import json
import mmap
import os
import struct
import time

from support.harness import BUILD, CPUS, write_tree
from support.perfdata import COMM, MMAP2, SAMPLE, USER, padded
from support.sampling import sampling_status

# The bits of sample_type.
IP, TID, TIME, ADDR, _, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (
    1 << bit for bit in range(12)
)
WEIGHT, DATA_SRC, IDENTIFIER, CGROUP_ID, WEIGHT_STRUCT = (1 << bit for bit in (14, 15, 16, 21, 24))
REGS_USER, STACK_USER = 1 << 12, 1 << 13
# PERF_RECORD_MISC_COMM_EXEC
EXEC = 1 << 13
# The types of two PMUs, as in mock-sampling-pmu.c.
ATOM, IBS = 1010, 1011

# Above any real PID, so that /proc knows nothing of them.
MADE_UP_PID = 5_000_000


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

# The PMUs in sysfs, and the features that mock-sampling-pmu.c is told they have.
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
    return write_tree(
        daemon.directory / "sys", {"bus/event_source/devices/software/type": 1, **files}
    )


class MockSamplingPmu:
    """Starts the daemon on a processor of PROCESSORS. more lists further features of the mock."""

    def __init__(self, daemon, name, more=""):
        self.daemon = daemon
        self.directory = daemon.directory / "events"
        self.directory.mkdir()
        daemon.environment.update(
            LD_PRELOAD=str(BUILD / "tests/programs/mock-sampling-pmu.so"),
            ASAN_OPTIONS="verify_asan_link_order=0",
            SAMPLING_PMU=f"{PROCESSORS[name][1]} {more}",
            SAMPLING_PMU_DIRECTORY=str(self.directory),
            SAMPLING_PMU_TIMES=str(daemon.directory / "times"),
        )
        model = "AuthenticAMD-25-1" if "zen" in name else MODELS.get(name, "GenuineIntel-6-55")
        daemon.start("--sysfs", make_sysfs(daemon, name), "--cpu", model)

    def events(self, **wanted):
        """The attrs of the events that are enabled now and have these members."""
        sampling_status(self.daemon)
        found = [json.loads(path.read_text()) for path in self.directory.iterdir()]
        found = [event for event in found if wanted.items() <= event.items()]
        return sorted(found, key=lambda event: (event["cpu"], event["config"]))

    def set_times(self, *seconds):
        """Sets every event's times enabled and running. With neither, a read gives end of file."""
        times = b"".join(struct.pack("Q", s * 10**9) for s in seconds)
        (self.daemon.directory / "next").write_bytes(times)
        (self.daemon.directory / "next").rename(self.daemon.directory / "times")

    def ring(self, cpu=CPUS[0], **wanted):
        (event,) = self.events(cpu=cpu, **wanted)
        return Ring(self.daemon, event)

    def sideband(self, cpu=CPUS[0]):
        return self.ring(cpu, type=1)


class Ring:
    """Writes records into an event's ring buffer as the kernel would, with the current time."""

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
            sampling_status(self.daemon)
        at = mmap.PAGESIZE + head % self.size
        first, rest = record[: len(self.memory) - at], record[len(self.memory) - at :]
        self.memory[at : at + len(first)] = first
        self.memory[mmap.PAGESIZE : mmap.PAGESIZE + len(rest)] = rest
        self.control[self.HEAD] = head + len(record)

    def write_record(self, kind, misc, body):
        self.write(struct.pack("IHH", kind, misc, 8 + len(body)) + body)

    def write_with_sample_id(self, kind, body, misc=0, pid=0):
        trailer = struct.pack("IIQ", pid, pid, time.monotonic_ns())
        self.write_record(
            kind, misc, body + trailer + bytes(8 if self.event["fields"] & CPU else 0)
        )

    def comm(self, pid, name, tid=None, misc=EXEC):
        self.write_with_sample_id(
            COMM, struct.pack("II", pid, tid or pid) + padded(name), misc, pid
        )

    def task(self, kind, pid, parent, tid=None, parent_tid=None):
        body = struct.pack("4IQ", pid, parent, tid or pid, parent_tid or parent, 0)
        self.write_with_sample_id(kind, body, pid=pid)

    def map(self, pid, start, length, offset, path, device=0, inode=0, misc=USER, flags=2):
        identity = (os.major(device), os.minor(device), inode, 0)
        body = struct.pack("II3QIIQQII", pid, pid, start, length, offset, *identity, 5, flags)
        self.write_with_sample_id(MMAP2, body + padded(path), misc, pid)

    def sample(self, cgroup_id, pid, ip, misc=USER, **values):
        """Writes a sample with the fields that the daemon asked for, in the order of the kernel."""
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
            # No registers, and an empty copy.
            REGS_USER: struct.pack("Q", 0),
            STACK_USER: struct.pack("Q", 0),
            WEIGHT_STRUCT: struct.pack("Q", values.get("weight", 0)),
            DATA_SRC: struct.pack("Q", values.get("data_src", 0)),
            CGROUP_ID: struct.pack("Q", cgroup_id),
        }
        asked = self.event["fields"]
        assert asked & ~sum(fields) == 0
        self.write_record(
            SAMPLE, misc, b"".join(value for bit, value in fields.items() if asked & bit)
        )
