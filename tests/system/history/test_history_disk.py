"""Whatever is wrong with the disk or the store, counting goes on and the status says so."""

import fcntl
import os
import signal
import sqlite3
import struct
import subprocess
import time
from contextlib import closing

import pytest
from pytest import approx

from support import fuse
from support.harness import (
    WORKLOAD,
    Daemon,
    pmuctl,
    run,
    socket_directory,
    wait_for,
    wait_for_exit,
)
from support.history_store import (
    gaps_of,
    keep_history,
    problems_of,
    query,
    store_status,
    total,
    wait_for_tick,
    wait_until_written,
    writer_of,
)

N = 2000
EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


@pytest.fixture
def state(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    return keep_history(daemon)


@pytest.fixture
def small_disk(state):
    state.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", state)
    yield state
    run("umount", "--lazy", state)


def stop(daemon):
    daemon.process.terminate()
    assert wait_for_exit(daemon.process) == 0


def record_once(daemon, cgroups):
    daemon.start()
    cgroups.run("a", "faults", N)
    stop(daemon)


def wait_for_state(daemon, name):
    wait_for(lambda: store_status(daemon)["state"] == name)


def test_a_full_and_then_a_read_only_disk_lose_nothing(daemon, cgroups, small_disk):
    daemon.start()
    wait_until_written(daemon)
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler"], capture_output=True)
    wait_for_state(daemon, "failing")
    assert "the disk is full" in daemon.pmuctl("status").stdout
    cgroups.run("a", "faults", N)
    wait_for_tick(daemon)
    counted = daemon.counter(cgroups.path("a"))["value"]
    assert total(query(daemon)) == counted == approx(N, rel=0.05)

    (small_disk / "filler").unlink()
    wait_for_state(daemon, "recording")
    assert gaps_of(query(daemon)) == [] and "history" not in problems_of(daemon)
    stop(daemon)

    run("mount", "-o", "remount,ro", small_disk)
    daemon.start()
    wait_for_state(daemon, "failing")
    assert "read-only" in problems_of(daemon).lower()
    cgroups.run("a", "faults", N)
    assert total(query(daemon)) == counted + daemon.counter(cgroups.path("a"))["value"]
    run("mount", "-o", "remount,rw", small_disk)
    wait_for_state(daemon, "recording")


@pytest.mark.slow
def test_a_hanging_disk_delays_nothing(daemon, cgroups, state):
    with closing(fuse.Server(state, WORKLOAD)) as server:
        server.process.send_signal(signal.SIGSTOP)
        daemon.start()
        cgroups.run("a", "faults", N)
        counted = daemon.counter(cgroups.path("a"))["value"]
        wait_for_state(daemon, "hanging")
        assert "hangs" in problems_of(daemon)
        answer = query(daemon)
        assert total(answer) == counted and "does not answer" in answer["notes"][0]
        began = time.monotonic()
        stop(daemon)
        assert time.monotonic() - began < 5
    daemon.process = None


@pytest.mark.slow
def test_a_writer_that_stalls_and_is_killed_loses_nothing(daemon, cgroups, state):
    daemon.start()
    wait_until_written(daemon)
    writer = writer_of(daemon)
    os.kill(writer, signal.SIGSTOP)
    cgroups.run("a", "faults", N)
    wait_for_state(daemon, "hanging")
    os.kill(writer, signal.SIGKILL)
    wait_for(lambda: writer_of(daemon) not in (None, writer))
    wait_until_written(daemon)
    answer = query(daemon)
    assert total(answer) == daemon.counter(cgroups.path("a"))["value"] and gaps_of(answer) == []


@pytest.mark.parametrize("offset", [0, 2048], ids=["header", "table"])
def test_a_damaged_store_is_set_aside(daemon, cgroups, state, offset):
    record_once(daemon, cgroups)
    with open(state / "history.db", "r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * 12288)
    damaged = (state / "history.db").read_bytes()

    daemon.start()
    wait_for(lambda: "set aside" in problems_of(daemon))
    (kept,) = state.glob("history.db.damaged-*[0-9]")
    assert kept.read_bytes() == damaged and str(kept) in problems_of(daemon)
    cgroups.run("a", "faults", 2 * N)
    wait_until_written(daemon)
    assert total(query(daemon)) == approx(2 * N, rel=0.05)
    kept.unlink()
    wait_for(lambda: "set aside" not in problems_of(daemon))

    # So is one that is removed under the daemon replaced.
    (state / "history.db").unlink()
    wait_for((state / "history.db").exists)
    wait_until_written(daemon)
    cgroups.run("a", "faults", N)
    assert total(query(daemon)) == approx(N, rel=0.05)


def test_a_file_from_elsewhere_is_not_trusted(daemon, cgroups, state, tmp_path):
    record_once(daemon, cgroups)
    daemon.process = None
    good = (state / "history.db").read_bytes()
    path = tmp_path / "a?b%41#c"

    def read_after(script, content=good, status=1):
        path.write_bytes(content)
        if script:
            with closing(sqlite3.connect(path)) as file:
                file.executescript(script)
        return pmuctl("history", "--input", path, status=status)

    assert cgroups.path("a") in read_after("", status=0).stdout
    assert list(tmp_path.iterdir()) == [path]
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT * FROM n"
    assert "not pmud's" in read_after(f"DROP TABLE clocks; CREATE VIEW clocks AS {endless}").stderr
    assert "clocks are wrong" in read_after("UPDATE clocks SET to_ns = -1").stderr
    assert "newer pmud" in read_after("PRAGMA user_version = 2").stderr
    assert "damaged" in read_after("", good[:2000]).stderr


def test_a_newer_store_is_left_untouched(daemon, cgroups, state):
    record_once(daemon, cgroups)
    with closing(sqlite3.connect(state / "history.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (1,)
        store.execute("PRAGMA user_version = 2")
    before = {file: file.read_bytes() for file in state.iterdir()}

    daemon.start()
    wait_for(lambda: "newer pmud" in problems_of(daemon))
    assert "newer pmud" in query(daemon)["notes"][0]
    stop(daemon)
    daemon.process = None
    assert {file: file.read_bytes() for file in state.iterdir()} == before


@pytest.mark.slow
def test_a_second_daemon_waits_for_the_directory_and_counts_nothing_twice(daemon, cgroups, state):
    with socket_directory() as directory, closing(Daemon(directory, None)) as first:
        first.write("p", cgroups.path("*"), "page-faults")
        keep_history(first)
        first.start("--state", state)
        wait_until_written(first)
        daemon.start()
        wait_for(lambda: "in use by another pmud" in problems_of(daemon))
        cgroups.run("a", "faults", N)
        wait_for_tick(daemon)
        assert store_status(first)["state"] == "recording"
    wait_for_state(daemon, "recording")
    cgroups.run("a", "faults", N)
    wait_until_written(daemon)
    assert total(query(daemon)) == approx(2 * N, rel=0.05)
    assert len(gaps_of(query(daemon))) <= 1


@pytest.mark.slow
def test_kills_at_any_moment_never_damage_the_store(daemon, cgroups, state):
    written = 0
    for round_number in range(12):
        daemon.start()
        assert total(query(daemon)) >= written and "set aside" not in problems_of(daemon)
        cgroups.run("a", "faults", N)
        wait_until_written(daemon)
        written = total(query(daemon))
        writer = writer_of(daemon)
        time.sleep((0.1 - time.time() % 0.1) + round_number * 0.0005)
        os.kill(writer, signal.SIGKILL)
        daemon.process.kill()
        daemon.process.wait()
    daemon.start()
    assert total(query(daemon)) == written == approx(12 * N, rel=0.05)
    assert len(gaps_of(query(daemon))) == 12


@pytest.mark.slow
def test_a_disk_that_loses_power_has_every_interval_that_ended(daemon, cgroups, state, tmp_path):
    """The file system is shut down as xfstests do it, so all that was not synced is lost."""
    state.mkdir()
    run("/sbin/mke2fs", "-q", "-t", "ext4", tmp_path / "disk", "16M")
    written = 0
    for _ in range(3):
        run("mount", "-o", "loop,commit=300", tmp_path / "disk", state)
        try:
            daemon.start()
            assert not (state / "unsynced").exists() or not (state / "unsynced").read_text()
            assert total(query(daemon)) == written and "set aside" not in problems_of(daemon)
            cgroups.run("a", "faults", N)
            wait_until_written(daemon)
            written = total(query(daemon))
            with open(state / "unsynced", "w") as unsynced:
                unsynced.write("lost")
                unsynced.flush()
                flags = struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH)
                fcntl.ioctl(unsynced, EXT4_IOC_SHUTDOWN, flags)
            wait_for_state(daemon, "failing")
            stop(daemon)
        finally:
            daemon.process.kill()
            daemon.process = None
            # A lazy one could leave the dead file system to the next mount.
            wait_for(lambda: subprocess.run(["umount", "--quiet", state]).returncode == 0)
    assert written == approx(3 * N, rel=0.05)
