"""Totals through restarts, kills and upgrades."""

import os
import random
import signal
import struct
import time

import pytest
from pytest import approx

from support.harness import backends, both_backends, counters_of, either_signal

N = 10000


@pytest.fixture
def first(manager, daemon, cgroups):
    """The counter of the cgroup a, which has taken N faults."""
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults,cpu-clock")
    manager.start()
    cgroups.run("a", "faults", N)
    return daemon.counter(cgroups.path("a"))


def checksum(record):
    """As docs/saved-state.md gives it."""
    value = 0xCBF29CE484222325
    for offset in range(0, len(record), 8):
        value = (value ^ int.from_bytes(record[offset : offset + 8], "little")) * 0x100000001B3
        value %= 2**64
    return value


def rewrite_checkpoint(fd, change):
    (length,) = struct.unpack("<Q", os.pread(fd, 8, 24))
    record = change(bytearray(os.pread(fd, length, 40)))
    os.ftruncate(fd, 24)
    os.pwrite(fd, struct.pack("<QQ", len(record), checksum(record)) + record, 24)


@backends("shared")
@either_signal
def test_what_happens_while_the_daemon_is_down_is_counted(manager, daemon, cgroups, first, end):
    cgroups.make("doomed")
    cgroups.run("doomed", "faults", N)
    daemon.read()
    manager.end(end)
    cgroups.make("a/child", "brief", "new")
    for name in "a/child", "brief", "new", "doomed":
        cgroups.run(name, "faults", N)
    cgroups.remove("a/child", "brief", "doomed")

    found = {
        r["cgroup"]: (r.get("gone"), r["counters"][0]["state"], r["counters"][0]["value"])
        for r in manager.start().read()
    }
    assert found == {
        cgroups.path("a"): (None, "counted", approx(2 * N, rel=0.005)),
        cgroups.path("brief"): (True, "counted", approx(N, rel=0.005)),
        cgroups.path("doomed"): (True, "counted", approx(2 * N, rel=0.005)),
        cgroups.path("new"): (None, "counted", approx(N, rel=0.005)),
    }
    assert daemon.counter(cgroups.path("a"))["sinceNs"] == first["sinceNs"]


@backends("kernel")
@either_signal
def test_the_kernel_back_end_keeps_its_totals_and_reports_the_gap(
    manager, daemon, cgroups, first, end
):
    manager.end(end)
    time.sleep(0.2)
    manager.start()
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert (counter["state"], counter["sinceNs"]) == ("partial", first["sinceNs"])
    assert counter["value"] == approx(2 * N, rel=0.01)
    assert counter["missedNs"] >= 0.2e9 and "not running" in counter["reason"]


@backends("kernel")
def test_a_cgroup_that_ended_in_the_gap_is_gone_and_partial(manager, daemon, cgroups, first):
    manager.end()
    cgroups.remove("a")
    (reading,) = manager.start().read()
    counter = reading["counters"][0]
    assert (reading["gone"], counter["state"], counter["value"]) == (
        True,
        "partial",
        first["value"],
    )


@both_backends
@either_signal
def test_final_totals_outlast_a_restart(manager, daemon, cgroups, first, end):
    cgroups.remove("a")
    before = daemon.read()
    for _ in range(2):
        manager.end(end)
        assert manager.start().read() == before


@both_backends
def test_no_total_falls_however_often_the_daemon_is_killed(manager, daemon, cgroups, first):
    chance = random.Random(1)
    seen = [first["value"]]
    for _ in range(20):
        work = cgroups.start("a", "faults", N)
        cgroups.make("a/x")
        cgroups.run("a/x", "faults", N // 10)
        cgroups.remove("a/x")
        seen.append(daemon.counter(cgroups.path("a"))["value"])
        # That much ran while the daemon was up, so no kill can have lost it.
        assert seen[-1] - seen[-2] >= N // 10
        # Some kills land in a reload, which replaces the hook and writes a checkpoint.
        if chance.random() < 0.5:
            daemon.process.send_signal(signal.SIGHUP)
        time.sleep(chance.random() / 100)
        manager.end()
        seen.append(manager.start().counter(cgroups.path("a"))["value"])
        work.wait()

    counter = daemon.counter(cgroups.path("a"))
    assert seen == sorted(seen) and counter["sinceNs"] == first["sinceNs"]
    if daemon.backend == "shared":
        assert (counter["state"], counter["value"]) == ("counted", approx(23 * N, rel=0.001))
    else:
        assert counter["state"] == "partial" and 3 * N <= counter["value"] <= 23 * N * 1.001


@backends("shared")
def test_a_kill_while_the_hook_is_being_replaced_loses_nothing_silently(
    manager, daemon, cgroups, first
):
    chance = random.Random(2)
    last = first
    for run in range(2, 14):
        daemon.write("p", cgroups.path("*"), ["page-faults", "page-faults,minor-faults"][run % 2])
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(chance.random() / 8)
        manager.end()
        cgroups.run("a", "faults", N)
        counter = manager.start().counter(cgroups.path("a"))
        assert counter["sinceNs"] == first["sinceNs"]
        gained = counter["value"] - last["value"]
        # Only this round's work can be missing, and only if this round has added to the gap.
        if counter["missedNs"] > last["missedNs"]:
            assert counter["state"] == "partial" and 0 <= gained <= N * 1.005
        else:
            assert (counter["state"], gained) == (last["state"], approx(N, rel=0.005))

        cgroups.run("a", "faults", N)
        last = daemon.counter(cgroups.path("a"))
        assert last["value"] - counter["value"] == approx(N, rel=0.005)


@backends("shared")
def test_profiles_may_change_while_the_daemon_is_down(manager, daemon, cgroups, first):
    manager.end()
    cgroups.run("a", "faults", N)
    daemon.write("p", cgroups.path("*"), "minor-faults,page-faults")
    daemon.write("q", cgroups.path("*"), "page-faults")
    counters = counters_of(manager.start().reading(cgroups.path("a"), profile="p"))
    assert counters["page-faults"]["value"] == approx(2 * N, rel=0.005)
    assert counters["minor-faults"]["value"] == 0
    assert daemon.counter(cgroups.path("a"), profile="q")["value"] == 0
    assert sum(name.endswith("-accounts") for name in manager.names()) == 1


@both_backends
def test_a_profile_that_is_broken_at_a_restart_goes_on_in_its_last_good_version(
    manager, daemon, cgroups, first
):
    (daemon.profiles / "p.conf").write_text("[Match\n")
    for _ in range(2):
        manager.end(signal.SIGTERM)
        assert manager.start().counter(cgroups.path("a"))["value"] == first["value"]
        assert daemon.profile_status("p")["state"] == "stale"


def encode(*items):
    """Numbers and strings, as docs/saved-state.md gives them."""
    out = bytearray()
    for item in items:
        if isinstance(item, str):
            out += encode(len(item)) + item.encode() + b"\0"
            continue
        while item >= 0x80:
            out.append(item & 0x7F | 0x80)
            item >>= 7
        out.append(item)
    return bytes(out)


@both_backends
def test_a_state_of_format_1_opens_whole(manager, daemon, cgroups, first):
    manager.end()
    now = time.monotonic_ns()
    profile = [1, "p", 1, "page-faults", "software", 0, 1, 2, 0, 0, 0]
    series = [cgroups.path("a"), (cgroups.directory / "a").stat().st_ino, 0, now, 0, 12345, 0]
    row = [1, 0, 700, 300, 7000, 3000, 0]
    record = encode(now, *profile, *series, *row, 0, "")
    fd = manager.saved_state()
    os.ftruncate(fd, 0)
    os.pwrite(fd, b"pmudsave" + struct.pack("<4Q", 1, 9, len(record), checksum(record)) + record, 0)

    counter = manager.start().counter(cgroups.path("a"))
    keys = "value", "raw", "enabledNs", "runningNs", "sinceNs"
    assert [counter[key] for key in keys] == [1000, 700, 10000, 7000, 12345]


@both_backends
def test_stopping_the_service_ends_the_totals(manager, daemon, cgroups, first):
    manager.end(signal.SIGTERM)
    manager.drop(lambda name: True)
    counter = manager.start().counter(cgroups.path("a"))
    assert counter["value"] == 0 and counter["sinceNs"] > first["sinceNs"]


@backends("shared")
def test_totals_survive_an_upgrade_that_changes_the_bpf_layout(manager, daemon, cgroups, first):
    manager.end(signal.SIGTERM)
    (name,) = [name for name in manager.names() if name.endswith("-accounts")]
    generation, n_stored = int(name.split("-")[1]), len(manager.names())

    def another_layout(record):
        # The layout's version stands just before the generation.
        record[record.rindex(encode(generation)) - 1] += 1
        return record

    rewrite_checkpoint(manager.saved_state(), another_layout)
    manager.start()
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert (counter["state"], counter["sinceNs"]) == ("partial", first["sinceNs"])
    assert counter["value"] == approx(2 * N, rel=0.005)
    assert "another version's layout" in daemon.log() and name not in manager.names()
    assert len(manager.names()) == n_stored


@both_backends
@pytest.mark.parametrize(
    "harm, message",
    [
        (lambda fd: os.pwrite(fd, b"\xff", 60), "damaged"),
        (lambda fd: os.pwrite(fd, b"garbage!", 0), "damaged"),
        (lambda fd: os.ftruncate(fd, 50), "cut short"),
        (lambda fd: os.pwrite(fd, struct.pack("<Q", 999), 8), "newer pmud"),
        (lambda fd: rewrite_checkpoint(fd, lambda record: record[:30]), "makes no sense"),
    ],
    ids=["flipped", "header", "cut", "newer", "nonsense"],
)
def test_state_that_cannot_be_trusted_is_dropped_with_a_message(
    manager, daemon, cgroups, first, harm, message
):
    manager.end(signal.SIGTERM)
    harm(manager.saved_state())
    manager.start()
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert counter["value"] == approx(N, rel=0.01) and counter["sinceNs"] > first["sinceNs"]
    assert "dropping the saved state" in daemon.log() and message in daemon.log()


@backends("shared")
def test_a_saved_cgroup_with_the_id_zero_is_damage(manager, daemon, cgroups, first):
    def leb128(number):
        return (
            bytes([number]) if number < 128 else bytes([number % 128 | 128]) + leb128(number >> 7)
        )

    own, parent = (leb128(d.stat().st_ino) for d in (cgroups.directory / "a", cgroups.directory))
    zero = b"\x80" * (len(own) - 1) + b"\0"
    manager.end(signal.SIGTERM)
    rewrite_checkpoint(
        manager.saved_state(), lambda record: record.replace(own + parent, zero + parent)
    )
    assert "its description is damaged" in manager.start().log()


@backends("shared")
def test_no_garbled_checkpoint_stops_the_daemon(manager, daemon, cgroups, first):
    chance = random.Random(3)

    def garble(record):
        for _ in range(3):
            record[chance.randrange(len(record))] = chance.randrange(256)
        return record

    for _ in range(25):
        manager.end(signal.SIGTERM)
        rewrite_checkpoint(manager.saved_state(), garble)
        assert all("counters" in reading for reading in manager.start().read())
