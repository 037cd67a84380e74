"""Memory samples as each processor's driver writes them.

The words are composed as in Linux's arch/x86/events/intel/ds.c and amd/ibs.c.
"""

import struct

from support.perfdata import SAMPLE, Event, Recording
from support.recordings import hardware_recording, perf_samples

FIELDS = "identifier ip tid time addr period weight data_src"

# The fields of data_src, from linux/perf_event.h.
NO_OP, LOAD, STORE = 1, 2, 4
HIT, L1, L3, LOCAL_RAM, REMOTE_RAM, REMOTE_CACHE = (b << 5 for b in (2, 8, 64, 128, 256, 1024))
SNOOP_NA, SNOOP_NONE, SNOOP_HIT, HITM = (bit << 19 for bit in (1, 2, 4, 16))
LOCK_NA, LOCKED = 1 << 24, 2 << 24
TLB_NA, TLB_L1_HIT, TLB_HIT, TLB_MISS = (b << 26 for b in (1, 2 | 8, 2 | 8 | 16, 4 | 16))
IS_L1, IS_L3, IS_ANY_CACHE, IS_RAM, IS_UNKNOWN = (n << 33 for n in (1, 3, 11, 13, 15))
REMOTE, BLOCK_NA, SAME_NODE = 1 << 37, 1 << 40, 1 << 43

INTEL_L1 = HIT | L1 | IS_L1 | SNOOP_NONE | TLB_HIT
INTEL_HITM = HIT | L3 | IS_L3 | HITM | TLB_HIT
IBS_L1 = HIT | L1 | IS_L1 | SNOOP_NA | LOCK_NA | TLB_L1_HIT
IBS_DRAM = HIT | LOCAL_RAM | IS_RAM | SNOOP_NA | LOCK_NA | TLB_L1_HIT
IBS_LOCKED_HITM = HIT | L3 | IS_L3 | HITM | LOCKED | TLB_L1_HIT
IBS_OTHER = NO_OP | 1 << 5 | SNOOP_NA | LOCK_NA | TLB_NA | IS_UNKNOWN

COFFEE_LAKE = "mem-coffeelake-load-store"


def rewritten(path, change):
    """Copies the Coffee Lake recording. change() gives each sample's weight and data_src."""
    data = bytearray(hardware_recording(COFFEE_LAKE).read_bytes())
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        at += length
        if kind == SAMPLE:
            struct.pack_into(
                "<QQ", data, at - 16, *change(*struct.unpack_from("<3Q", data, at - 24))
            )
    path.write_bytes(data)
    return path


def periods(operation):
    samples = perf_samples(hardware_recording(COFFEE_LAKE))
    return [sample["period"] for sample in samples if int(sample["dataSrc"], 16) & operation]


def with_contention(path, change_store):
    """Copies the Coffee Lake recording, with HITM in the loads that make up 57% of the periods."""
    room = sum(periods(LOAD)) * 57 // 100

    def change(period, weight, word):
        nonlocal room
        if word & STORE:
            return change_store(weight, word)
        if period > room:
            return weight, word
        room -= period
        return weight, LOAD | INTEL_HITM | word & LOCKED

    return rewritten(path, change)


def sapphire_rapids_store(weight, word):
    """As store_latency_data() writes it: with a snoop, a TLB result, a lock bit and a weight."""
    return 12, STORE | INTEL_L1 | BLOCK_NA


class RecordingWithCpu(Recording):
    """A recording with the header features that describe the processor and give its CPUID."""

    def __init__(self, *events, cpu=None, cpuid=None):
        super().__init__(*events)
        self.texts |= {8: cpu, 9: cpuid}
        self.mmap(1, 0x1000, 0x1000, "/nowhere/program")


def ibs_recording(name="ibs_op//", precise=0, **processor):
    recording = RecordingWithCpu(Event(name, FIELDS, type=11, precise=precise), **processor)
    for _ in range(8):
        recording.sample(ip=0x1010, addr=0x5000, data_src=LOAD | IBS_L1)
        recording.sample(ip=0x1030, data_src=IBS_OTHER)
    for _ in range(2):
        recording.sample(ip=0x1020, addr=0x6000, data_src=LOAD | IBS_DRAM, weight=300)
        recording.sample(ip=0x1040, addr=0x5000, data_src=STORE | IBS_L1)
    return recording


ZEN_3 = "AuthenticAMD,25,1,1"
