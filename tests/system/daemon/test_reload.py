"""Reloading applies the difference, and nothing else."""

import os
import signal

import pytest
from pytest import approx

from support.harness import both_backends, counters_of, wait_for

pytestmark = both_backends

N = 10000


@pytest.fixture
def running(daemon, cgroups):
    """The cgroup a, with N faults counted by the profile p."""
    daemon.write("p", cgroups.path("a"), "page-faults,context-switches")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    return cgroups.path("a")


def test_an_untouched_counter_keeps_its_total_and_a_new_one_starts_at_zero(
    daemon, cgroups, running
):
    before = daemon.counter(running)
    daemon.write("p", running, "minor-faults,page-faults")
    daemon.pmuctl("reload")
    counters = counters_of(daemon.reading(running))
    assert list(counters) == ["minor-faults", "page-faults"]
    assert counters["page-faults"] == before
    assert counters["minor-faults"]["value"] == 0
    assert counters["minor-faults"]["sinceNs"] > before["sinceNs"]

    cgroups.run("a", "faults", N)
    values = [c["value"] for c in daemon.reading(running)["counters"]]
    assert values == approx([N, 2 * N], rel=0.01)


def test_regrouping_in_mid_run_loses_next_to_nothing(daemon, cgroups, running):
    # If the daemon were preempted between old and new events, a whole time slice would be lost.
    os.sched_setscheduler(daemon.process.pid, os.SCHED_FIFO, os.sched_param(2))
    work = cgroups.start("a", "faults", 20 * N)
    rounds = 0
    while work.poll() is None or rounds < 2:
        daemon.write("p", running, ["{cs,page-faults}", "page-faults"][rounds % 2])
        daemon.reload()
        rounds += 1
    counter = daemon.counter(running)
    assert (counter["state"], counter["value"]) == ("counted", approx(21 * N, rel=0.01))


def test_a_name_that_now_means_another_event_starts_afresh(daemon, running):
    daemon.write("p", running, "page-faults/name=x/")
    daemon.reload()
    since = daemon.counter(running, "x")["sinceNs"]
    daemon.write("p", running, "context-switches/name=x/")
    daemon.reload()
    assert daemon.counter(running, "x")["sinceNs"] > since


def test_a_ratio_of_an_old_and_a_new_counter_covers_the_time_they_share(daemon, cgroups, running):
    daemon.write("p", running, "page-faults,minor-faults", "share = minor-faults / page-faults")
    daemon.reload()
    cgroups.run("a", "faults", N)
    (metric,) = daemon.reading(running)["metrics"]
    assert metric["value"] == approx(1, rel=0.01)
    assert metric["sinceNs"] >= daemon.counter(running, "minor-faults")["sinceNs"]

    daemon.write("p", running, "page-faults,minor-faults,cs", "share = minor-faults / page-faults")
    daemon.reload()
    assert daemon.reading(running)["metrics"] == [metric]


def test_a_broken_file_leaves_its_last_good_version_running(daemon, cgroups, running):
    (daemon.profiles / "p.conf").write_text("[Match]\nCGroup=/x\n[Count]\nEvnts=cs\n")
    daemon.write("q", running, "minor-faults")
    complaint = daemon.pmuctl("reload", status=1).stderr
    assert "p.conf:4: error: unknown key 'Evnts'; did you mean 'Events'?" in complaint
    assert "p.conf:4" in daemon.log() and "p.conf:4" in daemon.pmuctl("status").stdout
    assert daemon.profile_status("p")["state"] == "stale"

    cgroups.run("a", "faults", N)
    assert daemon.counter(running, profile="p")["value"] == approx(2 * N, rel=0.01)
    assert daemon.counter(running, "minor-faults", profile="q")["value"] == approx(N, rel=0.01)

    daemon.write("p", running, "page-faults")
    daemon.pmuctl("reload")
    assert daemon.counter(running, profile="p")["value"] == approx(2 * N, rel=0.01)


def test_a_file_that_is_broken_at_start_stops_no_other(daemon, cgroups):
    cgroups.make("a")
    (daemon.profiles / "bad.conf").write_bytes(b"\x00\x01")
    (daemon.profiles / "directory.conf").mkdir()
    (daemon.profiles / "ignored.conf.bak").write_text("nonsense")
    daemon.write("good", cgroups.path("a"), "page-faults")
    states = {p["name"]: p["state"] for p in daemon.start().status()["profiles"]}
    assert states == {"bad": "broken", "directory": "broken", "good": "active"}
    assert [r["profile"] for r in daemon.read()] == ["good"]


def test_a_directory_that_cannot_be_read_changes_no_profile(daemon, running):
    daemon.profiles.rename(daemon.directory / "aside")
    assert "no profile has changed" in daemon.pmuctl("reload", status=1).stderr
    daemon.profiles.write_text("no longer a directory")
    assert "no profile has changed" in daemon.pmuctl("reload", status=1).stderr
    assert daemon.counter(running)["value"] == approx(N, rel=0.01)
    daemon.profiles.unlink()


def test_broken_settings_leave_the_last_good_ones(daemon, cgroups, running):
    daemon.config.write_text("[Daemon]\nKeepGone=0\nMaxCGroups=many\n")
    assert "pmud.conf:3" in daemon.pmuctl("reload", status=1).stderr
    cgroups.remove("a")
    assert daemon.reading(running)["gone"]


@pytest.mark.parametrize("how", ["removed", "masked", "unmatched", "other-cpu"])
def test_a_profile_that_no_longer_applies_stops(daemon, running, how):
    file = daemon.profiles / "p.conf"
    text = file.read_text()
    file.unlink()
    if how == "masked":
        file.symlink_to("/dev/null")
    elif how == "unmatched":
        file.write_text(f"{text}[Match]\nExclude={running}\n")
    elif how == "other-cpu":
        file.write_text(f"{text}[Match]\nCPU=CentaurHauls-6-9\n")
    daemon.pmuctl("reload")
    assert daemon.read() == []
    # The shared events stay open for as long as a profile may match a new cgroup.
    if (how, daemon.backend) != ("unmatched", "shared"):
        assert daemon.status()["descriptors"]["used"] == 0


def test_sighup_reloads(daemon, cgroups, running):
    cgroups.make("b/c")
    daemon.write("q", cgroups.path("b/*"), "page-faults")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.read(cgroup=cgroups.path("b/c")))
    assert daemon.counter(running)["value"] == approx(N, rel=0.01)


def test_final_totals_outlast_a_reload(daemon, cgroups, running):
    cgroups.remove("a")
    daemon.write("p", running, "minor-faults")
    daemon.reload()
    assert daemon.counter(running)["value"] == approx(N, rel=0.01)


def test_a_watch_goes_on_through_a_reload(daemon, cgroups, running):
    client = daemon.connect()
    client.watch()
    daemon.write("p", running, "minor-faults,page-faults")
    daemon.reload()
    cgroups.run("a", "faults", N)
    cgroups.remove("a")

    seen = []
    while not (seen and seen[-1].get("gone")):
        seen += client.interval()["readings"]
    seen = [counters_of(reading) for reading in seen]
    assert sum(c["page-faults"]["value"] for c in seen) == approx(N, rel=0.01)
    # Its first interval holds only a part of that interval's events.
    assert next(c for c in seen if "minor-faults" in c)["minor-faults"]["state"] == "partial"
