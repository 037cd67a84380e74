"""[Uncore]: each instance of a PMU is a device, counted through the CPUs of its cpumask."""

import json
import time

import pytest

from support.harness import CPUS, counters_of, metrics_of, pmuctl, two_cpus, wait_for, write_tree
from support.machines import DEVICES, pmu_files
from support.mock_counting_pmu import MockCountingPmu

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
