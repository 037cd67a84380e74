"""What the released daemon left with systemd is taken over whole."""

import signal

import pytest
from pytest import approx

from support import harness
from support.harness import (
    backends,
    both_backends,
    counters_of,
    either_signal,
    wait_for,
    write_tree,
)
from support.released import released_pmud

N = 10000
# "hard" is on a made-up core PMU, and counts minor faults.
EVENTS = "page-faults,cpu-clock,context-switches,cpu/config=5,name=hard/"


@pytest.fixture
def start(manager, daemon, cgroups, tmp_path):
    """The released daemon is running, and a has taken N faults. Gives a way to start ours."""
    sysfs = write_tree(tmp_path, {"bus/event_source/devices/cpu/type": 1})
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), EVENTS, "m = hard")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "PMUD", released_pmud())
        manager.start("--sysfs", sysfs)
    assert "hiddenSwitches" not in daemon.status()
    cgroups.run("a", "faults", N)
    return lambda: manager.start("--sysfs", sysfs)


def figures(daemon, **parameters):
    keys = "value", "raw", "enabledNs", "runningNs", "sinceNs"
    return {
        (r["cgroup"], r["cgroupId"], r.get("gone"), r.get("cpu"), c["event"]): [c[k] for k in keys]
        for r in daemon.read(**parameters)
        for c in r["counters"]
        if c["value"]
    }


def faults(daemon):
    return {r["cgroup"]: r["counters"][0]["value"] for r in daemon.read()}


@both_backends
@either_signal
def test_every_figure_is_the_same_after_the_upgrade(manager, daemon, cgroups, start, end):
    cgroups.make("ended")
    cgroups.run("ended", "faults", N)
    cgroups.remove("ended")
    before = figures(daemon), figures(daemon, perCpu=True)
    assert faults(daemon) == {cgroups.path(name): approx(N, rel=0.05) for name in ("a", "ended")}
    manager.end(end)
    start()
    assert (figures(daemon), figures(daemon, perCpu=True)) == before
    assert "dropping" not in daemon.log()

    # The totals go on, through a restart of the new daemon too.
    first = daemon.counter(cgroups.path("a"), "hard")
    cgroups.run("a", "faults", N)
    daemon.read()
    manager.end(end)
    counter = start().counter(cgroups.path("a"), "hard")
    assert counter["value"] - first["value"] == approx(N, rel=0.01)
    assert counter["sinceNs"] == first["sinceNs"]
    assert counter["state"] == {"shared": "counted", "kernel": "partial"}[daemon.backend]


@backends("shared")
@either_signal
def test_what_the_released_hook_counted_meanwhile_is_kept(manager, daemon, cgroups, start, end):
    before = faults(daemon)[cgroups.path("a")]
    manager.end(end)
    old_names = {name for name in manager.names() if name.startswith("hook-")}
    cgroups.make("a/child", "brief", "new")
    for name in "a/child", "brief", "new":
        cgroups.run(name, "faults", N)
    cgroups.remove("a/child", "brief")

    # The released hook gives a task its neighbour's faults too, where a switch is hidden.
    found = faults(start())
    found[cgroups.path("a")] -= before
    assert set(found) == {cgroups.path(name) for name in ("a", "brief", "new")}
    assert all(N <= value < 1.5 * N for value in found.values()), found
    counters = [c for r in daemon.read() for c in r["counters"]]
    assert {(c["state"], c["missedNs"]) for c in counters} == {("counted", 0)}
    assert old_names and not old_names & set(manager.names())


@both_backends
def test_a_hold_and_its_gap_outlast_the_upgrade(manager, daemon, cgroups, start):
    holder = daemon.connect()
    holder.call("io.pmud.hardware.Hold", {"purpose": "test"}, more=True)
    cgroups.run("a", "faults", N)
    before = daemon.status()["holders"], daemon.counter(cgroups.path("a"), "hard")["value"]
    manager.end(signal.SIGTERM)
    counter = start().counter(cgroups.path("a"), "hard")
    assert (daemon.status()["holders"], counter["value"]) == before
    assert counter["state"] == "paused"

    holder.socket.close()
    wait_for(lambda: not daemon.status()["holders"])
    cgroups.run("a", "faults", N)
    reading = daemon.reading(cgroups.path("a"))
    counter = counters_of(reading)["hard"]
    assert (counter["state"], counter["value"] - before[1]) == ("partial", approx(N, rel=0.01))
    assert reading["metrics"][0]["value"] == approx(N, rel=0.01)


@both_backends
def test_the_last_good_profile_outlasts_the_upgrade(manager, daemon, cgroups, start):
    before = figures(daemon)
    manager.end(signal.SIGTERM)
    (daemon.profiles / "p.conf").write_text("[Match\n")
    assert figures(start()) == before
    assert daemon.profile_status("p")["state"] == "stale"
