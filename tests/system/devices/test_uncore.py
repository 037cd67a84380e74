"""[Uncore]: each instance of a PMU is a device, counted through the CPUs of its cpumask."""

import json
import re
import time

import pytest

from support.harness import CPUS, counters_of, metrics_of, pmuctl, two_cpus, wait_for, write_tree
from support.history_store import keep_history, query, readings_of
from support.machines import DEVICES, cpu_files, pmu_files
from support.mock_counting_pmu import MockCountingPmu
from support.perfmon import perfmon_directory

MS = 10**6
FORMATS = {"event": "config:0-7", "umask": "config:8-15"}
IMC = {"reads": "event=4,umask=3", "writes": "event=4,umask=12"}
ENERGY = {"energy-pkg": "event=2", "energy-pkg.scale": "2.3283064365386962890625e-10"}
ENERGY |= {"energy-pkg.unit": "Joules"}
PROFILE = """[Uncore]
Events={uncore_imc/reads,name=reads/,uncore_imc/writes,name=writes/},power/energy-pkg/
Metric=bytes = 64 * (reads + writes)
Metric=joules = "power/energy-pkg/"
"""


@pytest.fixture
def host(daemon, cgroups, tmp_path):
    """Each CPU is a socket of its own."""
    pmu = MockCountingPmu(daemon, cgroups, tmp_path)
    mask = ",".join(map(str, CPUS[:2]))
    files = pmu_files("power", 30, FORMATS, ENERGY, cpumask=CPUS[0])
    for number in (2, 10):
        files |= pmu_files(f"uncore_imc_{number}", 10 + number, FORMATS, IMC, cpumask=mask)
    for number in (12, 20, 30):
        pmu.set("uncore", number, -1, 2**64 - 1, 4)
    write_tree(tmp_path, files)
    (daemon.profiles / "host.conf").write_text(PROFILE)
    return pmu


@two_cpus
def test_each_instance_is_opened_once_for_each_socket_and_read_as_a_device(daemon, host):
    daemon.start("--sysfs", host.directory)
    assert sorted((a["type"], a["cpu"], a["config"], a["leads"]) for a in host.opened()) == [
        *((t, cpu, c, c == 0x304) for t in (12, 20) for cpu in CPUS[:2] for c in (0x304, 0xC04)),
        (30, CPUS[0], 2, 1),
    ]
    for cpu, count in zip(CPUS, (100, 20)):
        host.advance(0x304, count, 200 * MS, 200 * MS, cpu=cpu)
    host.advance(2, 5 * 2**32, 200 * MS, 200 * MS)

    power, first, second = daemon.read()
    assert [r["device"] for r in (power, first, second)] == [
        "power",
        "uncore_imc_2",
        "uncore_imc_10",
    ]
    assert "cgroup" not in power and metrics_of(power) == {"joules": 5}
    assert [(c["event"], c["state"], c["value"]) for c in first["counters"]] == [
        *(("reads", "counted", 120), ("writes", "counted", 0))
    ]
    assert metrics_of(first) == {"bytes": 64 * 120}
    assert [(r["device"], r["cpu"]) for r in daemon.read(perCpu=True)][:3] == [
        *(("power", CPUS[0]), ("uncore_imc_2", CPUS[0]), ("uncore_imc_2", CPUS[1]))
    ]
    assert daemon.read(cgroup="/**") == [] and daemon.status()["cgroups"]["counted"] == 0
    assert " 5 Joules" in daemon.pmuctl("read").stdout
    assert "counted in 2 devices" in daemon.pmuctl("status").stdout


def test_nothing_uncore_is_opened_unless_a_profile_asks(daemon, host):
    (daemon.profiles / "host.conf").unlink()
    host.count("Preset=basic cache")
    assert not [attr for attr in host.opened() if attr["type"] > 4]


def test_a_hold_leaves_the_devices_counting(daemon, host):
    daemon.start("--sysfs", host.directory)
    daemon.connect().call("io.pmud.hardware.Hold", more=True)
    assert {c["state"] for reading in daemon.read() for c in reading["counters"]} == {"counted"}


@pytest.fixture
def clock(daemon, tmp_path):
    """A device on the real kernel: its one event is a CPU's clock."""
    files = pmu_files("uncore_clock", 1, FORMATS, {"ticks": "event=0"}, cpumask=CPUS[0])
    (daemon.profiles / "host.conf").write_text("[Uncore]\nMetric=rate = ticks / duration_time")
    return "--sysfs", write_tree(tmp_path, files)


def ticks(daemon):
    (reading,) = daemon.read()
    return counters_of(reading)["ticks"]


def test_a_device_counts_once_and_not_for_each_cpu(daemon, clock):
    daemon.start(*clock)
    client = daemon.connect()
    client.watch(intervalMs=100)
    rates = [metrics_of(client.interval()["readings"][0])["rate"] for _ in range(4)]
    assert min(abs(rate / 1e9 - 1) for rate in rates) < 0.01


def test_a_devices_total_outlasts_a_reload_and_a_kill(daemon, manager, clock):
    manager.start(*clock)
    time.sleep(0.2)
    daemon.reload()
    before = ticks(daemon)
    manager.end()
    manager.start(*clock)
    after = ticks(daemon)
    assert after["sinceNs"] == before["sinceNs"] and after["value"] > before["value"] > 0.2e9
    assert (before["state"], after["state"]) == ("counted", "partial") and after["missedNs"] > 0


@two_cpus
def test_a_device_follows_its_cpumask_when_a_cpu_goes(daemon, clock):
    online = {"devices/system/cpu/online": f"{CPUS[0]},{CPUS[1]}"}
    daemon.start(clock[0], write_tree(clock[1], online))
    write_tree(clock[1], {f"{DEVICES}/uncore_clock/cpumask": CPUS[1]})
    write_tree(clock[1], dict.fromkeys(online, CPUS[1]))
    wait_for(lambda: len(daemon.read(perCpu=True)) == 2)
    time.sleep(0.3)
    reply = daemon.call("io.pmud.counters.Read")
    counter = reply["readings"][0]["counters"][0]
    assert counter["state"] == "counted"
    assert counter["value"] == pytest.approx(reply["timeNs"] - counter["sinceNs"], rel=0.2)


@pytest.mark.parametrize(
    "text, status, cause",
    [
        ("[Uncore]\nEvents=cs", 1, "put it under [Count]"),
        ("[Match]\nCGroup=/\n[Count]\nEvents=imc/reads/", 1, "put it under [Uncore]"),
        (
            "[Uncore]\nMetric=m = reads / energy-pkg",
            1,
            "p.conf:2: error: m: each PMU has a reading",
        ),
        ("[Uncore]\nEvents=amd_df/event=1/", 0, "there is no PMU 'amd_df' here"),
        ("[Uncore]\nEvents=reads\n[Count]\nEvents=cs", 1, "no cgroup is selected"),
        ("[Uncore]\nPreset=basic", 1, "Preset=basic belongs under [Count]"),
        ("[Match]\nCGroup=/\n[Count]\nPreset=bandwidth", 1, "belongs under [Uncore]"),
    ],
)
def test_check_says_what_belongs_where(host, tmp_path, text, status, cause):
    (tmp_path / "p.conf").write_text(text)
    assert cause in pmuctl("check", "--sysfs", tmp_path, tmp_path / "p.conf", status=status).stderr


def test_check_shows_each_device(daemon, host):
    arguments = ["check", "--sysfs", host.directory, daemon.profiles / "host.conf"]
    assert "Device uncore_imc_10, and 1 more like it" in pmuctl(*arguments).stdout
    (profile,) = json.loads(pmuctl(*arguments, "-j").stdout)["profiles"]
    assert [len(device["events"]) for device in profile["devices"]] == [2, 2, 1]


@pytest.fixture
def server(daemon, cgroups, tmp_path):
    """Sapphire Rapids with one socket, and one instance of three kinds of PMU."""
    pmu = MockCountingPmu(daemon, cgroups, tmp_path)
    formats = {"event": "config:0-7", "umask": "config:8-15,32-63"}
    aliases = {"cas_count_read": "event=5,umask=0xcf", "cas_count_write": "event=5,umask=0xf0"}
    aliases |= {f"{name}.scale": "6.103515625e-5" for name in aliases}
    files = cpu_files(0, 6, 0x8F) | {"devices/system/cpu/online": CPUS[0]}
    files[f"devices/system/cpu/cpu{CPUS[0]}/topology/package_cpus_list"] = CPUS[0]
    for number, kind in enumerate(("imc", "cha", "m2m"), 20):
        own = aliases if kind == "imc" else {}
        files |= pmu_files(f"uncore_{kind}_0", number, formats, own, cpumask=CPUS[0])
        pmu.set("uncore", number, -1, 2**64 - 1, 8)
    write_tree(tmp_path, files)
    return pmu


def amounts(daemon, server, line, counts, *options):
    """By device: each metric's rate, times the time that it covers."""
    (daemon.profiles / "host.conf").write_text(f"[Uncore]\n{line}\nMetric=t = duration_time")
    daemon.start("--sysfs", server.directory, *options)
    for config, count in counts.items():
        server.advance(config, count, 200 * MS, 200 * MS)
    time.sleep(0.2)
    rates = {reading["device"]: metrics_of(reading) for reading in daemon.read()}
    return {
        (device, name): value * metrics["t"]
        for device, metrics in rates.items()
        for name, value in metrics.items()
        if name != "t"
    }


def test_the_bandwidth_preset_gives_megabytes_per_second(daemon, server):
    found = amounts(daemon, server, "Preset=bandwidth", {0xCF05: 3 * 10**6, 0xF005: 10**6})
    expected = {"read": 3 * 64, "write": 64, "total": 4 * 64}
    assert found == pytest.approx(
        {("uncore_imc_0", f"memory_bandwidth_{name}"): mb for name, mb in expected.items()}, 0.05
    )
    assert " MB/s" in daemon.pmuctl("read").stdout


def test_intels_metrics_are_evaluated_on_each_device(daemon, server):
    directory = "memory_extra_write_bw_due_to_directory_updates"
    line = f"Metric=memory_bandwidth_read uncore_frequency {directory}"
    counts = {
        0xCF05: 10**6,
        0x01: 2 * 10**9,
        0x154: 10**6,
        0x254: 2 * 10**6,
        0x300000121: 5 * 10**6,
    }
    found = amounts(daemon, server, line, counts, "--tables", perfmon_directory())
    assert found == pytest.approx(
        {
            ("uncore_imc_0", "memory_bandwidth_read"): 64,
            ("uncore_cha_0", "uncore_frequency"): 2,
            ("uncore_cha_0", directory): 3 * 64,
            ("uncore_m2m_0", directory): 5 * 64,
        },
        0.05,
    )


def test_only_intels_metrics_that_need_a_core_are_refused(tmp_path):
    tables = perfmon_directory()
    metrics = json.loads((tables / "SPR/metrics/sapphirerapids_metrics.json").read_text())[
        "Metrics"
    ]
    names = [m["MetricName"] for m in metrics if re.search("UNC_|FREERUN", str(m["Events"]))]
    (tmp_path / "p.conf").write_text("[Uncore]\nMetric=" + " ".join(names))
    options = ["--cpu", "GenuineIntel-6-8F", "--tables", tables]
    said = pmuctl("check", *options, tmp_path / "p.conf", status=1).stderr
    assert len(names) > 40 and re.findall(r"error: (\w+): (it needs INST_RETIRED)?", said) == [
        (f"llc_{kind}_read_mpi_demand_plus_prefetch", "it needs INST_RETIRED")
        for kind in ("data", "code")
    ]


def test_a_device_is_found_by_name_in_the_history_after_its_profile_has_gone(daemon, host):
    keep_history(daemon)
    daemon.start("--sysfs", host.directory)
    host.advance(2, 5 * 2**32, 200 * MS, 200 * MS)
    (daemon.profiles / "host.conf").unlink()
    daemon.reload()

    (power,) = readings_of(query(daemon, cgroup="pow*", whole=True))
    assert (power["device"], power["counters"][0]["unit"]) == ("power", "Joules")
    assert power["counters"][0]["value"] == 5 * 2**32
    assert [r["device"] for r in readings_of(query(daemon, cgroup="uncore_*", whole=True))] == [
        *("uncore_imc_2", "uncore_imc_10")
    ]
    assert query(daemon, cgroup="/**")["intervals"] == []
