"""pmuctl topdown finds a bottleneck that programs/bottleneck.c plants, and its function."""

import functools
import sys
from pathlib import Path

import pytest

from machine import x86
from x86.rates import CYCLES, SLOTS
from x86.tables import TABLES, needs_tables

sys.path.append(str(Path(__file__).resolve().parents[3] / "system"))
from support.intel_metrics import FIELDS, MODELS, IntelMetrics  # noqa: E402

MACHINES = x86("skx", kernels=["6.1"]) + x86("spr", "zen4", kernels=["6.12"])
SECONDS = 20
pytestmark = needs_tables

SOURCE = Path(__file__).parents[1] / "programs/bottleneck.c"
RATE_UNIT = 65536
# The guest's clock. An instruction takes two ticks of its TSC.
TSC_HZ = 10**9
ANY_THREAD = 1 << 21

# The bytes of PERF_METRICS, in the order of FIELDS.
METRICS = bytes([51, 13, 25, 166, 5, 6, 10, 150])
# For each instruction, in innocent() and in culprit(). Other events keep the model's rates.
PLANTED = {
    "spr": {
        "EXE_ACTIVITY.BOUND_ON_LOADS": (0.1, 2),
        "MEMORY_ACTIVITY.STALLS_L1D_MISS": (0.05, 1.9),
        "MEMORY_ACTIVITY.STALLS_L2_MISS": (0, 1.8),
        "MEMORY_ACTIVITY.STALLS_L3_MISS": (0, 0.05),
        "MEM_LOAD_RETIRED.L3_HIT": (0, 0.06),
        "MEM_LOAD_RETIRED.FB_HIT": (0, 0.002),
        "MEM_LOAD_L3_HIT_RETIRED.XSNP_FWD": (0, 0.001),
        "MEM_LOAD_L3_HIT_RETIRED.XSNP_NO_FWD": (0, 0.001),
        "MEM_LOAD_L3_HIT_RETIRED.XSNP_MISS": (0, 0.001),
    },
    "skx": {
        "UOPS_ISSUED.ANY": (1.1, 1.1),
        "UOPS_RETIRED.RETIRE_SLOTS": (1, 1),
        "CYCLE_ACTIVITY.STALLS_TOTAL": (0.2, 1.8),
        "CYCLE_ACTIVITY.STALLS_MEM_ANY": (0.05, 0.05),
        "EXE_ACTIVITY.BOUND_ON_STORES": (0.02, 0.02),
        "ARITH.DIVIDER_ACTIVE": (0, 1.9),
    },
    # By code: backend stalls, the two of ex_no_retire, and cache-misses.
    "zen4": {0x1EA0: (2, 12), 0x02D6: (1, 1), 0xA2D6: (0, 1.8), 0x0964: (0, 0.05)},
}
BOTTLENECKS = {
    "spr": ("L3_Hit_Latency", 4, "MEM_LOAD_RETIRED.L3_HIT:pp"),
    "skx": ("Divider", 3, "ARITH.DIVIDER_ACTIVE:pp"),
    "zen4": ("memory_bound", 2, "cache-misses"),
}


@functools.cache
def intel(model):
    return IntelMetrics(TABLES, model)


def planted(model):
    """By config, in the model's unit."""
    return {
        intel(model).config(event)
        if model in MODELS
        else event: [round(r * RATE_UNIT) for r in two]
        for event, two in PLANTED[model].items()
    }


def inputs(machine):
    rates = [f"{config:x}:{a}:{b}" for config, (a, b) in planted(machine.model).items()]
    files = {"rates": " ".join([hex(int.from_bytes(METRICS, "little")), *rates])}
    # So that the other profile is tried on both back ends.
    files["backend"] = "kernel" if machine.model == "skx" else "auto"
    for name in ["mapfile.csv", *MODELS[machine.model]] if machine.model in MODELS else []:
        files[f"perfmon/{name}"] = TABLES / name
    return files


def percent(model, name):
    """Intel's formula, at the mean of the two functions' rates."""
    fixed = {0xC0: 1, 0x3C: CYCLES, 0x300: 3, 0x400: SLOTS}
    fixed |= {0x8000 + 0x100 * i: SLOTS * METRICS[i] / 255 for i in range(len(FIELDS.split()))}
    means = {config: sum(two) / 2 / RATE_UNIT for config, two in planted(model).items()}

    def count(config):
        return (fixed | means).get(config & ~ANY_THREAD, (config & 0xFFFF) / RATE_UNIT)

    return intel(model).value(name, count, model == "skx", TSC_HZ)


@pytest.fixture
def found(records):
    return records["found"].json()


@pytest.fixture
def nodes(found):
    return {node["name"]: node for node in found["nodes"]}


def test_it_finds_the_bottleneck_with_its_function_and_line(found, nodes, machine):
    name, level, event = BOTTLENECKS[machine.model]
    location = found["location"]
    assert (found["bottleneck"], nodes[name]["level"], location["event"]) == (name, level, event)
    lines = SOURCE.read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(lines) if "The samples fall here" in text)
    function, place = location["symbols"][0], location["lines"][0]
    assert function["symbol"] == "culprit" and function["share"] > 0.95
    assert (Path(place["source"]).name, place["line"]) == (SOURCE.name, line)


@pytest.mark.only("skx", "spr")
def test_each_node_is_what_intels_formula_gives(nodes, machine, record_property):
    value = functools.partial(percent, machine.model)
    flagged = {name: node["flagged"] for name, node in nodes.items()}
    assert flagged == intel(machine.model).descend(value)
    errors = {name: 100 * node["value"] - value(name) for name, node in nodes.items()}
    record_property("error", max(errors.values(), key=abs))
    assert errors == pytest.approx(dict.fromkeys(nodes, 0), abs=1)


@pytest.mark.only("zen4")
def test_amd_goes_as_deep_as_the_presets(nodes):
    assert nodes["memory_bound"]["value"] == pytest.approx(7 / (6 * CYCLES) * 0.9, abs=0.01)


def test_it_says_where_smt_makes_a_node_unsound(records, nodes, machine):
    has_smt = machine.model == "skx"
    assert {node["unsound"] is not None for node in nodes.values()} == {has_smt}
    assert ("SMT is on" in records["text"].text()) == has_smt


def test_an_idle_cgroup_is_called_idle(records):
    assert records["idle"].status == 1 and "is idle" in records["idle"].err


def test_other_profiles_totals_stay_whole(records, expect):
    expect(records["beside"].counters()["instructions:u"], 100, percent=1)
    counters = records["slow"].counters()
    for counter in *counters.values(), *records["beside"].counters().values():
        assert counter["state"] in ("counted", "estimated") and not counter.get("missedNs"), counter
    expect(counters["instructions:u"], int(records["instructions"].text()) / 10**6, percent=1)
    assert "live" not in [profile["state"] for profile in records["status"].json()["profiles"]]
