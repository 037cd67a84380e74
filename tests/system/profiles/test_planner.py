"""Packing and predicted fits with scripted counts and offline. The x86 guests have real drivers."""

import re
from pathlib import Path

import pytest

from support.harness import counters_of, metrics_of, pmuctl_json, write_tree

MS = 10**6


@pytest.fixture
def backend():
    return "kernel"


def fits(daemon):
    return {event["name"]: event for event in daemon.profile_status("p")["events"]}


def plan(directory, cpu, *texts):
    paths = [directory / f"p{number}.conf" for number in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_text(f"[Match]\nCGroup=/\n[Count]\n{text}")
    return pmuctl_json("check", "--cpu", cpu, *paths)["profiles"]


def kinds(profile):
    return [counter["fit"] for counter in profile["plan"]["counters"]]


def test_a_software_event_does_not_lead_hardware_events(pmu, daemon):
    pmu.set_machine("skylake")
    pmu.start("{cs,r1,faults,r2},r3", "a = r3 / r1")
    assert pmu.groups() == [[1, 2, 3]]
    assert list(counters_of(daemon.reading(pmu.cgroup))) == ["r1", "r2", "r3", "cs", "faults"]


def test_a_metrics_events_are_grouped_and_others_left_alone(pmu):
    pmu.set_machine("skylake")
    pmu.start("r1,r2,r3,r4,r5,cs", "a = r1 / r4 + cs", "b = r5 / r4")
    assert pmu.groups() == [[1, 4, 5], [2], [3]]


def test_a_metric_too_large_for_the_pmu_is_left_to_multiplex(pmu, daemon):
    pmu.set_machine("core2")
    pmu.start("r1,r2,r3", "sum = r1 + r2 + r3")
    assert pmu.groups() == [[1], [2], [3]]
    assert {event["fit"] for event in fits(daemon).values()} == {"multiplexes"}


def test_an_event_in_two_groups_is_shown_once_and_each_metric_reads_its_own(pmu, daemon):
    pmu.set_machine("core2")
    pmu.start("r1,r2,r3", "a = r2 / r1", "b = r3 / r1")
    assert pmu.groups() == [[2, 1], [3, 1]]
    # Each group has its leader's times: one ran for a half, and one for a quarter.
    pmu.advance(1, 100, 0, 0)
    pmu.advance(2, 300, 400 * MS, 200 * MS)
    pmu.advance(3, 700, 400 * MS, 100 * MS)
    reading = daemon.reading(pmu.cgroup)
    assert [(c["event"], c["value"]) for c in reading["counters"]] == [
        *(("r2", 600), ("r1", 200), ("r3", 2800))
    ]
    assert metrics_of(reading) == {"a": 3, "b": 7}


def test_an_event_written_in_two_groups_is_not_summed(pmu, daemon):
    pmu.start("{r1,r2},{r1,r3}")
    assert pmu.groups() == [[1, 2], [1, 3]]
    pmu.advance(1, 100, 200 * MS, 200 * MS)
    assert [(c["event"], c["value"]) for c in daemon.reading(pmu.cgroup)["counters"]] == [
        *(("r1", 100), ("r2", 0), ("r3", 0))
    ]
    assert not daemon.profile_status("p")["problems"]


def test_what_fits_is_known_before_any_cgroup_matches(pmu, daemon):
    pmu.set_machine("skylake")
    daemon.write("p", "/nothing", "{r1,r2},r3,cs,nosuch")
    daemon.start("--sysfs", pmu.directory)
    assert [event["fit"] for event in fits(daemon).values()] == ["fits"] * 4 + ["never"]
    assert not pmu.opened() and not [attr for attr in pmu.opened(trials=True) if attr["pinned"]]


def test_without_a_trial_the_tables_say_what_fits(tmp_path):
    (few,) = plan(tmp_path, "GenuineIntel-6-55", "Events={cycles,instructions,ref-cycles,r1,r2,r3}")
    assert kinds(few) == ["fits"] * 6 and not few["plan"]["tried"]
    (full,) = plan(tmp_path, "GenuineIntel-6-55", "Events={cycles,r1,r2,r3,r4}")
    assert "NMI watchdog is off" in full["plan"]["counters"][0]["reason"]
    (large,) = plan(tmp_path, "GenuineIntel-6-F", "Events=cs\nEvents={r1,r2,r3}")
    assert kinds(large)[3] == "never" and large["problems"][0]["line"] == 5
    (roomy,) = plan(tmp_path, "GenuineIntel-6-8F", "Events={r91,r92,r93,r94,r95,r96,r97}")
    assert set(kinds(roomy)) == {"fits"}


def test_naming_the_hosts_own_model_is_no_trial(tmp_path):
    info = Path("/proc/cpuinfo").read_text()
    found = re.search(r"vendor_id\s*: (\w+)\ncpu family\s*: (\d+)\nmodel\s*: (\d+)", info)
    if not found:
        pytest.skip("this host is no x86")
    (profile,) = plan(tmp_path, f"{found[1]}-{found[2]}-{int(found[3]):X}", "Events=r1")
    assert kinds(profile) != ["never"] and not profile["plan"]["tried"]


def test_an_event_needs_its_msr_as_well_as_a_counter(tmp_path):
    offcore = ",".join(f"cpu/event=0xb7,umask=1,offcore_rsp={n}/" for n in (1, 2, 3))
    (profile,) = plan(tmp_path, "GenuineIntel-6-55", f"Events={{{offcore}}}")
    assert kinds(profile)[2] == "never" not in kinds(profile)[:2]


def test_profiles_that_are_checked_together_share_one_pmu(tmp_path):
    cpu = "AuthenticAMD-25-11"
    same = plan(tmp_path, cpu, "Events={r1,r2,r3,r4}", "Events={r2,r1},r4")
    assert {kind for profile in same for kind in kinds(profile)} == {"fits"}
    rivals = plan(tmp_path, cpu, "Events={r1,r2,r3,r4}", "Events={r5,r6,r7}")
    assert "of profile p0, p1, are multiplexed" in rivals[1]["plan"]["counters"][0]["reason"]
    pinned = plan(tmp_path, cpu, "Events={r1,r2,r3,r4}:D", "Events={r5,r6,r7}")
    assert [kinds(profile)[0] for profile in pinned] == ["fits", "never"]
    assert "pinned events of profile p0" in pinned[1]["problems"][0]["message"]


def test_the_tables_know_which_counters_a_presets_events_can_use(tmp_path):
    """Linux's driver keeps these five to Ice Lake's first four counters."""
    (profile,) = plan(tmp_path, "GenuineIntel-6-6A", "Preset=cache tlb")
    assert set(kinds(profile)) == {"multiplexes"}


def test_amds_count_of_flops_takes_two_counters(tmp_path):
    (profile,) = plan(tmp_path, "AuthenticAMD-25-11", "Events={r103,r203,r403,r1}")
    assert kinds(profile)[3] == "never"


@pytest.mark.parametrize(
    "cpu, sections, fit",
    [
        ("GenuineIntel-6-55", "[Stacks]\nEvent=r4", "fits"),
        ("GenuineIntel-6-55", "[Memory]", "multiplexes"),
        ("GenuineIntel-6-55", "[Stacks]\nEvent=r4\n[Branches]\nEvent=r4", "multiplexes"),
        ("GenuineIntel-6-55", "[Stacks]\nEvent=cpu-clock\n[Branches]", "fits"),
        # IBS takes no counter.
        ("AuthenticAMD-25-11", "[Memory]\n[Stacks]\n[Branches]", "fits"),
    ],
)
def test_samplers_take_counters_and_profiles_share_them(tmp_path, cpu, sections, fit):
    profile, _ = plan(tmp_path, cpu, f"Events=r1,r2,r3\n{sections}", f"Events=cs\n{sections}")
    assert set(kinds(profile)) == {fit} == {profile["plan"]["samplingFit"]}


def test_an_arm_event_that_the_core_does_not_implement_is_warned_of(tmp_path):
    files = {
        "type": 8,
        "cpus": 0,
        "format/event": "config:0-15",
        "events/cpu_cycles": "event=0x0011",
    }
    tree = write_tree(
        tmp_path, {f"bus/event_source/devices/armv8_pmuv3/{k}": v for k, v in files.items()}
    )
    events = pmuctl_json("encode", "--cpu", "0x410fd070", "--sysfs", tree, "r11,r3,r40")["events"]
    assert [len(event["warnings"]) for event in events] == [0, 1, 0]
