"""Sampling at the limits on ring buffers, CPU time, locked memory and descriptors."""

import os
import resource
import signal

import pytest

from support.harness import CPUS, perf_event_paranoid
from support.sampling import (
    SampledProcess,
    configure,
    events_in,
    notes,
    only_sampler,
    run_sampled,
    sampling_status,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


def test_what_a_full_ring_loses_is_counted(daemon, cgroups, fault_report):
    daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    run_sampled(cgroups, "a", "pin", CPUS[0], "fault", 100_000)
    daemon.process.send_signal(signal.SIGCONT)
    sampling_status(daemon)
    run_sampled(cgroups, "a", "pin", CPUS[0], "fault", 1)

    result = fault_report()
    assert 0 < result["samples"] < 100_000 <= result["samples"] + result["lost"]
    assert only_sampler(daemon)["lost"] >= result["lost"]
    assert "the host's samples" in notes(result)
    assert " samples, at most " in daemon.pmuctl("report", "memory", cgroups.path("a")).stdout


def test_over_its_cpu_budget_it_slows_down_and_the_weights_still_add_up(
    daemon, cgroups, fault_report
):
    configure(daemon, CPUBudget="0.05%")
    daemon.start()
    workload = SampledProcess(cgroups, "a")
    workload.do("pin", CPUS[0])
    pages = 0
    while (slowdown := only_sampler(daemon)["slowdown"]) == 1:
        workload.do("steady", 30_000)
        pages += 30_000
        assert pages < 900_000
    workload.do("fault", 60_000)
    pages += 60_000

    result = fault_report()
    assert result["samples"] <= pages - 60_000 + 2 * 60_000 / slowdown + 1000
    assert result["samples"] < result["events"]
    # Each switch of tasks can move up to a period to or from a neighbour.
    slack = max(0.05 * pages, 20 * only_sampler(daemon)["slowdown"])
    assert events_in(result) == pytest.approx(pages, abs=slack)
    assert "CPUBudget=" in notes(result) and len(result["sources"]) == 1


def test_under_a_limit_on_locked_memory_the_rings_shrink_and_it_says_so(
    daemon, cgroups, fault_report
):
    if perf_event_paranoid() < 0:
        pytest.skip("this host puts no limit on rings")
    daemon.start(
        wrapper=["setpriv", "--bounding-set=-ipc_lock"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 20, 1 << 20)),
    )
    run_sampled(cgroups, "a", "fault", 100)
    assert (only_sampler(daemon)["state"], only_sampler(daemon)["rings"]) == (
        "sampling",
        os.cpu_count(),
    )
    assert "LimitMEMLOCK=" in sampling_status(daemon)["problems"][0]
    assert events_in(fault_report()) == 100


def test_counters_that_run_out_of_descriptors_leave_sampling_its_own(daemon, cgroups, fault_report):
    limit = 128 + 16 * os.cpu_count()
    cgroups.make(*(f"b{i}" for i in range(limit)))
    daemon.write("greedy", cgroups.path("b*"), "page-faults")
    daemon.start(
        "--backend=kernel",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    run_sampled(cgroups, "a", "fault", 100)
    assert daemon.status()["descriptors"]["needed"] > limit
    assert events_in(fault_report()) == 100
    # Clients have a quarter of the limit, and none of it has been taken.
    assert len(daemon.descriptors()) <= limit - limit // 4
