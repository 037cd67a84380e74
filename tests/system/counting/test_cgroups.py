"""Following cgroups as they come and go."""

import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from support.harness import backends, both_backends, wait_for

N = 5000


def paths(daemon, **parameters):
    return [r["cgroup"] for r in daemon.read(**parameters) if not r.get("gone")]


def watches(daemon):
    infos = Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir()
    return sum(info.read_text().count("inotify wd:") for info in infos)


@both_backends
def test_a_removed_cgroup_keeps_its_final_totals(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    cgroups.remove("a")
    reading = daemon.reading(cgroups.path("a"))
    assert reading["gone"] is True
    assert reading["counters"][0]["value"] == approx(N, rel=0.01)
    assert sum(r["counters"][0]["value"] for r in daemon.read(perCpu=True)) == approx(N, rel=0.01)


@both_backends
def test_a_new_cgroup_at_an_old_path_is_a_new_identity(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("a")
    first_id = (cgroups.directory / "a").stat().st_ino
    cgroups.run("a", "faults", N)

    # Stopped, so that it finds the path in place and has only the ID to go by.
    daemon.process.send_signal(signal.SIGSTOP)
    cgroups.remove("a")
    cgroups.make("a")
    daemon.process.send_signal(signal.SIGCONT)
    daemon.read()
    cgroups.run("a", "faults", 2 * N)

    found = {r["cgroupId"]: (r.get("gone"), r["counters"][0]["value"]) for r in daemon.read()}
    assert found == {
        first_id: (True, approx(N, rel=0.01)),
        (cgroups.directory / "a").stat().st_ino: (None, approx(2 * N, rel=0.01)),
    }


@both_backends
def test_final_totals_go_after_keep_gone(daemon, cgroups):
    daemon.config.write_text("[Daemon]\nKeepGone=1s\n")
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.remove("a")
    removed = time.monotonic()
    assert daemon.reading(cgroups.path("a"))["gone"]
    wait_for(lambda: not daemon.read())
    assert time.monotonic() - removed >= 0.99


@both_backends
def test_churn_leaks_nothing_and_keeps_the_newest_4096(daemon, cgroups):
    daemon.write("p", cgroups.path("*/**"), "page-faults")
    daemon.start()
    before = daemon.perf_descriptors(), watches(daemon)
    for batch in range(21):
        names = [f"c{batch}-{i}" for i in range(200)]
        cgroups.make(*names)
        daemon.read(cgroup="/nothing")
        cgroups.remove(*names)
    gone = {r["cgroup"] for r in daemon.read()}
    assert len(gone) == 4096
    assert cgroups.path("c20-199") in gone and cgroups.path("c0-0") not in gone
    assert (daemon.perf_descriptors(), watches(daemon)) == before


@backends("kernel")
def test_a_new_cgroup_is_opened_though_no_client_asks(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    before = daemon.start().perf_descriptors()
    cgroups.make("a")
    wait_for(lambda: daemon.perf_descriptors() > before)
    cgroups.remove("a")
    wait_for(lambda: daemon.perf_descriptors() == before)


@backends("kernel")
def test_an_overflow_of_notifications_is_repaired_by_a_rescan(daemon, cgroups):
    queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue > 100000:
        pytest.skip("the queue is too long to overflow")
    cgroups.make("old.service")
    daemon.write("p", cgroups.path("*.service"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    for _ in range(queue // 2 + 1):
        cgroups.make("noise")
        cgroups.remove("noise")
    cgroups.remove("old.service")
    cgroups.make("new.service")
    daemon.process.send_signal(signal.SIGCONT)

    found = {r["cgroup"]: r.get("gone") for r in daemon.read()}
    assert found == {cgroups.path("old.service"): True, cgroups.path("new.service"): None}
    assert daemon.status()["cgroups"]["overflows"] == 1


@backends("kernel")
def test_only_directories_that_can_hold_a_match_are_watched(daemon, cgroups):
    cgroups.make(*(f"other/{i}" for i in range(20)), "a/x")
    daemon.write("p", cgroups.path("a/*"), "page-faults")
    # The root, the test's directory, and a.
    assert watches(daemon.start()) == 3


@both_backends
def test_a_query_takes_a_path_a_glob_or_a_unit(daemon, cgroups):
    cgroups.make("x-a\\x2db.service", "x-c.service", "d.scope")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    first, second = cgroups.path("x-a\\x2db.service"), cgroups.path("x-c.service")
    assert paths(daemon, cgroup=first) == [first]
    assert paths(daemon, cgroup=cgroups.path("x-*")) == [first, second]
    assert paths(daemon, cgroup="x-c.service") == paths(daemon, cgroup="x-c") == [second]
    assert paths(daemon, cgroup="/no/such/cgroup") == []


@pytest.mark.parametrize(
    "name, written",
    [
        (b'a "quoted" name', 'a "quoted" name'),
        (b"caf\xc3\xa9", "café"),
        (b"latin\xe9", "latin%E9"),
        (b"latin%E9", "latin%25E9"),
        (b"100%", "100%"),
        (b"red\x1b[31m", "red\x1b[31m"),
        (b"x" * 255, "x" * 255),
    ],
    ids=["quotes", "utf8", "invalid", "like-an-escape", "percent", "control", "long"],
)
@both_backends
def test_an_odd_name_stays_text_and_can_be_asked_for(daemon, cgroups, name, written):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make(os.fsdecode(name), "other")
    assert paths(daemon, cgroup=cgroups.path(written)) == [cgroups.path(written)]
    table = daemon.pmuctl("read", cgroups.path(written)).stdout
    assert "page-faults" in table and "\x1b" not in table


@both_backends
def test_status_says_which_selector_matches_nothing(daemon, cgroups):
    cgroups.make("a")
    text = f"[Match]\nCGroup={cgroups.path('a')}\nUnit=absent.service\n[Count]\nEvents=cs\n"
    (daemon.profiles / "p.conf").write_text(text)
    selectors = daemon.start().profile_status("p")["selectors"]
    assert [(s["line"], s["cgroups"]) for s in selectors] == [(2, 1), (3, 0)]
    (line,) = [line for line in daemon.pmuctl("status").stdout.splitlines() if "absent" in line]
    assert "matches nothing" in line


@both_backends
def test_cgroups_past_the_limit_are_reported_and_counted_once_there_is_room(daemon, cgroups):
    daemon.config.write_text("[Daemon]\nMaxCGroups=2\n")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("a", "b", "c")
    assert paths(daemon) == [cgroups.path("a"), cgroups.path("b")]
    (message,) = [p["message"] for p in daemon.status()["problems"] if p["severity"] == "error"]
    assert "MaxCGroups=2" in message and cgroups.path("c") in message and message in daemon.log()
    cgroups.remove("a")
    wait_for(lambda: paths(daemon) == [cgroups.path("b"), cgroups.path("c")])
    assert not any("MaxCGroups" in p["message"] for p in daemon.status()["problems"])
