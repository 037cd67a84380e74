"""Presets and Intel's metrics, from the file to the value."""

import json
import re
import time

import pytest

from support.harness import (
    CPUS,
    backends,
    both_backends,
    counters_of,
    metrics_of,
    pmuctl,
    write_tree,
)
from support.machines import MACHINES
from support.perfmon import perfmon_directory

MS = 10**6
SKX = ("GenuineIntel-6-55-4", "SKX/metrics/perf/skylakex_metrics_perf.json")
SPR = ("GenuineIntel-6-8F", "SPR/metrics/perf/sapphirerapids_metrics_perf.json")


def check(directory, lines, *options, status=0):
    (directory / "p.conf").write_text("\n".join(["[Match]", "CGroup=/", "[Count]", *lines]))
    done = pmuctl("check", "--json", *options, directory / "p.conf", status=status)
    return json.loads(done.stdout)["profiles"][0]


def messages(profile):
    return "\n".join(problem["message"] for problem in profile["problems"])


def published(table, core_only=True):
    metrics = json.loads((perfmon_directory() / table[1]).read_text())
    return [m for m in metrics if ("UNC_" not in m["MetricExpr"]) == core_only]


def feed(pmu, counts, cpu=CPUS[0]):
    for config, value in counts.items():
        pmu.advance(config, value, 200 * MS, 200 * MS, cpu=cpu)


@pytest.mark.parametrize("table", [SKX, SPR], ids=["skx", "spr"])
def test_each_core_metric_can_be_named_or_pasted(tmp_path, table):
    options = ["--cpu", table[0], "--tables", perfmon_directory()]
    metrics = published(table)
    named = check(tmp_path, [f"Metric={m['MetricName']}" for m in metrics], *options)
    pasted = check(
        tmp_path, [f"Metric={m['MetricName']} = {m['MetricExpr']}" for m in metrics], *options
    )
    assert len(metrics) >= 20 and not named["problems"] and not pasted["problems"]
    for metric, ours, other in zip(metrics, named["metrics"], pasted["metrics"]):
        events = set(re.findall(r"[A-Z]\w+\.\w+", metric["MetricExpr"]))
        assert {name.split("#")[0] for name in ours["events"]} == events
        assert ours["events"] == other["events"]
        assert f"{ours['scale']:g}{ours['unit']}" == metric["ScaleUnit"]


def test_an_uncore_metric_is_refused_and_the_rest_runs(tmp_path):
    names = [metric["MetricName"] for metric in published(SKX, core_only=False)]
    options = ["--cpu", SKX[0], "--tables", perfmon_directory()]
    profile = check(tmp_path, ["Metric=cpi " + ",".join(names)], *options, status=1)
    assert profile["usable"] and len(profile["events"]) == 2
    assert messages(profile).count("counts for a whole socket") == len(names)


@backends("kernel")
def test_intels_metrics_come_to_what_their_formulas_say(pmu, daemon):
    metrics = [m for m in published(SPR) if "TSC" not in m["MetricExpr"]]
    pmu.set_machine("sapphire-rapids")
    pmu.count(
        *(f"Metric={m['MetricName']}" for m in metrics), options=["--tables", perfmon_directory()]
    )
    configs = {attr["config"] for attr in pmu.opened()}
    feed(pmu, {config: 1000 + config for config in configs})
    reading = daemon.reading(pmu.cgroup)
    values = {name: counter["value"] for name, counter in counters_of(reading).items()}
    assert sorted(values.values()) == sorted(1000 + config for config in configs)
    for metric in metrics:
        formula = re.sub(r"[A-Z]\w+\.\w+", lambda m: str(values[m[0]]), metric["MetricExpr"])
        assert metrics_of(reading)[metric["MetricName"]] == pytest.approx(eval(formula))
    assert re.search(
        r"percent_uops_delivered_from_decoded_icache +[\d.]+ %", daemon.pmuctl("read").stdout
    )


@pytest.fixture
def tma(tmp_path):
    """Metrics in the forms of Intel's other files, for the big cores of a hybrid."""
    formulas = {
        "tma_slots": "TOPDOWN.SLOTS",
        "tma_frontend": r"topdown\-fe\-bound / tma_slots"
        r" - cpu@INT_MISC.UOP_DROPPING\,cmask\=0x1@ / tma_slots",
        "tma_kernel": "INST_RETIRED.ANY_P:k / INST_RETIRED.ANY_P if #SMT_on > = 0 else UNC_X.Y",
        "tma_bottleneck_all": "100*(1-tma_frontend)",
        "tma_rest": "100 - tma_all",
        "tma_loop": "1 + tma_pool",
        "tma_pool": "1 + tma_loop",
        "tma_broken": "(1 +",
        "tma_latency": "L1D.REPLACEMENT * L1D.REPLACEMENT:R",
        "tma_unmeasured": "L1D.REPLACEMENT * INST_RETIRED.ANY:R",
        **{f"tma_{n}": f"tma_{n + 1} + tma_{n + 1}" for n in range(40)},
        "tma_40": "INST_RETIRED.ANY",
    }
    rows = (perfmon_directory() / "mapfile.csv").read_text()
    rows += "GenuineIntel-6-97,V0,/ADL/metrics/latency.json,retire latency,,,\n"
    metrics = [{"MetricName": name, "MetricExpr": text} for name, text in formulas.items()]
    files = {
        "mapfile.csv": rows,
        "ADL/metrics/perf/alderlake_metrics_goldencove_core_perf.json": json.dumps(metrics),
        "ADL/metrics/latency.json": json.dumps({"Data": {"L1D.REPLACEMENT": {"MEAN": 2.5}}}),
    }
    directory = write_tree(tmp_path / "perfmon", files)
    (directory / "ADL/events").symlink_to(perfmon_directory() / "ADL/events")
    return ["--cpu", "GenuineIntel-6-97", "--tables", directory]


@pytest.mark.parametrize(
    "name, events",
    [
        ("tma_rest", ["topdown-fe-bound", "TOPDOWN.SLOTS", "INT_MISC.UOP_DROPPING,cmask=0x1"]),
        ("tma_kernel", ["INST_RETIRED.ANY_P:k", "INST_RETIRED.ANY_P"]),
        ("tma_latency", ["L1D.REPLACEMENT"]),
        ("tma_10", ["INST_RETIRED.ANY"]),
    ],
)
def test_a_hybrids_metric_counts_on_its_own_cores(tmp_path, tma, name, events):
    profile = check(tmp_path, [f"Metric={name}"], *tma)
    assert profile["metrics"][0]["events"] == [f"cpu_core/{event}/" for event in events]
    assert not profile["problems"]


@pytest.mark.parametrize(
    "name, cause",
    [
        ("tma_loop", "names itself"),
        ("tma_0", "more than 32 metrics deep"),
        ("tma_broken", "Intel's formula for tma_broken: expected"),
        ("tma_unmeasured", "retirement latency of INST_RETIRED.ANY"),
        ("tma_fronted", "did you mean 'tma_frontend'?"),
    ],
)
def test_a_metric_that_cannot_be_had_leaves_no_event_behind(tmp_path, tma, name, cause):
    profile = check(tmp_path, ["Events=cs", f"Metric={name}"], *tma, status=1)
    assert cause in messages(profile) and profile["problems"][0]["line"] == 5
    assert profile["usable"] and [event["name"] for event in profile["events"]] == ["cs"]


def test_metrics_form_a_chain_of_any_length_but_only_backwards(tmp_path):
    chain = ["Metric=m0 = cs", *(f"Metric=m{i + 1} = m{i} + 1" for i in range(100))]
    assert not check(tmp_path, ["Events=cs", *chain])["problems"]
    profile = check(tmp_path, ["Events=cs", chain[1], chain[0]], status=1)
    assert "'m0' is not among this profile's Events=, nor an earlier metric" in messages(profile)


def test_the_limit_on_a_metrics_length_counts_its_name(tmp_path):
    def metric(length):
        return ["Events=cs", "Metric=m =" + "cs".rjust(length - len("m ="))]

    assert not check(tmp_path, metric(4096))["problems"]
    assert "longer than 4096 bytes" in messages(check(tmp_path, metric(4097), status=1))


def test_an_unlisted_event_joins_only_where_that_cannot_be_a_slip(tmp_path):
    assert len(check(tmp_path, ["Metric=m = faults / cs"])["events"]) == 2
    profile = check(tmp_path, ["Events=cs:k", "Metric=m = 2 * cs"], status=1)
    assert "'cs' is not among this profile's Events=" in messages(profile)


def test_metrics_that_double_each_other_stop_at_the_limit(tmp_path):
    lines = ["Metric=m0 = cs", *(f"Metric=m{n + 1} = m{n} + m{n}" for n in range(40))]
    assert "more than 8192 terms" in messages(check(tmp_path, lines, status=1))


@both_backends
def test_elapsed_time_is_the_readings_own(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "faults", "t = duration_time + 0 * faults", "u = 2 * t")
    daemon.start()
    time.sleep(0.2)
    reply = daemon.call("io.pmud.counters.Read")
    (reading,) = reply["readings"]
    seconds = (reply["timeNs"] - reading["counters"][0]["sinceNs"]) / 1e9
    assert 0.2 <= metrics_of(reading)["t"] <= seconds + 1e-3
    assert metrics_of(reading)["u"] == 2 * metrics_of(reading)["t"]

    client = daemon.connect()
    intervals = [client.watch()["parameters"], *(client.interval() for _ in range(6))]
    errors = [metrics_of(i["readings"][0])["t"] - i["elapsedNs"] / 1e9 for i in intervals]
    assert min(map(abs, errors)) < 1e-3

    cgroups.remove("a")
    final = metrics_of(daemon.reading(cgroups.path("a")))
    time.sleep(0.05)
    assert metrics_of(daemon.reading(cgroups.path("a"))) == final


def test_tsc_is_the_ticks_that_passed_on_all_cpus(daemon, cgroups):
    if pmuctl("list", "-j", "msr/tsc/").stdout.count("name") == 0:
        pytest.skip("this host has no msr PMU")
    daemon.write("p", "/", "msr/tsc/", 'share = "msr/tsc/" / TSC')
    daemon.start()
    client = daemon.connect()
    client.watch(intervalMs=200)
    shares = [metrics_of(client.interval()["readings"][0])["share"] for _ in range(3)]
    assert min(abs(share - 1) for share in shares) < 0.01


def test_the_constants_describe_the_tree(daemon, cgroups, tmp_path):
    files = {"present": "0-11", "online": f"{CPUS[0]}", "smt/active": 1}
    for name in ("core", "die", "package"):
        files[f"cpu{CPUS[0]}/topology/{name}_cpus_list"] = CPUS[0]
    tree = write_tree(tmp_path, {f"devices/system/cpu/{k}": v for k, v in files.items()})
    names = [
        "num_cpus",
        "num_cpus_online",
        "num_cores",
        "num_packages",
        "SMT_on",
        "has_pmem",
        "slots",
    ]
    daemon.write("p", cgroups.root, "cs", *(f"{name} = #{name}" for name in names))
    daemon.start("--sysfs", tree)
    assert list(metrics_of(daemon.reading(cgroups.root)).values()) == [12, 1, 1, 1, 1, 0, None]


def test_topdown_needs_the_kernel_to_list_its_events(tmp_path):
    files = {k: v for k, v in MACHINES["sapphire-rapids"][0].items() if "/events/" not in k}
    profile = check(tmp_path, ["Preset=topdown"], "--sysfs", write_tree(tmp_path / "vm", files))
    assert "has no events for frontend_bound" in messages(profile) and not profile["metrics"]


def test_presets_are_a_list_and_give_way_to_the_profiles_own(tmp_path):
    lines = ["Events=cpu-cycles,faults", 'Preset="Basic", branch', "Preset=basic", "Metric=ipc = 2"]
    profile = check(tmp_path, [*lines, "Metric=twice = 2 * branch_mpki"], "--cpu", SPR[0])
    assert not profile["problems"]
    assert [(m["name"], len(m["events"])) for m in profile["metrics"]] == [
        *(("ipc", 0), ("branch_miss_ratio", 2), ("branch_mpki", 2), ("twice", 2))
    ]
    assert "cycles" not in [event["name"] for event in profile["events"]]
    assert "did you mean 'cache'?" in messages(check(tmp_path, ["Preset=cahce"], status=1))
