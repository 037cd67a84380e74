"""Counts the core events of Intel's tables in batches, and compares what the driver wrote for each
batch with what `pmuctl encode` claims. events/table_events.sh is the guest's part."""

import json
import os
import random
from pathlib import Path

import pytest

TABLES = Path(__file__).resolve().parents[4] / "shared/data/perfmon"
CORE_FILES = {
    "skx": {"cpu": "SKX/events/skylakex_core.json"},
    "spr": {"cpu": "SPR/events/sapphirerapids_core.json"},
    "adl": {
        "cpu_core": "ADL/events/alderlake_goldencove_core.json",
        "cpu_atom": "ADL/events/alderlake_gracemont_core.json",
    },
}
BATCH_SIZE = 40
SEED = 1

# An event with a second register has a twin, which Linux takes when that register is in use.
OFFCORE_TWINS = {0x01BB: 0x01B7, 0x012B: 0x012A, 0x02B7: 0x01B7}
SECOND_REGISTERS = ("OFFCORE_RSP", "FRONTEND", "LD_LAT")
# The rings in a fixed counter's four bits of FIXED_CTRL.
BOTH_RINGS = 0b11

# Linux takes only the low 38 bits of Gracemont's OFFCORE_RSP, and these have a higher one.
REFUSED = {
    "cpu_atom/OCR.FULL_STREAMING_WR.ANY_RESPONSE/",
    "cpu_atom/OCR.PARTIAL_STREAMING_WR.ANY_RESPONSE/",
}

MISSING = "Intel's tables are not in ../shared/data/perfmon"
# CI must have everything, so there the tests run, and fail.
needs_tables = [] if TABLES.is_dir() or os.getenv("CI") == "true" else pytest.mark.skip(MISSING)


def batches(machine, most):
    """The events' names, by a label that starts with the CPU to count them on."""
    result = {}
    for cpu, (pmu, file) in enumerate(CORE_FILES[machine.model].items()):
        names = [event["EventName"] for event in json.loads((TABLES / file).read_text())["Events"]]
        random.Random(SEED).shuffle(names)
        names = [name if pmu == "cpu" else f"{pmu}/{name}/" for name in names[:most]]
        for start in range(0, len(names), BATCH_SIZE):
            result[f"{cpu}-{start}"] = names[start : start + BATCH_SIZE]
    return result


def inputs(machine, most=None):
    if not TABLES.is_dir():
        return {}
    files = {"tables": TABLES}
    for label, names in batches(machine, most).items():
        files[f"batches/{label}"] = "".join(f"{name}\n" for name in names)
    return files


def normalized(select):
    code = select & 0xFFFF
    return select - code + OFFCORE_TWINS.get(code, code)


def is_on_fixed_counter(claim, written):
    return any(
        control >> 4 * number & BOTH_RINGS == BOTH_RINGS
        for control in written["FIXED_CTRL"]
        for number in claim["fixedCounters"]
    )


def claimed_select(claim):
    return normalized(int(claim["perfevtsel"], 16)) if claim["perfevtsel"] else None


def faults_of_batch(claims, counters, written):
    selects = set(map(normalized, written["PERFEVTSEL"]))
    second_values = set().union(*(written[name] for name in SECOND_REGISTERS))
    for claim in claims:
        name, second = claim["name"], int(claim["config1"], 16)
        if name in REFUSED and counters[name]["state"] == "unsupported":
            continue
        if claimed_select(claim) not in selects and not is_on_fixed_counter(claim, written):
            yield f"{name}: {claim['perfevtsel']} was not written"
        if second and second not in second_values:
            yield f"{name}: {second:#x} was not written to a second register"
        if counters[name]["state"] not in ("counted", "estimated"):
            yield f"{name}: {counters[name]}"
    for select in selects - set(map(claimed_select, claims)):
        yield f"{select:#x} was written, and no event claims it"


def faults(records, machine, most=None):
    result = []
    replies = map(json.loads, records["claims"].text().splitlines())
    all_claims = {claim["name"]: claim for reply in replies for claim in reply["events"]}
    for label, names in batches(machine, most).items():
        claims = [all_claims[name] for name in names]
        counters = records[f"read-{label}"].counters()
        result += faults_of_batch(claims, counters, records[f"written-{label}"].registers())
    return result
