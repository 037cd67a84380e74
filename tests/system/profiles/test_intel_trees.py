"""Intel's top-down trees as Metric=, and the preset topdown-l2, against Intel's own formulas."""

import json
import random
import re

import pytest

from support.harness import backends, metrics_of, pmuctl, pmuctl_json, write_tree, x86_only
from support.intel_metrics import IntelMetrics
from support.perfmon import perfmon_directory

SPR = "GenuineIntel-6-8F"
SLOTS = 0x400
# The mock counts by config alone, so it cannot tell these from their namesakes.
GENERIC = {0: 0x3C, 1: 0xC0, 5: 0xC5}


def check(directory, lines, *options, status=0):
    (directory / "p.conf").write_text("\n".join(["[Match]", "CGroup=/", "[Count]", *lines]))
    done = pmuctl("check", "--json", *options, directory / "p.conf", status=status)
    return json.loads(done.stdout)["profiles"][0]


def messages(profile):
    return "\n".join(problem["message"] for problem in profile["problems"])


def count(config):
    """A different count for each event, below that of the cycles and the slots."""
    config = GENERIC.get(config, config)
    whole = {0x3C: 2 * 10**6, 0x20003C: 3 * 10**6, SLOTS: 12 * 10**6}
    return whole.get(config) or random.Random(config).randrange(10**5, 10**6)


def read_metrics(pmu, daemon):
    pmu.set_steady({attr["config"]: count(attr["config"]) for attr in pmu.opened()})
    return {reading["profile"]: reading for reading in daemon.read()}


@x86_only
@backends("kernel")
@pytest.mark.parametrize("model, machine", [("skx", "skylake"), ("spr", "sapphire-rapids")])
def test_every_node_comes_to_what_intels_formula_says(pmu, daemon, model, machine):
    intel = IntelMetrics(perfmon_directory(), model)
    sums = [name for name in intel.metrics if name.startswith("Bottleneck_")]
    ratios = [
        name for name in intel.metrics if re.match("Info_(Inst_Mix_Ip|Botlnk|Thread_[IU])", name)
    ]
    spellings = {name: name for name in intel.nodes}
    spellings |= {f"tma_{name.lower()}": name for name in sums + ratios}
    pmu.set_machine(machine)
    pmu.count(
        "Metric=" + " ".join(spellings),
        "Metric=tsc_hz = #system_tsc_freq",
        "Metric=twice = 2 * tma_memory_bound - Memory_Bound",
        options=["--tables", perfmon_directory()],
    )
    reading = read_metrics(pmu, daemon)["p"]
    tsc_hz = metrics_of(reading)["tsc_hz"]
    found = {m["name"]: m["value"] * m.get("scale", 1) for m in reading["metrics"]}
    assert len(intel.nodes) > 100 and len(sums) > 10
    assert {name: found[name] for name in spellings} == pytest.approx(
        {ours: intel.value(name, count, model == "skx", tsc_hz) for ours, name in spellings.items()}
    )
    assert {m["unit"] for m in reading["metrics"] if m["name"] in intel.nodes} == {"%"}
    assert 100 * found["twice"] == pytest.approx(found["Memory_Bound"])


@backends("kernel")
@pytest.mark.parametrize("model, machine", [("skx", "skylake"), ("spr", "sapphire-rapids")])
def test_level_2_without_tables_agrees_with_intels_tree(pmu, daemon, tmp_path, model, machine):
    intel = IntelMetrics(perfmon_directory(), model)
    pmu.set_machine(machine)
    write_tree(tmp_path, {"devices/system/cpu/smt/active": 0})
    pmu.count("Preset=topdown-l2")
    expected = {
        name.lower(): intel.value(name, count, False, 0) / 100
        for name, node in intel.nodes.items()
        if node["Level"] <= 2
    }
    # Intel lets these fall below 0, and the preset does not.
    for name in "fetch_bandwidth", "machine_clears", "light_operations":
        expected[name] = max(expected[name], 0)
    assert metrics_of(read_metrics(pmu, daemon)["p"]) == pytest.approx(expected)


@backends("kernel")
def test_level_2_on_zen_4_is_amds(pmu, daemon):
    pmu.set_machine("zen4")
    pmu.count("Preset=topdown-l2")
    found = metrics_of(read_metrics(pmu, daemon)["p"])
    slots = 6 * count(0x76)
    wasted, mispredicted = count(0x7AA) - count(0xC1), count(0xC3)
    expected = {
        "fetch_latency": 6 * count(0x1_0600_01A0),
        "branch_mispredicts": wasted * mispredicted / (mispredicted + count(0x96)),
        "memory_bound": count(0x1_0000_1EA0) * count(0xA2D6) / count(0x2D6),
        "heavy_operations": count(0x1_0000_00C2),
    }
    assert {name: found[name] * slots for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "cpu",
    [f"GenuineIntel-6-{model}" for model in ("5E", "6A", "97", "AA", "AD", "BD")]
    + ["AuthenticAMD-26-2", "AuthenticAMD-26-50"],
)
def test_level_2_needs_no_tables_on_later_processors(tmp_path, cpu):
    profile = check(tmp_path, ["Preset=topdown-l2"], "--cpu", cpu)
    assert len(profile["metrics"]) == 12 and "has no events" not in messages(profile)


def test_list_shows_each_metric_once_and_finds_a_node_by_perfs_name():
    options = ["--cpu", SPR, "--tables", perfmon_directory()]
    names = [entry["name"] for entry in pmuctl_json("list", *options, "tma_l3_*")["events"]]
    assert names == ["L3_Bound", "L3_Hit_Latency", "L3_Miss_Bound"]
    (entry,) = pmuctl_json("list", *options, "memory_bandwidth_t*")["events"]
    assert entry["description"].startswith("[Uncore] ") and entry["countable"]


def test_a_missing_node_comes_with_what_to_do(tmp_path):
    def said(line, *options):
        return messages(check(tmp_path, ["Events=cs", line], "--cpu", SPR, *options, status=1))

    tables = ["--tables", perfmon_directory()]
    assert "clone https://github.com/intel/perfmon" in said("Metric=Memory_Bound")
    assert "did you mean 'tma_memory_bound'?" in said("Metric=tma_memory_bond", *tables)
    assert "'page_faults' is not among" in said("Metric=m = 2 * page_faults", *tables)
    assert "sum over a core's threads" in said("Metric=Info_Thread_Slots_Utilization", *tables)
    assert not check(tmp_path, ["Metric=tma_dram_bound"], "--cpu", SPR, *tables)["problems"]


@pytest.fixture
def hybrid(tmp_path):
    """Metrics in the forms of Intel's other files, for the big cores of a hybrid."""
    guarded = "( min( ( a * b ) , a * ( 7 ) ) if ( b > = 0 ) else ( a * ( 7 ) ) )"
    forms = {
        "Measured": (guarded, "L1D.REPLACEMENT", "L1D.REPLACEMENT:retire_latency"),
        "Guarded": (guarded, "INST_RETIRED.ANY", "INST_RETIRED.ANY:retire_latency"),
        "Unguarded": ("a * b", "INST_RETIRED.ANY", "INST_RETIRED.ANY:retire_latency"),
        "Filtered": ("a / 1e9", "OCR.DEMAND_RFO.L3_MISS:ocr_msr_val=0x103b800002"),
        "Info_%_Odd": ("a[0] if 1 else #NA", "IDQ.MITE_UOPS:c8:i1"),
        "Unknown": ("a * NEW_CONSTANT", "INST_RETIRED.ANY"),
    }
    metrics = [
        {"MetricName": name, "Category": "TMA", "Formula": formula}
        | {"Events": [{"Name": event, "Alias": alias} for alias, event in zip("ab", events)]}
        for name, (formula, *events) in forms.items()
    ]
    rows = (perfmon_directory() / "mapfile.csv").read_text()
    files = {
        "mapfile.csv": rows + "GenuineIntel-6-97,V0,/ADL/metrics/latency.json,retire latency,,,\n",
        "ADL/metrics/alderlake_metrics_goldencove_core.json": json.dumps({"Metrics": metrics}),
        "ADL/metrics/latency.json": json.dumps({"Data": {"L1D.REPLACEMENT": {"MEAN": 2.5}}}),
    }
    directory = write_tree(tmp_path / "perfmon", files)
    (directory / "ADL/events").symlink_to(perfmon_directory() / "ADL/events")
    return "--cpu", "GenuineIntel-6-97", "--tables", directory


def test_the_forms_of_other_models_compile_for_the_big_cores(tmp_path, hybrid):
    lines = ["Metric=Measured Guarded Filtered Info_%_Odd", "Metric=Unguarded Unknown"]
    profile = check(tmp_path, lines, *hybrid, status=1)
    assert [(e["pmu"], e["config"], e["config1"]) for e in profile["events"]] == [
        ("cpu_core", "0x151", "0x0"),
        ("cpu_core", "0xc0", "0x0"),
        ("cpu_core", "0x12a", "0x103b800002"),
        ("cpu_core", "0x8800479", "0x0"),
    ]
    unguarded, unknown = (p["message"] for p in profile["problems"] if p["severity"] == "error")
    assert "retirement latency of INST_RETIRED.ANY" in unguarded and "NEW_CONSTANT" in unknown
