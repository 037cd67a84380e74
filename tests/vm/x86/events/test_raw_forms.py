"""Each way to write a raw event, with the registers that the vendors' layouts give for it."""

import pytest

from machine import x86

MACHINES = x86("core2", "skx", "icx", "spr", "zen3", "zen4")

# AMD's PMU counts nothing with this bit until KVM turns SVM on, so until then Linux leaves it out.
HOST_ONLY = 1 << 41

# Linux sets the enable and interrupt bits of every counter, and ignores the rings in rNNNN.
COMMON = {
    "r01d1": {"PERFEVTSEL": 0x5301D1},
    "r4300c5": {"PERFEVTSEL": 0x5300C5},
    "perfevtsel/0x5100c5/": {"PERFEVTSEL": 0x5100C5},
    "perfevtsel/0x5200c5/": {"PERFEVTSEL": 0x5200C5},
    "perfevtsel/0x4100c5/": {"PERFEVTSEL": 0x5100C5},
    "perfevtsel/0x1d100a0/": {"PERFEVTSEL": 0x1D100A0},
    "perfevtsel/0x5700c5/": {"PERFEVTSEL": 0x5700C5},
    "cpu/event=0xa3,umask=4,cmask=4/k": {"PERFEVTSEL": 0x45204A3},
}
# A fixed counter has four bits of FIXED_CTRL: both rings, and the interrupt.
INTEL = {
    **COMMON,
    "perfevtsel/0x5b00c5/": {"PERFEVTSEL": 0x5300C5},
    "perfevtsel/0x5300c0/": {"FIXED_CTRL": 0xB},
    "perfevtsel/0x53003c/": {"FIXED_CTRL": 0xB0},
    "perfevtsel/0x530300/": {"FIXED_CTRL": 0xB00},
    "UNHALTED_REFERENCE_CYCLES": {"FIXED_CTRL": 0xB00},
    "r00c5:H": {"PERFEVTSEL": 0x5300C5},
}
OFFCORE = {"OFFCORE_RSP": 0x10001}
# An event that is only counted has no use for PEBS, so it keeps its interrupt bit.
PEBS = {
    "cpu/event=0xc4,umask=0/pp": {"PERFEVTSEL": 0x5300C4},
    "cpu/event=0xcd,umask=1,ldlat=50/p": {"PERFEVTSEL": 0x5301CD, "LD_LAT": 50},
    "cpu/event=0xcd,umask=1,ldlat=50/": {"PERFEVTSEL": 0x5301CD, "LD_LAT": 50},
}
AMD = {
    **COMMON,
    "perfevtsel/0x5300c0/": {"PERFEVTSEL": 0x5300C0},
    "perfevtsel/0x1005300c5/": {"PERFEVTSEL": 0x1005300C5},
    "cpu/event=0x1a0,umask=1/": {"PERFEVTSEL": 0x1005301A0},
    "r00c5:G": {"PERFEVTSEL": 0x1_00_005300C5},
    "r00c5:H": {"PERFEVTSEL": 0x5300C5},
}
FORMS = {
    "core2": INTEL,
    "skx": {
        **INTEL,
        **PEBS,
        "perfevtsel/0x53013c/": {"PERFEVTSEL": 0x53013C},
        "perfevtsel/0x7300c5/": {"PERFEVTSEL": 0x7300C5},
        "perfevtsel/0x1005300c5/": {"PERFEVTSEL": 0x5300C5},
        "cpu/event=0xc0,umask=0/ppp": {"FIXED_CTRL": 0xB},
        "cpu/event=0xb7,umask=1,offcore_rsp=0x10001/": {"PERFEVTSEL": 0x5301B7, **OFFCORE},
    },
    "icx": {
        **INTEL,
        **PEBS,
        "cpu/event=0xb7,umask=1,offcore_rsp=0x10001/": {"PERFEVTSEL": 0x5301B7, **OFFCORE},
    },
    "spr": {
        **INTEL,
        **PEBS,
        "cpu/event=0x2a,umask=1,offcore_rsp=0x10001/": {"PERFEVTSEL": 0x53012A, **OFFCORE},
    },
    "zen3": AMD,
    "zen4": AMD,
}


def inputs(machine):
    return {"events": "".join(f"{event}\n" for event in FORMS[machine.model])}


@pytest.fixture
def written(records, machine):
    """By event, the registers that the driver wrote while it was counted alone."""
    events = enumerate(FORMS[machine.model])
    return {event: records[f"written-{number}"].registers() for number, event in events}


def test_the_driver_writes_what_the_form_means(written, machine):
    for event, registers in FORMS[machine.model].items():
        for name, value in registers.items():
            assert written[event][name] == {value}, event


def test_encode_claims_the_register_that_is_written(records, written):
    claims = records["claims"].json()["events"]
    for (event, registers), claim in zip(written.items(), claims, strict=True):
        if selects := registers["PERFEVTSEL"]:
            assert {int(claim["perfevtsel"], 16) & ~HOST_ONLY} == selects, event
        else:
            (control,) = registers["FIXED_CTRL"]
            assert (control.bit_length() - 1) // 4 in claim["fixedCounters"], event
