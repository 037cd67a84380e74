"""A metric comes back after time was missed, over the time since.

As in test_hold.py, the made-up "cpu" PMU has the software PMU's type, so "hard" counts minor faults
and is paused by a hold like a hardware event.
"""

import signal
import time

import pytest
from pytest import approx

from support.harness import CPUS, WORKLOAD, backends, both_backends, wait_for, write_tree

N = 5000


@pytest.fixture
def arguments(daemon, cgroups, tmp_path):
    cgroups.make("a", "b")
    metrics = "hard_faults = hard", "ratio = hard / faults", "soft_faults = faults"
    daemon.write("p", cgroups.path("*"), "cpu/config=5,name=hard/,faults", *metrics)
    return "--sysfs", write_tree(tmp_path, {"bus/event_source/devices/cpu/type": 1})


def metrics(daemon, path):
    return {metric["name"]: metric for metric in daemon.reading(path)["metrics"]}


def work_under_a_hold(daemon, cgroups):
    daemon.pmuctl("hold", "--", WORKLOAD, cgroups.directory / "a", "faults", str(N), str(CPUS[0]))
    # Unlike a reading, this cannot be what gives the metrics their new start.
    wait_for(lambda: not daemon.call("io.pmud.status.GetHealth")["holders"])


def overflow_the_ring_buffer(cgroups, parent):
    for name in ["x" * 250] * 2000 + ["x"] * 10:
        cgroups.make(f"{parent}/{name}")
        cgroups.remove(f"{parent}/{name}")


@both_backends
def test_after_each_hold_a_metric_covers_the_time_since(daemon, cgroups, arguments):
    daemon.start(*arguments)
    for runs in 1, 2:
        cgroups.run("a", "faults", N)
        cgroups.run("b", "faults", N)
        held = time.time_ns()
        work_under_a_hold(daemon, cgroups)
        released = time.time_ns()
        cgroups.run("a", "faults", 3 * N)

        found = metrics(daemon, cgroups.path("a"))
        assert found["hard_faults"]["value"] == approx(3 * N, rel=0.01)
        assert found["ratio"]["value"] == approx(1, rel=0.01)
        assert held < found["ratio"]["sinceNs"] < released
        assert found["soft_faults"] == {"name": "soft_faults", "value": approx(5 * N * runs, 0.01)}
        assert daemon.counter(cgroups.path("a"), "hard")["state"] == "partial"

        # This one was idle meanwhile.
        found = metrics(daemon, cgroups.path("b"))
        assert found["hard_faults"] == {"name": "hard_faults", "value": approx(runs * N, rel=0.01)}
    assert "since" in daemon.pmuctl("read", cgroups.path("a")).stdout


@both_backends
def test_each_cpu_gets_its_metric_back(daemon, cgroups, arguments):
    daemon.start(*arguments)
    work_under_a_hold(daemon, cgroups)
    cgroups.run("a", "faults", N, cpu=CPUS[-1])
    (reading,) = [
        r for r in daemon.read(cgroup=cgroups.path("a"), perCpu=True) if r["cpu"] == CPUS[-1]
    ]
    assert reading["metrics"][0]["value"] == approx(N, rel=0.01)


@both_backends
def test_final_totals_keep_the_metric(daemon, cgroups, arguments):
    daemon.start(*arguments)
    work_under_a_hold(daemon, cgroups)
    cgroups.run("a", "faults", 2 * N)
    cgroups.remove("a")
    assert metrics(daemon, cgroups.path("a"))["hard_faults"]["value"] == approx(2 * N, rel=0.01)


@both_backends
def test_a_metric_comes_back_after_a_restart(manager, daemon, cgroups, arguments):
    manager.start(*arguments)
    work_under_a_hold(daemon, cgroups)
    manager.end(signal.SIGTERM)
    manager.start(*arguments)
    cgroups.run("a", "faults", 2 * N)
    assert metrics(daemon, cgroups.path("a"))["hard_faults"]["value"] == approx(2 * N, rel=0.01)


@backends("shared")
@pytest.mark.parametrize("lost", ["a/x", "a/x/y/z"])
def test_lost_cgroup_records_mark_only_the_cgroups_above_what_was_lost(
    daemon, cgroups, arguments, lost
):
    daemon.start(*arguments)
    cgroups.run("b", "faults", N)
    daemon.process.send_signal(signal.SIGSTOP)
    overflow_the_ring_buffer(cgroups, "b")
    cgroups.make(lost)
    cgroups.run(lost, "faults", N)
    cgroups.remove(*(lost[:end] for end in range(len(lost), 1, -2)))
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.counter(cgroups.path("a"), "hard")["state"] == "partial")
    cgroups.run("a", "faults", 2 * N)

    found = metrics(daemon, cgroups.path("a"))["hard_faults"]
    assert found["value"] == approx(2 * N, rel=0.01) and "sinceNs" in found
    bystander = daemon.reading(cgroups.path("b"))
    assert [(c["state"], c["missedNs"]) for c in bystander["counters"]] == [("counted", 0)] * 2
    assert bystander["metrics"][0] == {"name": "hard_faults", "value": approx(N, rel=0.01)}
