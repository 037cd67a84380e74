"""Holds: the daemon frees the hardware counters while another tool uses them.

The made-up "cpu" PMU has the software PMU's type, so its events count on any host and pmud takes
them for hardware ones. The guest's tests show that real counters come free.
"""

import signal
import socket
import subprocess

import pytest
from pytest import approx

from support.harness import (
    HANG_TIMEOUT_S,
    PMUCTL,
    WORKLOAD,
    both_backends,
    counters_of,
    either_signal,
    wait_for,
    write_tree,
)

pytestmark = both_backends

N = 5000


@pytest.fixture
def sysfs(daemon, cgroups, tmp_path):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "{cpu/config=5,name=hard/,page-faults}", "m = hard")
    return write_tree(tmp_path, {"bus/event_source/devices/cpu/type": 1})


def hold(daemon, purpose):
    client = daemon.connect()
    reply = client.call("io.pmud.hardware.Hold", {"purpose": purpose}, more=True)
    assert reply == {"parameters": {}, "continues": True}
    return client


def state(daemon):
    return daemon.read()[0]["counters"][0]["state"]


def holders(daemon):
    return [holder["purpose"] for holder in daemon.status()["holders"]]


def test_hardware_events_pause_and_software_events_go_on(daemon, cgroups, sysfs):
    daemon.start("--sysfs", sysfs)
    cgroups.run("a", "faults", N)
    holder = hold(daemon, "test")
    cgroups.run("a", "faults", N)
    reading = daemon.reading(cgroups.path("a"))
    hard, soft = reading["counters"]
    assert (hard["state"], hard["value"]) == ("paused", approx(N, rel=0.01))
    assert (soft["state"], soft["value"]) == ("counted", approx(2 * N, rel=0.01))
    assert "held by another tool" in hard["reason"] and reading["metrics"][0]["value"] is None

    holder.socket.close()
    wait_for(lambda: state(daemon) != "paused")
    cgroups.run("a", "faults", N)
    hard, soft = daemon.reading(cgroups.path("a"))["counters"]
    assert (hard["state"], hard["value"]) == ("partial", approx(2 * N, rel=0.01))
    assert hard["missedNs"] > 0 and "held by another tool" in hard["reason"]
    assert (soft["state"], soft["value"]) == ("counted", approx(3 * N, rel=0.01))


def test_a_cgroup_that_was_idle_through_a_hold_lacks_nothing(daemon, sysfs):
    daemon.start("--sysfs", sysfs).pmuctl("hold", "--", "true")
    wait_for(lambda: state(daemon) == "counted")


def test_a_holder_that_has_stopped_writing_holds_until_it_closes(daemon, sysfs):
    holder = hold(daemon.start("--sysfs", sysfs), "test")
    holder.socket.shutdown(socket.SHUT_WR)
    assert holders(daemon) == ["test"] and state(daemon) == "paused"
    holder.socket.close()
    wait_for(lambda: state(daemon) == "counted")


def test_a_cgroup_made_under_a_hold_is_counted_after_it(daemon, cgroups, sysfs):
    holder = hold(daemon.start("--sysfs", sysfs), "test")
    cgroups.make("b")
    daemon.reload()
    assert daemon.counter(cgroups.path("b"), "hard")["state"] == "paused"
    holder.socket.close()
    wait_for(lambda: state(daemon) != "paused")
    cgroups.run("b", "faults", N)
    assert daemon.counter(cgroups.path("b"), "hard")["value"] == approx(N, rel=0.01)


def test_holds_nest_and_status_names_each(daemon, sysfs):
    daemon.start("--sysfs", sysfs)
    outer, inner = hold(daemon, "outer \x1b[31m"), hold(daemon, "é" * 60)
    assert holders(daemon) == ["outer \x1b[31m", "é" * 50]
    assert "outer %1B[31m" in daemon.pmuctl("status").stdout
    outer.socket.close()
    wait_for(lambda: len(holders(daemon)) == 1)
    assert state(daemon) == "paused"
    inner.socket.close()
    wait_for(lambda: state(daemon) == "counted")


@either_signal
def test_a_hold_outlasts_a_restart(manager, daemon, cgroups, sysfs, end):
    manager.start("--sysfs", sysfs)
    cgroups.run("a", "faults", N)
    staying, leaving = hold(daemon, "a: b"), hold(daemon, "leaves meanwhile")
    before = daemon.status()["holders"]
    daemon.read()
    manager.end(end)
    leaving.socket.close()
    cgroups.run("a", "faults", N)

    manager.start("--sysfs", sysfs)
    wait_for(lambda: daemon.status()["holders"] == before[:1])
    assert state(daemon) == "paused"
    staying.socket.close()
    wait_for(lambda: state(daemon) == "partial")
    cgroups.run("a", "faults", N)
    assert daemon.counter(cgroups.path("a"), "hard")["value"] == approx(2 * N, rel=0.01)


def test_pmuctl_holds_for_as_long_as_its_command_runs(daemon, cgroups, sysfs):
    daemon.start("--sysfs", sysfs)
    daemon.pmuctl("hold", "--", WORKLOAD, cgroups.directory / "a", "faults", str(N))
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert counters["hard"]["value"] is None
    assert counters["page-faults"]["value"] == approx(N, rel=0.01)
    shown = daemon.pmuctl("hold", "--", PMUCTL, "--socket", daemon.socket, "status").stdout
    assert "PMU held by:" in shown


@pytest.mark.parametrize(
    "command, status",
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["/no/such"], 127)],
)
def test_pmuctl_passes_the_commands_status_on(daemon, sysfs, command, status):
    daemon.start("--sysfs", sysfs).pmuctl("hold", "--", *command, status=status)
    wait_for(lambda: not holders(daemon))


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_hold_ends_with_pmuctl(daemon, sysfs, number, status):
    daemon.start("--sysfs", sysfs)
    command = [PMUCTL, "--socket", daemon.socket, "hold", "--", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert [holder["pid"] for holder in daemon.status()["holders"]] == [process.pid]
        process.send_signal(number)
        assert process.wait(HANG_TIMEOUT_S) == status
        wait_for(lambda: state(daemon) == "counted")
