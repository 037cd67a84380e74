"""Real hardware's recordings, laid into the daemon's rings, give the reports that their files do.

Each record is written as the kernel would write it for the event that the daemon opened, on the
recording's CPU modulo ours. The rings are small, so they wrap around many times.
"""

import struct
import zlib
from collections import Counter

import pytest

from support.harness import CPUS, pmuctl_json
from support.history_store import keep_history
from support.mock_sampling_pmu import (
    ADDR,
    BRANCHES,
    CALLCHAIN,
    CPU,
    DATA_SRC,
    EXEC,
    ID,
    IDENTIFIER,
    IP,
    MADE_UP_PID,
    PERIOD,
    RAW,
    STREAM_ID,
    TID,
    TIME,
    WEIGHT,
    WEIGHT_STRUCT,
    MockSamplingPmu,
)
from support.perfdata import COMM, EXIT, FORK, KERNEL, LOST, LOST_SAMPLES, MMAP, MMAP2, SAMPLE
from support.recordings import dump, hardware_recording
from support.sampling import cgroup_id, live_report, write_profile

pytestmark = pytest.mark.usefixtures("drop_samples")

FIXED = dict(
    identifier=IDENTIFIER,
    ip=IP,
    task=TID,
    time=TIME,
    addr=ADDR,
    id=ID,
    stream=STREAM_ID,
    cpu=CPU,
    period=PERIOD,
)
TRAILER = (TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER)


class Body:
    def __init__(self, data):
        self.data = data

    def take(self, size):
        taken, self.data = self.data[:size], self.data[size:]
        return taken

    def number(self, size=8):
        return int.from_bytes(self.take(size), "little")


def parse_sample(body, fields, period):
    sample = {"period": period}
    sample.update({name: body.number() for name, bit in FIXED.items() if fields & bit})
    if fields & CALLCHAIN:
        sample["callchain"] = body.take(8 * body.number())
    if fields & RAW:
        body.take(body.number(4))
    if fields & BRANCHES:
        sample["branches"] = body.take(24 * body.number())
    if fields & (WEIGHT | WEIGHT_STRUCT):
        sample["weight"] = body.number()
    if fields & DATA_SRC:
        sample["data_src"] = body.number()
    return sample


def records_of(path):
    """In time order: (time, type, misc, a sample's fields or another record's body)."""
    data = path.read_bytes()
    attrs, _, start, size = struct.unpack_from("<4Q", data, 24)
    period, fields, _, flags = struct.unpack_from("<4Q", data, attrs + 16)
    trailer = 8 * sum(bool(fields & bit) for bit in TRAILER)
    records, at = [], start
    while at < start + size:
        kind, misc, length = struct.unpack_from("<IHH", data, at)
        body, at = data[at + 8 : at + length], at + length
        if kind == SAMPLE:
            sample = parse_sample(Body(body), fields, 1 if flags >> 10 & 1 else period)
            records.append((sample["time"], kind, misc, sample))
        elif kind in (MMAP, MMAP2, COMM, FORK, EXIT, LOST, LOST_SAMPLES):
            (time,) = struct.unpack_from("<Q", body, len(body) - trailer + 8)
            records.append((time, kind, misc, body[:-trailer]))
    return sorted(records, key=lambda record: record[0])


class Replayer:
    def __init__(self, processor, cgroup, **event):
        self.cgroup = cgroup
        self.rings = [processor.ring(cpu, **event) for cpu in CPUS]
        self.sidebands = [processor.sideband(cpu) for cpu in CPUS]
        self.known = set()

    def shifted_pid(self, sideband, pid):
        """Moves a PID above the real ones. A COMM record keeps pmud from looking in /proc."""
        if pid not in self.known:
            self.known.add(pid)
            sideband.comm(pid + MADE_UP_PID, b"")
        return pid + MADE_UP_PID

    def replay(self, index, kind, misc, body):
        sideband = self.sidebands[index % len(CPUS)]
        if kind == SAMPLE:
            pid, tid = body["task"] & 0xFFFFFFFF, body["task"] >> 32
            ring = self.rings[body.get("cpu", index) % len(CPUS)]
            ring.sample(self.cgroup, pid + MADE_UP_PID, misc=misc, tid=tid + MADE_UP_PID, **body)
        elif kind in (LOST, LOST_SAMPLES):
            self.rings[0].write_with_sample_id(kind, body)
        elif kind in (MMAP, MMAP2) and misc & 7 != KERNEL:
            pid, _, start, length, offset = struct.unpack_from("<II3Q", body)
            path = body[32 if kind == MMAP else 64 :].split(b"\0")[0]
            inode = zlib.crc32(path) if path[:1] == b"/" and path != b"//anon" else 0
            place = (start, length, offset, path)
            sideband.map(
                self.shifted_pid(sideband, pid), *place, inode=inode, misc=misc & ~(1 << 14)
            )
        elif kind == COMM:
            pid, tid = struct.unpack_from("<II", body)
            name = body[8:].split(b"\0")[0]
            sideband.comm(self.shifted_pid(sideband, pid), name, tid + MADE_UP_PID, misc & EXEC)
        elif kind in (FORK, EXIT) and not misc & EXEC:
            ids = struct.unpack_from("<4I", body)
            self.known.add(ids[0])
            sideband.task(kind, *(number + MADE_UP_PID for number in ids))


def by_file(rows, *keys):
    """The kernel is named alike, but its modules are known only from the file."""
    sums = Counter()
    for row in rows:
        file = row.get("file") or ""
        file = "kernel" if file.endswith((".ko", ".kallsyms]")) else file
        for key in keys:
            sums["JIT" if file.startswith("/tmp/perf-") else file, key] += row[key]
    return sums


def user_edges(result):
    ends = ("from", "to")
    return {
        tuple((edge[end]["file"], edge[end]["offset"]) for end in ends): (
            edge["count"],
            edge["events"],
            edge.get("mispredicted"),
        )
        for edge in result["edges"]
        if all("offset" in edge[end] and not edge[end]["file"].endswith(".ko") for end in ends)
    }


def alike(kept, live):
    """Rows of equal weight may come in any order, and a branch's mean cycles are rounded."""

    def plain(value):
        if isinstance(value, list):
            return sorted(map(plain, value), key=repr)
        if isinstance(value, dict):
            rounded = ("effectiveSamples", "meanCycles", "cycleShare")
            return {key: plain(part) for key, part in value.items() if key not in rounded}
        return round(value, 3) if isinstance(value, float) else value

    assert plain(kept) == plain(live)
    if isinstance(live, dict) and "meanCycles" in live:
        assert kept["meanCycles"] == pytest.approx(live["meanCycles"], abs=1 / 32)
    return True


CASES = [
    ("Memory", "mem-coffeelake-load-store", "levels latency tlb locked contended"),
    ("Memory", "mem-skx-weight-struct", "levels latency tlb locked contended"),
    ("Branches", "branch-skylake-cycles", "branches types"),
    ("Branches", "branch-skx-propeller", "branches types"),
    ("Branches", "branch-snb-raw-callchain", "branches types"),
    ("Branches", "branch-amd-spec", "branches types"),
    ("Stacks", "callchain-snb", ""),
    ("Stacks", "lost-samples-group", ""),
    ("Stacks", "hybrid-raptorlake", ""),
    ("Stacks", "throttle-snb", ""),
    ("Stacks", "arm64-three-events", ""),
]


@pytest.mark.parametrize("kind, name, tables", CASES, ids=[case[1] for case in CASES])
def test_a_ring_and_the_history_give_the_report_that_the_file_does(
    daemon, cgroups, kind, name, tables, tmp_path
):
    path = hardware_recording(name)
    keep_history(daemon, RecordInterval="1h")
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), f"[{kind}]")
    event = {"config": 0x1CD} if kind == "Memory" else {"type": 0}
    replayer = Replayer(
        MockSamplingPmu(daemon, "skylake", "sideband"), cgroup_id(cgroups, "a"), **event
    )
    from_file = pmuctl_json("report", kind.lower(), "--input", path)
    # The ring is one event's, so it gets only the samples that the file's report is made from.
    events = {source["event"] for source in from_file["sources"]}
    is_chosen = iter(sample["event"] in events for sample in dump(path))
    for index, (_, *record) in enumerate(records_of(path)):
        if record[0] != SAMPLE or next(is_chosen):
            replayer.replay(index, *record)

    live = live_report(daemon, kind, cgroups.path("a"))
    assert live["samples"] > 0
    for member in ["samples", "events", "lost", *tables.split()]:
        assert live[member] == from_file[member], member
    assert by_file(live["symbols"], "samples", "events") == by_file(
        from_file["symbols"], "samples", "events"
    )
    if kind == "Branches":
        assert user_edges(live) == user_edges(from_file)
    if kind == "Memory":
        assert live["mappings"] == from_file["mappings"]

    daemon.pmuctl("export", "history", cgroups.path("a"), "-o", tmp_path / "history")
    kept = pmuctl_json("report", kind.lower(), "--input", tmp_path / "history")
    for member in ["samples", "events", "lost", "unwinding", "mappings", *tables.split()]:
        assert alike(kept.get(member), live.get(member)), member
    assert by_file(kept["symbols"], "samples") == by_file(live["symbols"], "samples")
    for table in ("totals", "edges", "blocks", "cacheLines", "instructions"):
        if not any(omitted["table"] == table for omitted in live["omitted"]):
            assert alike(kept.get(table), live.get(table)), table
