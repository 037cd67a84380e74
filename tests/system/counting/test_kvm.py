"""KVM's mediated PMU: one core event without exclude_guest makes KVM_CREATE_VCPU fail."""

import signal

import pytest

from support.harness import SOURCE, backends, pmuctl, pmuctl_json, wait_for, write_tree, x86_only
from support.machines import MACHINES, pmu_files
from support.mock_counting_pmu import MockCountingPmu

pytestmark = x86_only

INTEL = "sys/module/kvm_intel/parameters/enable_mediated_pmu"
AMD = "sys/module/kvm_amd/parameters/enable_mediated_pmu"
OPTIONS = "etc/modprobe.d/kvm.conf"
S = 10**9


def host(directory, files, machine="sapphire-rapids"):
    tree = MACHINES[machine][0] | pmu_files("msr", 11, {"event": "config:0-63"}, {"tsc": "event=0"})
    tree |= pmu_files("uncore_imc_0", 20, {"event": "config:0-7"}, cpumask=0)
    tree |= pmu_files("ibs_op", 21, {"cnt_ctl": "config:19"})
    write_tree(directory, {f"sys/{path}": text for path, text in tree.items()} | files)
    return directory / "sys"


def encode(sysfs, *events):
    return pmuctl_json("encode", "--sysfs", sysfs, *events)["events"]


@pytest.mark.parametrize(
    "files, mediated",
    [
        ({}, False),
        ({INTEL: "Y"}, True),
        ({AMD: "Y"}, True),
        ({INTEL: "N"}, False),
        ({"sys/module/kvm_intel/parameters/nested": "Y"}, False),
        # pmud may start before udev has loaded the module.
        ({"proc/cmdline": "ro kvm-intel.enable-mediated-pmu=1 quiet"}, True),
        ({"proc/cmdline": "ro kvm_amd.enable_mediated_pmu quiet"}, True),
        ({"proc/cmdline": "kvm_intel.enable_mediated_pmu=off"}, False),
        ({OPTIONS: "options kvm_intel nested=1 enable_mediated_pmu=Y"}, True),
        ({OPTIONS: "# options kvm_intel enable_mediated_pmu=Y"}, False),
        # KVM turns it off where the processor cannot do it.
        ({OPTIONS: "options kvm_intel enable_mediated_pmu=Y", INTEL: "N"}, False),
    ],
)
def test_guests_are_left_out_only_where_the_pmu_is_mediated(tmp_path, files, mediated):
    sysfs = host(tmp_path, files)
    assert encode(sysfs, "cycles")[0]["excludeGuest"] == mediated
    assert ("mediated PMU" in pmuctl("encode", "--sysfs", sysfs, "cycles").stderr) == mediated


@pytest.mark.parametrize("machine", ["sapphire-rapids", "alder-lake", "zen4"])
def test_every_form_of_core_event_leaves_out_guests_and_no_other_pmus_does(tmp_path, machine):
    sysfs = host(tmp_path, {INTEL: "Y"}, machine)
    core = ["cycles:u", "LLC-loads", "rc0", "4:0xc0", "0:1", "cpu/event=0xc0/", "perf::cycles"]
    assert all(part["excludeGuest"] for part in encode(sysfs, *core, "perfevtsel/0x5300c0/"))
    others = ["cpu-clock", "msr/tsc/", "imc/event=1/", "ibs_op/cnt_ctl/", "mem:0x1000", "77:1"]
    assert not any(part["excludeGuest"] for part in encode(sysfs, *others))


def test_an_event_that_asks_for_guests_gets_them_and_a_warning(tmp_path):
    for event in encode(host(tmp_path, {INTEL: "Y"}), "cycles:G", "cycles:GH"):
        assert not event["excludeGuest"]
        assert "no virtual machine can start" in event["warnings"][0]


def test_the_shipped_profiles_let_virtual_machines_start(tmp_path):
    files = [SOURCE / "systemd/profiles.d/default.conf", *SOURCE.glob("examples/profiles/*.conf")]
    checked = pmuctl_json("check", "--sysfs", host(tmp_path, {INTEL: "Y"}), *files)["profiles"]
    for profile in checked:
        assert {e["excludeGuest"] for e in profile["events"] if e["pmu"] == "cpu"} == {True}
        assert sum("mediated PMU" in problem["message"] for problem in profile["problems"]) == 1


@pytest.fixture
def pmu(daemon, cgroups, tmp_path):
    pmu = MockCountingPmu(daemon, cgroups, tmp_path / "sys")
    pmu.set_machine("sapphire-rapids")
    return pmu


def mediate(pmu, value):
    write_tree(pmu.directory.parent, {f"{INTEL}.new": value})
    (pmu.directory.parent / f"{INTEL}.new").rename(pmu.directory.parent / INTEL)


@backends("kernel")
def test_counters_trials_and_self_tests_all_leave_out_guests(pmu, daemon):
    mediate(pmu, "Y")
    pmu.count("Preset=basic cache topdown", "Events=topdown-retiring:u")
    daemon.pmuctl("list", "cycles")
    counters, trials = pmu.opened(), pmu.opened(trials=True)
    assert counters and trials
    assert {attr["exclude_guest"] for attr in counters + trials} == {1}
    assert "hardware events leave out what guests run" in daemon.pmuctl("status").stdout


@backends("kernel")
def test_a_module_that_is_loaded_later_reopens_the_events_and_totals_go_on(pmu, daemon):
    pmu.start("r1")
    pmu.advance(1, 1000, S, S)
    since = pmu.counter()["sinceNs"]
    # An edit that nobody has asked pmud to load stays out of it.
    daemon.write("p", pmu.cgroup, "r2")
    for value, excluded in [("Y", 1), ("N", 0)]:
        mediate(pmu, value)
        wait_for(lambda: pmu.opened()[-1]["exclude_guest"] == excluded)
        assert pmu.counter()["value"] >= 1000 and pmu.counter()["sinceNs"] == since


@pytest.mark.parametrize("before, after", ["NY", "YN"])
@backends("kernel")
def test_saved_totals_outlast_a_change_of_the_parameter(pmu, daemon, manager, before, after):
    mediate(pmu, before)
    daemon.write("p", pmu.cgroup, "r1")
    manager.start("--sysfs", pmu.directory)
    pmu.advance(1, 1000, S, S)
    since = pmu.counter()["sinceNs"]
    manager.end(signal.SIGTERM)
    mediate(pmu, after)
    pmu.set("count", 1, pmu.opened()[0]["cpu"])
    manager.start("--sysfs", pmu.directory)
    assert (pmu.counter()["value"], pmu.counter()["sinceNs"]) == (1000, since)
