"""The shared back end on a kernel that hides context switches from BPF.

The daemon is built with hiding-hook.bpf.c, and a task's name says which of its switches that hides.
The expected values are those of a second daemon, which uses the kernel back end.
"""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support import harness
from support.harness import (
    BUILD,
    CPUS,
    HANG_TIMEOUT_S,
    WORKLOAD,
    Daemon,
    backends,
    counters_of,
    socket_directory,
)

pytestmark = backends("shared")

HAS_TSC = Path("/sys/bus/event_source/devices/msr/events/tsc").exists()
EVENTS = "page-faults,minor-faults,context-switches,cpu-clock,page-faults:u,cpu-migrations"
EVENTS += ",msr/tsc,name=tsc/" * HAS_TSC
NAPS = 200
N = 5000


@pytest.fixture
def reference(daemon, cgroups, monkeypatch):
    """The running daemon with the kernel back end. The other one has yet to be started."""
    cgroups.make("a", "b", "idle")
    with socket_directory() as directory:
        made = Daemon(directory, "kernel")
        for each in made, daemon:
            each.write("p", cgroups.path("*"), EVENTS)
        made.start()
        monkeypatch.setattr(harness, "PMUD", BUILD / "tests/programs/pmud-hiding")
        yield made
        made.close()


@pytest.fixture
def start(cgroups, tmp_path):
    """Starts the workload under a name. All of them share one CPU."""

    def named(name, cgroup, kind, amount):
        if not (tmp_path / name).exists():
            (tmp_path / name).symlink_to(WORKLOAD)
        command = [tmp_path / name, cgroups.directory / cgroup, kind, str(amount), str(CPUS[-1])]
        cgroups.processes.append(subprocess.Popen(command))
        return cgroups.processes[-1]

    return named


def finish(*processes):
    assert [process.wait(HANG_TIMEOUT_S) for process in processes] == [0] * len(processes)


def both(daemon, reference, cgroup):
    return [counters_of(each.reading(cgroup)) for each in (daemon, reference)]


@pytest.mark.parametrize(
    "sleeper, neighbour",
    [
        ("hide-in", "plain"),
        ("hide-out", "plain"),
        ("hide-all", "plain"),
        ("plain", "hide-out"),
        ("plain", "hide-all"),
        ("hide-some", "hide-some"),
        ("hide-all", "hide-all"),
    ],
)
def test_a_sleeper_and_its_busy_neighbour_each_get_their_own(
    daemon, reference, cgroups, start, sleeper, neighbour
):
    daemon.start()
    finish(start(sleeper, "a", "fault-and-sleep", NAPS), start(neighbour, "b", "memory", 300))

    for name in "ab":
        ours, theirs = both(daemon, reference, cgroups.path(name))
        for event in "page-faults", "minor-faults", "context-switches":
            # The last switch of a task that has been reaped may be still to come.
            expected = approx(theirs[event]["value"], rel=0.01, abs=1)
            assert (event, ours[event]["state"], ours[event]["value"]) == (
                event,
                "counted",
                expected,
            )
        if ours["page-faults:u"]["state"] == "counted":
            assert ours["page-faults:u"]["value"] == approx(theirs["page-faults:u"]["value"], 0.01)
    assert daemon.counter(cgroups.path("a"))["value"] == approx(10 * NAPS, rel=0.01)
    idle = daemon.reading(cgroups.path("idle"))["counters"]
    assert {(counter["state"], counter["value"]) for counter in idle} == {("counted", 0)}


def test_a_sleeper_gets_its_run_time_and_not_the_time_that_it_slept(
    daemon, reference, cgroups, start
):
    daemon.start()
    finish(start("hide-in", "a", "fault-and-sleep", NAPS))
    used = int((cgroups.directory / "a/cpu.stat").read_text().split()[1]) * 1000
    assert daemon.counter(cgroups.path("a"), "cpu-clock")["value"] == approx(used, rel=0.25)


def test_an_event_that_no_task_accounts_for_is_partial(daemon, reference, cgroups, start):
    daemon.start()
    finish(start("hide-in", "a", "fault-and-sleep", NAPS))
    counter = daemon.counter(cgroups.path("a"), "page-faults:u")
    assert counter["state"] == "partial" and "hid context switches" in counter["reason"]


def test_one_hidden_switch_marks_nothing_in_a_long_total(daemon, reference, cgroups, start):
    daemon.start()
    finish(start("plain", "a", "compute", 500), start("plain", "a", "faults", 4 * N))
    finish(start("hide-out", "a", "faults", 10))
    ours, theirs = both(daemon, reference, cgroups.path("a"))
    for event in ["page-faults", "cpu-clock"] + ["tsc"] * HAS_TSC:
        # On a busy host the kernel may hide more switches, and a clock then says so.
        tolerance = 0.02 if ours[event]["state"] == "counted" else 0.1
        assert ours[event]["value"] == approx(theirs[event]["value"], rel=tolerance), ours
    assert ours["page-faults"]["state"] == "counted"
    assert daemon.status()["hiddenSwitches"] > 0


def test_a_time_slice_that_was_hidden_whole_is_found_while_its_task_sleeps(
    daemon, reference, cgroups, start
):
    daemon.start()
    os.waitpid(start("hide-all", "a", "stop", N).pid, os.WUNTRACED)
    counter = daemon.counter(cgroups.path("a"))
    assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.01))


def test_a_task_that_ends_unseen_is_in_the_final_totals(daemon, reference, cgroups, start):
    daemon.start()
    finish(start("hide-all", "a", "fault-and-sleep", 1), start("hide-all", "a", "faults", N))
    cgroups.remove("a")
    counter = daemon.counter(cgroups.path("a"))
    assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.01))


def test_work_from_before_a_move_stays_in_the_old_cgroup(daemon, reference, cgroups, start):
    daemon.start()
    work = start("hide-all", "a", "stop", N)
    os.waitpid(work.pid, os.WUNTRACED)
    (cgroups.directory / "b/cgroup.procs").write_text(str(work.pid))
    work.send_signal(signal.SIGCONT)
    finish(work)
    assert daemon.counter(cgroups.path("a"))["value"] == approx(N, rel=0.01)
    assert (daemon.counter(cgroups.path("b"))["value"] or 0) < N / 100


@pytest.mark.parametrize("name", ["hide-in", "hide-out"])
def test_pages_that_are_mapped_ahead_are_not_taken_for_faults(
    daemon, reference, cgroups, start, name
):
    daemon.start()
    finish(start("plain", "a", "faults", N))
    finish(start(name, "a", "populate", N))
    counter = daemon.counter(cgroups.path("a"))
    assert counter["state"] != "counted" or counter["value"] == approx(N, rel=0.01)


def test_the_root_has_every_fault_once(daemon, reference, cgroups, start):
    for each in daemon, reference:
        each.write("root", "/", "page-faults")
    reference.reload()
    daemon.start()

    def read(*order):
        return [each.counter("/")["value"] for each in order]

    # The rest of the host goes on, so the reference brackets the interval from both sides.
    before = read(reference, daemon, reference)
    finish(start("hide-all", "a", "faults", 10 * N), start("hide-some", "b", "memory", 100))
    after = read(reference, daemon, reference)
    assert 0.99 * (after[0] - before[2]) <= after[1] - before[1] <= 1.01 * (after[2] - before[0])


def test_status_counts_the_hidden_switches(daemon, reference, cgroups, start):
    before = daemon.start().status()["hiddenSwitches"]
    finish(start("hide-out", "a", "sleepy", NAPS))
    daemon.write("q", cgroups.path("*"), "major-faults")
    daemon.reload()
    assert daemon.status()["hiddenSwitches"] - before >= NAPS
    assert "Hidden switches:" in daemon.pmuctl("status").stdout
    assert reference.status()["hiddenSwitches"] == 0


def test_a_partial_state_outlasts_a_restart(manager, daemon, reference, cgroups, start):
    manager.start()
    finish(start("hide-in", "a", "fault-and-sleep", NAPS))
    before = daemon.counter(cgroups.path("a"), "page-faults:u")
    manager.end(signal.SIGTERM)
    assert manager.start().counter(cgroups.path("a"), "page-faults:u") == before
    assert before["state"] == "partial"


def test_the_hook_loads_with_as_many_events_as_it_takes(daemon, reference, cgroups):
    if not HAS_TSC:
        pytest.skip("this host has no msr PMU")
    events = [f"msr/tsc,config1={i},name=e{i}/" for i in range(64)]
    daemon.write("p", cgroups.path("*"), ",".join(events))
    assert daemon.start().profile_status("p")["backend"] == "shared"
