"""Sampling on the real kernel. Each page that the workload touches is one fault, in touch_pages."""

import pytest

from support.harness import CPUS, pmuctl, pmuctl_json
from support.mock_sampling_pmu import make_sysfs
from support.sampling import (
    SAMPLED,
    configure,
    events_in,
    live_report,
    not_sampled_reason,
    notes,
    only_sampler,
    run_sampled,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


def test_the_function_that_faults_in_a_new_cgroup_tops_its_report_after_it_has_exited(
    daemon, cgroups
):
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), "[Memory]\nPeriod=1")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    cgroups.make("new")
    run_sampled(cgroups, "new", "fault", 3000)
    cgroups.remove("new")

    result = live_report(daemon, "Memory", cgroups.path("new"))
    top = result["symbols"][0]
    assert (top["symbol"], top["file"], top["samples"]) == ("touch_pages", str(SAMPLED), 3000)
    assert (result["lost"], result["cgroups"]) == (0, 1)
    assert result["source"] == "page-faults, with page-fault addresses"
    assert "cannot sample loads and stores" in result["sources"][0]["fallback"]
    assert result.get("latency") is None


def test_pmuctl_prints_a_cgroups_report(daemon, cgroups, fault_report):
    daemon.start()
    run_sampled(cgroups, "a", "fault", 1000)
    text = daemon.pmuctl("report", "memory", cgroups.path("a"), "--since", "1min").stdout
    assert "touch_pages" in text and "page-faults" in text
    assert "is not sampled" in daemon.pmuctl("report", "stacks", "/nowhere", status=1).stderr


def test_without_a_pmu_a_timer_finds_the_hot_loop_and_its_caller(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nFrequency=1000")
    cgroups.make("a")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    run_sampled(cgroups, "a", "spin", 300)

    result = live_report(daemon, "Stacks", cgroups.path("a"))
    assert result["source"] == "cpu-clock, with unwind tables in BPF"
    assert result["symbols"][0]["symbol"] == "hot_loop"
    assert result["events"] == result["samples"] * 1_000_000
    (caller,) = (row for row in result["totals"] if row.get("symbol") == "run_command")
    assert caller["totalEvents"] > 0.8 * result["events"]


def test_without_a_pmu_branches_say_why_they_cannot_run_and_the_rest_goes_on(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Branches]\n[Stacks]")
    cgroups.make("a")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))

    branches, stacks = sampling_status(daemon)["samplers"]
    assert (branches["state"], stacks["state"]) == ("unsupported", "sampling")
    assert "no hardware PMU" in branches["reason"] and branches["reason"] in daemon.log()
    assert branches["reason"] in not_sampled_reason(daemon, "Branches", cgroups.path("a"))


def test_a_software_event_has_no_branches_even_in_a_cgroup_that_came_later(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Branches]\nEvent=cpu-clock")
    daemon.start()
    cgroups.make("a")
    assert "only the processor's own events" in not_sampled_reason(
        daemon, "Branches", cgroups.path("a")
    )


def test_an_idle_cgroup_has_an_empty_report_that_says_so(daemon, fault_report):
    daemon.start()
    result = fault_report()
    assert (result["samples"], result["symbols"]) == (0, [])
    assert "No sample fell" in notes(result)


def test_a_period_is_each_samples_weight(daemon, cgroups, fault_report):
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=page-faults\nPeriod=10")
    daemon.start()
    run_sampled(cgroups, "a", "pin", CPUS[0], "fault", 20000)
    result = fault_report()
    assert result["events"] == 10 * result["samples"]
    assert events_in(result) == pytest.approx(20000, rel=0.05)


def test_profiles_that_come_to_one_event_share_it_and_count_nothing_twice(
    daemon, cgroups, fault_report
):
    write_profile(daemon, cgroups.path("a"), "[Memory]\nFrequency=50", "implicit")
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=faults\nPeriod=7", "alias")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    run_sampled(cgroups, "a", "fault", 500)

    shared = only_sampler(daemon)
    assert shared["profiles"] == ["alias", "implicit", "sampled"]
    assert shared["request"]["period"] == 1 and "ask for different things" in notes(shared)
    assert events_in(fault_report()) == 500


def test_a_hold_leaves_software_samplers_running(daemon, cgroups, fault_report):
    daemon.start()
    assert daemon.connect().call("io.pmud.hardware.Hold", more=True)["continues"]
    run_sampled(cgroups, "a", "fault", 100)
    assert events_in(fault_report()) == 100


def test_status_and_check_describe_the_sections(daemon, cgroups, fault_report):
    write_profile(daemon, cgroups.path("a"), "[Stacks]\n[Branches]\nFilter=u\nPeriod=5000", "more")
    text = daemon.start("--sysfs", make_sysfs(daemon, "none")).pmuctl("status").stdout
    assert "Sampler of branches: unsupported: this host has no hardware PMU" in text
    assert "Sampler of stacks: sampling" in text and "49 a second on each CPU" in text
    assert "matches nothing" not in text

    (profile,) = pmuctl_json("check", daemon.profiles / "more.conf")["profiles"]
    assert profile["sampling"] == [
        {"kind": "branches", "period": 5000, "filter": "any,u"},
        {"kind": "stacks", "frequency": 49, "callGraph": "auto"},
    ]
    assert "one sample in 5,000 events" in pmuctl("check", daemon.profiles / "more.conf").stdout


@pytest.mark.parametrize(
    "parameters, culprit",
    [
        ({}, "cgroup"),
        ({"cgroup": ""}, "cgroup"),
        ({"cgroup": "/", "sinceMs": 0}, "sinceMs"),
        ({"cgroup": "/", "sinceMs": -1}, "sinceMs"),
        ({"cgroup": "/", "limit": 0}, "limit"),
    ],
)
def test_a_bad_parameter_is_named(daemon, parameters, culprit):
    reply = daemon.start().connect().call("io.pmud.reports.Stacks", parameters)
    assert reply["parameters"] == {"parameter": culprit}
