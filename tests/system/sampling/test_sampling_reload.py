"""What a reload does to the samplers and to the samples that are stored."""

import subprocess

import pytest

from support.harness import CPUS
from support.sampling import (
    EVERY_FAULT,
    SAMPLED,
    SampledProcess,
    events_in,
    not_sampled_reason,
    notes,
    run_sampled,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


def test_a_reload_that_changes_the_rate_keeps_the_stored_samples(daemon, cgroups, fault_report):
    daemon.start()
    workload = SampledProcess(cgroups, "a")
    workload.do("pin", CPUS[0])
    workload.do("fault", 1000)
    sections = "[Memory]\nEvent=page-faults\nPeriod=4\n[Stacks]"
    write_profile(daemon, cgroups.path("a"), sections, "renamed")
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()
    assert events_in(fault_report()) == 1000
    workload.do("fault", 8000)
    assert events_in(fault_report()) == pytest.approx(9000, rel=0.05)


def test_a_reload_that_changes_nothing_misses_no_sample(daemon, cgroups, fault_report):
    daemon.start()
    busy = subprocess.Popen([SAMPLED, "join", cgroups.directory / "a", "steady", "20000"])
    cgroups.processes.append(busy)
    while busy.poll() is None:
        daemon.reload()
    assert events_in(fault_report()) == 20000


def test_a_reload_drops_the_stored_samples_of_a_cgroup_that_is_no_longer_matched(
    daemon, cgroups, fault_report
):
    cgroups.make("a2")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100)
    run_sampled(cgroups, "a2", "fault", 200)
    write_profile(daemon, cgroups.path("a2"), EVERY_FAULT)
    daemon.reload()
    assert "is not sampled" in not_sampled_reason(daemon, "Memory", cgroups.path("a"))
    assert sampling_status(daemon)["history"]["samples"] == fault_report("a2")["samples"] >= 200


def test_two_events_are_never_added_up_and_each_can_be_asked_for(daemon, cgroups, fault_report):
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100)
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=minor-faults\nPeriod=1")
    daemon.reload()
    run_sampled(cgroups, "a", "fault", 300)

    assert events_in(fault_report()) == 300 and "page-faults are left out" in notes(fault_report())
    assert events_in(fault_report(event="page-faults")) == 100
    assert "no samples of cycles" in not_sampled_reason(
        daemon, "Memory", cgroups.path("a"), event="cycles"
    )
