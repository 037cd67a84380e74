"""All three sections' samples of 64 busy CPUs and 200 services, written into the rings."""

import random
import struct
import time

import pytest

from support.history_store import keep_history
from support.mock_sampling_pmu import BRANCHES, MADE_UP_PID, MockSamplingPmu, Ring
from support.sampling import cgroup_id, configure, live_report, sampling_status, write_profile

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("drop_samples")]
SERVICES, SECONDS, CODE = 200, 30, 0x400000
# Each tenth of a second: 100 Hz of loads, of stores and of branches, and 19 Hz of stacks.
COUNTS = {"Memory": 1280, "Branches": 640, "Stacks": 122}
TIME_OFFSET = 24
LOAD_FROM_L3 = 0x268100842


def walk(chance, length):
    """Places in the code. Most are followed by the same next one."""
    places = [chance.randrange(40)]
    while len(places) < length:
        places.append((places[-1] * 7919 + 1 + (chance.random() < 0.1)) % 5000)
    return [CODE + 64 * place for place in places]


def values_of(kind, chance):
    period = chance.randrange(20_000_000, 30_000_000)
    if kind == "Memory":
        address, weight = chance.randrange(1 << 30), 30 + int(chance.expovariate(0.01))
        return dict(period=period, addr=address, weight=weight, data_src=LOAD_FROM_L3)
    if kind == "Stacks":
        return dict(period=period, callchain=struct.pack("31Q", 2**64 - 512, *walk(chance, 30)))
    places = walk(chance, 33)
    entries = [(a + 40, b, 2 | chance.randrange(1, 30) << 4) for a, b in zip(places, places[1:])]
    return dict(period=period, branches=b"".join(struct.pack("3Q", *e) for e in entries[::-1]))


def make_records(ring, kind, ids):
    """Five seconds' worth, which are then written over and over."""
    chance, records = random.Random(kind), []
    ring.write = lambda record: records.append(bytearray(record))
    for number in range(50 * COUNTS[kind]):
        service = number % SERVICES
        ip = walk(chance, 3)[-1]
        ring.sample(ids[service], MADE_UP_PID + service, ip, **values_of(kind, chance))
    del ring.write
    return records


@pytest.mark.parametrize("has_store", [False, True])
def test_reports_have_every_sample_within_the_default_memory(daemon, cgroups, has_store):
    if has_store:
        keep_history(daemon, RecordInterval="10s", CPUBudget="100%")
    else:
        configure(daemon)
    names = [f"s{number}" for number in range(SERVICES)]
    cgroups.make(*names)
    sections = "".join(f"[{kind}]\nFrequency=10000\n" for kind in COUNTS)
    write_profile(daemon, cgroups.path("*"), f"{sections}CallGraph=fp")
    pmu = MockSamplingPmu(daemon, "skylake", "sideband")
    sideband = pmu.sideband()
    for pid in range(MADE_UP_PID, MADE_UP_PID + SERVICES):
        sideband.comm(pid, b"server")
        sideband.map(pid, CODE, 1 << 20, 0, b"/server", inode=pid)
    rings = {"Memory": pmu.ring(config=0x1CD)}
    for event in pmu.events(cpu=rings["Memory"].event["cpu"], type=0):
        rings["Branches" if event["fields"] & BRANCHES else "Stacks"] = Ring(daemon, event)
    ids = [cgroup_id(cgroups, name) for name in names]
    records = {kind: make_records(ring, kind, ids) for kind, ring in rings.items()}

    began_ns, most = time.time_ns(), 0
    for tenth in range(10 * SECONDS):
        for kind, count in COUNTS.items():
            batch, now = records[kind][tenth % 50 * count :][:count], time.monotonic_ns()
            for record in batch:
                struct.pack_into("Q", record, TIME_OFFSET, now)
            for first in range(0, count, 32):
                rings[kind].write(b"".join(batch[first : first + 32]))
        most = max(most, sampling_status(daemon)["history"]["bytes"])
        time.sleep(max(0, (began_ns - time.time_ns()) / 1e9 + (tenth + 1) / 10))

    assert most <= 64 << 20 and sampling_status(daemon)["history"]["evicted"] > 0
    for kind, count in COUNTS.items():
        report = live_report(daemon, kind, cgroups.path("s7"))
        assert report["fromNs"] < began_ns and report["lost"] == 0, report["notes"]
        assert report["samples"] == SECONDS // 5 * len(range(7, 50 * count, SERVICES))
        if kind == "Branches":
            assert report["branches"]["count"] == pytest.approx(32 * report["samples"], rel=0.05)
