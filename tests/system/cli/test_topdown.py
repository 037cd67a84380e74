"""pmuctl topdown, on a mock PMU whose counts plant a bottleneck. tests/vm has it sample too."""

import json
import signal
import subprocess

import pytest

from support.harness import (
    PMUCTL,
    backends,
    live_names,
    metrics_of,
    two_cpus,
    wait_for,
    write_tree,
    x86_only,
)
from support.intel_metrics import FIXED, IntelMetrics
from support.perfmon import perfmon_directory
from support.sampling import configure, run_sampled, write_profile

pytestmark = backends("kernel")

# In 1,000 cycles. Any other event occurs once.
SAPPHIRE_RAPIDS = {
    "CPU_CLK_UNHALTED.THREAD": 1000,
    "TOPDOWN.SLOTS": 6000,
    "PERF_METRICS.RETIRING": 1200,
    "PERF_METRICS.BAD_SPECULATION": 300,
    "PERF_METRICS.FRONTEND_BOUND": 1200,
    "PERF_METRICS.BACKEND_BOUND": 3300,
    "PERF_METRICS.MEMORY_BOUND": 3000,
    "EXE_ACTIVITY.BOUND_ON_LOADS": 500,
    "LOCK_CYCLES.CACHE_LOCK_DURATION": 400,
}
SKYLAKE = {
    "CPU_CLK_UNHALTED.THREAD": 1000,
    "CPU_CLK_UNHALTED.THREAD_ANY": 2000,
    "UOPS_ISSUED.ANY": 800,
    "UOPS_RETIRED.RETIRE_SLOTS": 800,
    "INST_RETIRED.ANY": 800,
    "CYCLE_ACTIVITY.STALLS_TOTAL": 600,
    "ARITH.DIVIDER_ACTIVE": 700,
}


def plant(pmu, intel, counts):
    """Returns the count of each config."""
    names = {event["Name"] for node in intel.nodes.values() for event in node["Events"]}
    configs = {intel.config(name): 1 for name in names}
    configs |= {intel.config(name): count for name, count in counts.items()}
    pmu.set_steady(configs)
    return configs


def start(pmu, machine, *options):
    pmu.set_machine(machine)
    pmu.count("Events=page-faults", options=options)


def topdown(pmu, *options, status=0):
    return pmu.daemon.pmuctl("topdown", pmu.cgroup, "--for", "200ms", *options, status=status)


def nodes_of(result):
    return {node["name"]: node for node in result["nodes"]}


@x86_only
@pytest.mark.parametrize(
    "model, machine, counts, bottleneck",
    [
        ("spr", "sapphire-rapids", SAPPHIRE_RAPIDS, "Lock_Latency"),
        ("skx", "skylake", SKYLAKE, "Divider"),
    ],
    ids=["spr", "skx"],
)
def test_it_descends_to_the_planted_bottleneck(pmu, daemon, model, machine, counts, bottleneck):
    intel = IntelMetrics(perfmon_directory(), model)
    start(pmu, machine, "--tables", perfmon_directory())
    configs = plant(pmu, intel, counts)
    result = json.loads(topdown(pmu, "--json").stdout)

    def value(name):
        return intel.value(name, configs.get, model == "skx", 0)

    tree = daemon.call("io.pmud.events.GetTopdown")["nodes"]
    assert {n["name"]: n["level"] for n in tree} == {n: m["Level"] for n, m in intel.nodes.items()}
    assert all(node["threshold"] and not node["reason"] for node in tree)

    nodes = nodes_of(result)
    assert {name: node["flagged"] for name, node in nodes.items()} == intel.descend(value)
    assert {name: 100 * node["value"] for name, node in nodes.items()} == pytest.approx(
        {name: value(name) for name in nodes}
    )
    assert (result["bottleneck"], result["source"]) == (bottleneck, "tables")
    # The mock refuses to sample.
    event = intel.nodes[bottleneck]["LocateWith"].strip()
    assert result["location"] is None and f"no samples of {event}:pp" in str(result["notes"])
    # Only the Skylake has SMT on.
    assert {node["unsound"] is not None for node in nodes.values()} == {model == "skx"}

    needed = {intel.config(e["Name"]) for name in nodes for e in intel.nodes[name]["Events"]}
    needed |= {intel.config(e["Name"]) for e in intel.nodes["Heavy_Operations"]["Events"]}
    assert {attr["config"] for attr in pmu.opened()} <= needed
    wait_for(lambda: not live_names(daemon))

    text = topdown(pmu, "--level", "2").stdout
    assert "the bottleneck" in text and bottleneck not in text
    assert ("SMT is on" in text) == (model == "skx")


def test_without_tables_it_goes_as_deep_as_the_presets(pmu, daemon):
    start(pmu, "sapphire-rapids")
    counts = {FIXED[name]: n for name, n in SAPPHIRE_RAPIDS.items() if "PERF_METRICS" in name}
    pmu.set_steady(dict.fromkeys([0x8400, 0x8600, 0x10AD], 0) | counts | {0x400: 6000})
    result = json.loads(topdown(pmu, "--json").stdout)
    assert (result["bottleneck"], nodes_of(result)["memory_bound"]["value"]) == (
        "memory_bound",
        0.5,
    )
    assert "github.com/intel/perfmon" in str(result["notes"])

    # An interrupt shows what there is, and leaves nothing behind.
    command = [PMUCTL, "--socket", daemon.socket, "topdown", pmu.cgroup, "--for", "1h"]
    wait_for(lambda: not live_names(daemon))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_for(lambda: live_names(daemon))
        process.send_signal(signal.SIGINT)
        text = process.communicate()[0]
    assert "backend_bound" in text and "memory_bound" not in text and "interrupted" in text
    wait_for(lambda: not live_names(daemon))


@two_cpus
def test_on_a_hybrid_it_agrees_with_the_preset(pmu, daemon):
    pmu.set_machine("alder-lake")
    pmu.count("Preset=topdown-l2")
    pmu.set_steady({attr["config"]: 1000 + attr["config"] % 997 for attr in pmu.opened()})
    preset = metrics_of(daemon.reading(pmu.cgroup))
    nodes = nodes_of(json.loads(topdown(pmu, "--json").stdout))
    assert len(nodes) > 4 and None not in preset.values()
    assert {name: node["value"] for name, node in nodes.items()} == pytest.approx(
        {name: preset[name] for name in nodes}
    )


def test_the_small_cores_thresholds_are_shares(pmu, tmp_path):
    """As in the files of Sierra Forest, which also name metrics without aliases."""

    def node(name, event, threshold, **more):
        return more | {
            "MetricName": name,
            "LegacyName": f"metric_TMA_{'..' * len(more)}{name}(%)",
            "Category": "TMA",
            "UnitOfMeasure": "percent",
            "Events": [{"Name": event, "Alias": "a"}, {"Name": "r3", "Alias": "b"}],
            "Formula": "100 * ( a / b )",
            "Threshold": {"Formula": threshold},
        }

    nodes = [
        node("Front", "r1", "metric_TMA_Front(%) >0.20"),
        node("Back", "r2", "metric_TMA_Back(%) >0.10"),
        node(
            "Full",
            "r4",
            "metric_TMA_..Full(%) >0.05 && metric_TMA_Back(%) >0.10",
            ParentCategory="Back",
        ),
    ]
    files = {
        "mapfile.csv": "GenuineIntel-6-8F,V1,/m.json,metrics",
        "m.json": json.dumps({"Metrics": nodes}),
    }
    start(pmu, "sapphire-rapids", "--tables", write_tree(tmp_path / "tables", files))
    pmu.set_steady({1: 19, 2: 11, 3: 100, 4: 6})
    nodes = nodes_of(json.loads(topdown(pmu, "--json").stdout))
    assert {name: node["flagged"] for name, node in nodes.items()} == {
        **{"Front": False, "Back": True, "Full": True}
    }


def test_it_says_why_a_cgroup_cannot_be_measured(pmu, daemon, cgroups):
    start(pmu, "zen4")
    cgroups.make("b")
    assert f"{pmu.cgroup} is idle" in topdown(pmu, status=1).stderr
    for pattern, cause in ("none", "no cgroup matches"), ("*", "matches 2 cgroups"):
        assert cause in daemon.pmuctl("topdown", cgroups.path(pattern), status=1).stderr
    daemon.connect().call("io.pmud.hardware.Hold", more=True)
    assert "held by another tool" in topdown(pmu, status=1).stderr


def test_it_says_that_a_processor_lacks_the_events(pmu):
    start(pmu, "core2")
    assert "no events for the top-down method" in topdown(pmu, status=1).stderr


def test_it_says_that_a_host_has_no_pmu(daemon, tmp_path):
    daemon.start("--sysfs", write_tree(tmp_path, {"bus/event_source/devices/software/type": 1}))
    assert "no hardware PMU" in daemon.pmuctl("topdown", "/", status=1).stderr


def test_a_stacks_report_has_lines_on_request(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nFrequency=999")
    daemon.start()
    run_sampled(cgroups, "a", "spin", 50)
    method, cgroup = "io.pmud.reports.Stacks", cgroups.path("a")
    rows = daemon.call(method, cgroup=cgroup, instructions=True)["instructions"]
    assert any(row["code"].get("source", "").endswith("/sampled.c") for row in rows)
    assert "instructions" not in daemon.call(method, cgroup=cgroup)
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()
