"""The history's counters are the differences of Read, whatever happens in between."""

import base64
import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from pytest import approx

from support.harness import (
    BUILD,
    backends,
    both_backends,
    counters_of,
    metrics_of,
    tool,
    wait_for,
    wait_for_exit,
)
from support.history_store import (
    QUERY,
    S,
    gaps_of,
    in_another_boot,
    keep_history,
    query,
    query_with,
    readings_of,
    store_status,
    total,
    wait_for_tick,
    wait_until_written,
    writer_of,
)
from support.tenants import ALICE, BOB, DENIED, STRANGER, ClientInCGroup, connect_as

N = 2000
EVENTS = "page-faults,cpu-clock,context-switches"
HOUR = 3600


@pytest.fixture
def a(daemon, cgroups):
    """The path of a cgroup that will be counted."""
    keep_history(daemon)
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), EVENTS, "twice = 2 * page\\-faults")
    return cgroups.path("a")


@both_backends
def test_sums_over_any_steps_are_the_totals_of_read(daemon, cgroups, a):
    cgroups.make("idle")
    daemon.start()
    for _ in range(3):
        cgroups.run("a", "faults", N)
        wait_for_tick(daemon)
    cgroups.run("a", "faults", N)
    expected = counters_of(daemon.reading(a))
    assert expected["page-faults"]["value"] == approx(4 * N, rel=0.05)

    for step in ({}, {"stepNs": S // 4}, {"stepNs": 7 * S}, {"maxIntervals": 2}, {"whole": True}):
        answer = query(daemon, cgroup=a, **step)
        assert gaps_of(answer) == []
        for event, counter in expected.items():
            for member in ("value", "raw", "enabledNs", "runningNs"):
                assert total(answer, event, member) == counter[member], (step, event, member)
    (whole,) = readings_of(answer)
    assert metrics_of(whole) == {"twice": 2 * expected["page-faults"]["value"]}

    idle = query(daemon, cgroup=cgroups.path("id*"))
    assert len(idle["intervals"]) > 3
    assert {(c["state"], c["value"]) for r in readings_of(idle) for c in r["counters"]} == {
        ("counted", 0)
    }


def test_a_window_has_its_own_phase_and_a_removed_cgroup_its_last_counts(daemon, cgroups, a):
    keep_history(daemon, KeepGone="0")
    daemon.start()
    cgroups.run("a", "faults", N)
    wait_for_tick(daemon)
    middle = time.time_ns()
    wait_for_tick(daemon)
    cgroups.make("brief.service")
    cgroups.run("a", "faults", 3 * N)
    cgroups.run("brief.service", "faults", N)
    cgroups.remove("brief.service")
    wait_for(lambda: len(daemon.read()) == 1)

    assert total(query(daemon, cgroup=a, toNs=middle)) == approx(N, rel=0.05)
    assert total(query(daemon, cgroup=a, fromNs=middle)) == approx(3 * N, rel=0.05)
    for _ in range(2):
        brief = query(daemon, cgroup="brief.service")
        assert total(brief) == approx(N, rel=0.05)
        assert [r.get("gone") for r in readings_of(brief) if "gone" in r] == [True]
        wait_for_tick(daemon)

    before = query(daemon, cgroup=a, toNs=middle - HOUR * S)
    assert before["intervals"] == [] and before["known"] and before["oldestNs"] < middle
    assert not query(daemon, cgroup="/never")["known"]
    for name, value in (("fromNs", -1), ("toNs", 0), ("stepNs", 0), ("cgroup", "")):
        assert daemon.connect().call(QUERY, {name: value})["parameters"] == {"parameter": name}


def test_states_and_metrics_are_those_of_the_time(daemon, cgroups, a):
    daemon.write("p", cgroups.path("*"), "page-faults,nosuch/config=1/", "m = page\\-faults")
    daemon.start()
    cgroups.run("a", "faults", N)
    live = daemon.reading(a)
    daemon.write("p", cgroups.path("*"), "page-faults,cpu-clock", "other = 1")
    daemon.reload()
    cgroups.run("a", "faults", N)

    readings = readings_of(query(daemon, cgroup=a))
    assert live["counters"][1]["state"] == "unsupported"
    assert readings[0]["counters"][1] == live["counters"][1]
    assert (list(metrics_of(readings[0])), list(metrics_of(readings[-1]))) == (["m"], ["other"])
    (whole,) = readings_of(query(daemon, cgroup=a, whole=True))
    assert whole["counters"][0]["value"] == daemon.counter(a)["value"]
    assert whole["counters"][1]["state"] == "partial"


@both_backends
def test_a_restart_costs_nothing(manager, daemon, cgroups, a, backend):
    manager.start()
    cgroups.run("a", "faults", N)
    manager.end(signal.SIGTERM)
    cgroups.make("between")
    cgroups.run("a", "faults", N)
    cgroups.run("between", "faults", N)
    manager.start()
    cgroups.run("a", "faults", N)

    answer = query(daemon, cgroup=a)
    assert total(answer) == daemon.counter(a)["value"]
    # Only the shared back end counts while no daemon runs.
    is_shared = backend == "shared"
    assert total(answer) == approx(3 * N if is_shared else 2 * N, rel=0.05)
    assert len(gaps_of(answer)) == (0 if is_shared else 1)
    between = total(query(daemon, cgroup=cgroups.path("between")))
    assert between == approx(N if is_shared else 0, rel=0.05)
    keep_history(daemon, Retention="0")


@backends("shared")
def test_a_kill_and_a_reboot_leave_gaps_and_count_nothing_twice(manager, daemon, cgroups, a):
    manager.start()
    cgroups.run("a", "faults", N)
    wait_until_written(daemon)
    first = daemon.counter(a)["value"]
    manager.end(signal.SIGKILL)
    manager.start()
    cgroups.run("a", "faults", N)
    answer = query(daemon, cgroup=a, stepNs=1000 * HOUR * S)
    assert total(answer) == daemon.counter(a)["value"] and len(gaps_of(answer)) == 1

    second = total(answer)
    manager.end(signal.SIGTERM)
    manager.drop(lambda name: True)
    rebooted = time.time_ns()
    manager.start(wrapper=in_another_boot(daemon))
    cgroups.run("a", "faults", N)
    assert total(query(daemon, cgroup=a, toNs=rebooted)) == second > first
    assert total(query(daemon, cgroup=a, fromNs=rebooted)) == daemon.counter(a)["value"]
    # The same path and the same ID, but of two boots.
    assert len(readings_of(query(daemon, cgroup=a, whole=True))) == 2
    keep_history(daemon, Retention="0")


def test_a_stepped_clock_mixes_nothing_up(daemon, cgroups, a):
    step_file = daemon.directory / "step"

    def step(seconds):
        (daemon.directory / "new").write_text(str(seconds))
        (daemon.directory / "new").rename(step_file)
        wait_for(lambda: ticked(seconds))
        now = time.time_ns() + seconds * S
        wait_for_tick(daemon)
        return now

    def ticked(seconds):
        with closing(sqlite3.connect(f"file:{state}/history.db?mode=ro", uri=True)) as store:
            ask = "SELECT realtime_offset_ns FROM clocks ORDER BY from_ns DESC"
            return store.execute(ask).fetchone()[0] == approx(seconds * S, abs=S)

    state = keep_history(daemon)
    daemon.environment.update(
        LD_PRELOAD=str(BUILD / "tests/programs/stepped-clock.so"),
        CLOCK_STEP_FILE=str(step_file),
        ASAN_OPTIONS="verify_asan_link_order=0",
    )
    began = time.time_ns()
    daemon.start()
    cgroups.run("a", "faults", N)
    wait_until_written(daemon)

    back = step(-HOUR)
    cgroups.run("a", "faults", 2 * N)
    assert total(query(daemon, cgroup=a, fromNs=back)) == approx(2 * N, rel=0.05)
    assert total(query(daemon, cgroup=a, toNs=back)) == approx(N, rel=0.05)
    assert gaps_of(query(daemon, cgroup=a)) == []

    # A year ahead makes nothing expire.
    ahead = step(365 * 24 * HOUR)
    cgroups.run("a", "faults", 4 * N)
    assert total(query(daemon, cgroup=a, fromNs=ahead)) == approx(4 * N, rel=0.05)

    # Once the clock is right again, so are all dates.
    step(0)
    answer = query(daemon, cgroup=a)
    assert total(answer) == daemon.counter(a)["value"]
    assert began < answer["oldestNs"] and sum(gaps_of(answer)) < S // 10
    assert all(i["timeNs"] - i["fromNs"] == i["elapsedNs"] for i in answer["intervals"])


def export(client, path, cgroup):
    client.send("io.pmud.history.Export", {"cgroup": cgroup}, more=True)
    with open(path, "wb") as file:
        while "data" in (reply := client.receive())["parameters"]:
            file.write(base64.b64decode(reply["parameters"]["data"]))
    return reply


def test_a_tenant_sees_no_earlier_owner_of_its_path(daemon, cgroups, a, tmp_path):
    def grant(lines):
        profile = f"[Match]\nCGroup={a}\n[Count]\nEvents=page-faults\n[Access]\n{lines}\n"
        (daemon.profiles / "own.conf").write_text(profile)

    def seen(client):
        answer = query_with(client, whole=True)
        assert {(r["profile"], r["cgroup"]) for r in readings_of(answer)} == {("own", a)}
        return total(answer)

    cgroups.make("neighbour")
    grant(f"User={STRANGER}\nSelf=yes")
    daemon.start()
    cgroups.run("a", "faults", 5 * N)
    assert seen(connect_as(daemon, STRANGER)) == approx(5 * N, rel=0.05)
    cgroups.remove("a")
    wait_for_tick(daemon)
    assert seen(connect_as(daemon, STRANGER)) == approx(5 * N, rel=0.05)

    grant(f"User={ALICE}\nSelf=yes")
    daemon.reload()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    inside = ClientInCGroup(daemon, cgroups, "a", BOB)
    for tenant in (connect_as(daemon, ALICE), inside):
        assert N <= seen(tenant) < 2 * N
        assert not query_with(tenant, cgroup=cgroups.path("neighbour"))["known"]
    assert total(query(daemon, cgroup=a, profile="own")) > 6 * N
    assert query_with(inside, profile="own")["known"]
    assert inside.call(QUERY, {"profile": "p"})["error"] == "io.pmud.counters.NoSuchProfile"
    assert connect_as(daemon, STRANGER).call(QUERY) == DENIED

    assert "summary" in export(inside, tmp_path / "file", "/**")["parameters"]
    with closing(sqlite3.connect(tmp_path / "file")) as file:
        assert file.execute("SELECT path, readers FROM cgroups").fetchall() == [(a, "")]
    exported = daemon.pmuctl("--json", "history", "--input", tmp_path / "file").stdout
    assert N <= total(json.loads(exported)) < 2 * N


@backends("shared")
@pytest.mark.parametrize("reloads", [False, True], ids=["alone", "after a reload"])
def test_a_restart_gives_no_removed_cgroup_to_a_new_reader(manager, daemon, cgroups, a, reloads):
    def grant(users):
        profile = f"[Match]\nCGroup={a}\n[Count]\nEvents=page-faults\n[Access]\nUser={users}\n"
        (daemon.profiles / "own.conf").write_text(profile)

    cgroups.make("stays")
    daemon.socket.chmod(0o666)
    grant(ALICE)
    manager.start()
    cgroups.run("a", "faults", N)
    if not reloads:
        manager.end(signal.SIGTERM)
    cgroups.remove("a")
    grant(f"{ALICE} {BOB}")
    if reloads:
        wait_for(lambda: daemon.reading(a, profile="own").get("gone"))
        daemon.reload()
        manager.end(signal.SIGTERM)
    # A start that is killed while it takes over the hook must not forget the old readers.
    killer = [tool("strace"), "-D", "-o/dev/null", "--inject=bpf:signal=KILL"]
    daemon.spawn(**manager.passing_descriptors(killer))
    assert wait_for_exit(daemon.process) == -signal.SIGKILL
    manager.start()
    wait_for_tick(daemon)

    for user, count in ((ALICE, 1), (BOB, 0)):
        tenant = connect_as(daemon, user)
        assert len(tenant.call("io.pmud.counters.Read")["parameters"]["readings"]) == count
        assert len(readings_of(query_with(tenant, whole=True))) == count
    keep_history(daemon, Retention="0")


def test_settings_follow_a_reload(daemon, cgroups, a):
    state = keep_history(daemon, Retention="0")
    daemon.start()
    assert store_status(daemon)["state"] == "off" and not state.exists()
    assert daemon.connect().call(QUERY)["error"] == "io.pmud.history.NotRecorded"
    cgroups.run("a", "faults", N)

    keep_history(daemon, RecordInterval="1h")
    daemon.reload()
    cgroups.run("a", "faults", 2 * N)
    assert total(query(daemon, cgroup=a)) == approx(2 * N, rel=0.05)
    wait_for(lambda: store_status(daemon)["bytes"] > 0)
    assert {file.stat().st_mode & 0o077 for file in [state, *state.iterdir()]} == {0}

    keep_history(daemon, Retention="200ms")
    daemon.reload()
    wait_for(lambda: total(query(daemon, cgroup=a)) == 0)

    keep_history(daemon, Retention="0")
    daemon.reload()
    wait_for(lambda: not writer_of(daemon))
