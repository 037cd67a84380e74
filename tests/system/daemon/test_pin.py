"""pmud --pin: totals through restarts where there is no descriptor store."""

import json
import os
import random
import signal
import struct
import subprocess
import time

import pytest
from pytest import approx

from support.harness import (
    HANG_TIMEOUT_S,
    Daemon,
    backends,
    counters_of,
    socket_directory,
    wait_for_exit,
)
from support.pins import first_page, mounted_bpffs, pin_foreign_map
from support.seccomp import refusing

N = 10000
FILES = {"pmud-profiles", "pmud-state-0", "pmud-state-1"}


class Pinned:
    """Starts and ends a daemon that has --pin."""

    def __init__(self, daemon, directory):
        self.daemon = daemon
        self.directory = directory

    def start(self, *arguments, **options):
        return self.daemon.start("--pin", self.directory, *arguments, **options)

    def end(self, number=signal.SIGKILL):
        self.daemon.process.send_signal(number)
        status = wait_for_exit(self.daemon.process)
        assert status == (-number if number == signal.SIGKILL else 0), self.daemon.log()

    def find(self, suffix):
        (path,) = self.directory.glob(f"pmud-*{suffix}")
        return path

    def checkpoint(self):
        """The one of the two files that is not empty."""
        return max(self.directory.glob("pmud-state-?"), key=lambda f: any(first_page(f)[:8]))


@pytest.fixture
def pinned(daemon, tmp_path):
    with mounted_bpffs(tmp_path / "bpf") as mount:
        yield Pinned(daemon, mount / "pins")
        if daemon.process and daemon.process.poll() is not None:
            daemon.process = None
        elif daemon.process:
            daemon.close()
            # With no profile, nothing that counts may be left.
            assert {pin.name for pin in mount.glob("pins/pmud-*")} - {"pmud-history"} <= FILES


@pytest.fixture
def first(pinned, daemon, cgroups):
    """The counter of the cgroup a, which has taken N faults."""
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    pinned.start()
    cgroups.run("a", "faults", N)
    return daemon.counter(cgroups.path("a"))


def summary(counter):
    return counter["state"], counter["sinceNs"], counter["value"]


def refusal(daemon, directory, wrapper=()):
    command = [*wrapper, *daemon.command("--pin", directory)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 1
    return done.stderr


@backends("shared")
def test_what_runs_while_the_daemon_is_down_is_counted(pinned, daemon, cgroups, first):
    pin_foreign_map(pinned.directory / "of-another-program")
    for total, end in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL], 2):
        pinned.end(end)
        cgroups.make(f"brief{total}")
        cgroups.run(f"brief{total}", "faults", N)
        cgroups.remove(f"brief{total}")
        cgroups.run("a", "faults", N)

        counter = pinned.start().counter(cgroups.path("a"))
        assert summary(counter) == ("counted", first["sinceNs"], approx(total * N, rel=0.005))
        brief = daemon.reading(cgroups.path(f"brief{total}"))
        assert brief["gone"] and brief["counters"][0]["value"] == approx(N, rel=0.005)

    # The first daemon's events have counted until now. New columns need a new hook.
    pinned.end()
    cgroups.run("a", "faults", N)
    daemon.write("p", cgroups.path("*"), "minor-faults,page-faults")
    pinned.start()
    cgroups.run("a", "faults", N)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert summary(counters["page-faults"]) == (
        "counted",
        first["sinceNs"],
        approx(6 * N, rel=0.005),
    )
    assert counters["minor-faults"]["value"] == approx(N, rel=0.005)
    assert pinned.find("-accounts") and (pinned.directory / "of-another-program").exists()


@backends("kernel")
def test_the_kernel_back_end_keeps_its_totals_and_its_last_good_profile(
    pinned, daemon, cgroups, first
):
    pinned.end()
    (daemon.profiles / "p.conf").write_text("[Match\n")
    counter = pinned.start().counter(cgroups.path("a"))
    assert summary(counter) == ("partial", first["sinceNs"], first["value"])
    assert counter["missedNs"] > 0 and daemon.profile_status("p")["state"] == "stale"


def test_a_directory_that_cannot_hold_pins_is_refused(pinned, daemon, tmp_path):
    assert "not on a BPF file system" in refusal(daemon, tmp_path)
    assert "not on a BPF file system" in refusal(daemon, tmp_path / "new")
    assert not (tmp_path / "new").exists()
    assert "No such file" in refusal(daemon, pinned.directory / "below")
    assert "no dot" in refusal(daemon, pinned.directory.with_suffix(".d"))
    assert "CAP_BPF" in refusal(daemon, pinned.directory, refusing("bpf"))


@pytest.mark.slow
@backends("shared")
def test_a_second_daemon_is_refused_and_changes_nothing(pinned, daemon, cgroups, first):
    before = sorted(pinned.directory.iterdir())
    with socket_directory() as directory:
        assert "in use by another pmud" in refusal(Daemon(directory, None), pinned.directory)
    assert sorted(pinned.directory.iterdir()) == before
    pinned.end()
    assert summary(pinned.start().counter(cgroups.path("a"))) == summary(first)


def overwrite(offset, data):
    def harm(pinned):
        first_page(pinned.checkpoint())[offset : offset + len(data)] = data

    return harm


@pytest.mark.slow
@backends("shared")
@pytest.mark.parametrize(
    "harm, message",
    [
        (overwrite(70, b"\xff\xfe"), "damaged after"),
        (overwrite(0, b"\xff" * 8), "damaged, or from another"),
        (overwrite(16, struct.pack("<Q", 999)), "newer pmud"),
        (lambda pinned: pin_foreign_map(pinned.checkpoint()), "from another program"),
        (lambda pinned: os.chown(pinned.checkpoint(), 12345, 0), "not a pin of this user's"),
        (lambda pinned: subprocess.run(["rm", "-r", pinned.directory], check=True), ""),
    ],
    ids=["flipped", "size", "newer", "foreign", "another user's", "removed"],
)
def test_without_a_usable_checkpoint_the_totals_begin_again(
    pinned, daemon, cgroups, first, harm, message
):
    pinned.end(signal.SIGTERM)
    old_hook = pinned.find("-accounts")
    harm(pinned)
    pinned.start()
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert counter["value"] == approx(N, rel=0.005) and counter["sinceNs"] > first["sinceNs"]
    assert message in daemon.log() and pinned.find("-accounts") != old_hook


@pytest.mark.slow
@backends("shared")
@pytest.mark.parametrize("harm", [os.unlink, pin_foreign_map], ids=["missing", "foreign"])
@pytest.mark.parametrize("name", ["-on_switch", "-events", "-accounts"])
def test_without_the_whole_hook_the_totals_go_on_and_are_partial(
    pinned, daemon, cgroups, first, harm, name
):
    pinned.end(signal.SIGTERM)
    harm(pinned.find(name))
    pinned.start()
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert summary(counter) == ("partial", first["sinceNs"], approx(2 * N, rel=0.005))
    assert "dropping the BPF hook" in daemon.log()


@pytest.mark.slow
@backends("shared")
def test_a_hook_that_was_pinned_for_a_subtree_is_not_used_for_the_host(
    pinned, daemon, cgroups, hierarchy
):
    cgroups.make("inside", "a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    enter = f'echo $$ >{cgroups.directory}/inside/cgroup.procs; exec unshare -C -m "$@"'
    remount = f'umount {hierarchy}; mount -t cgroup2 none {hierarchy}; exec "$@"'
    pinned.start(wrapper=["sh", "-ec", enter, "sh", "sh", "-ec", remount, "sh"])
    pinned.end()
    pinned.start()
    cgroups.run("a", "faults", N)
    assert daemon.counter(cgroups.path("a"))["value"] == approx(N, rel=0.005)
    assert "another part of the cgroup tree" in daemon.log()


@pytest.mark.slow
@backends("shared")
def test_a_checkpoint_grows_with_the_cgroups_also_once_the_pins_are_removed(
    pinned, daemon, cgroups, first
):
    cgroups.make(*(f"before{i}" for i in range(300)))
    before = {r["cgroup"]: summary(r["counters"][0]) for r in daemon.read()}
    pinned.end(signal.SIGTERM)
    assert {r["cgroup"]: summary(r["counters"][0]) for r in pinned.start().read()} == before

    subprocess.run(["rm", "-r", pinned.directory], check=True)
    cgroups.make(*(f"after{i}" for i in range(600)))
    cgroups.run("a", "faults", N)
    daemon.reload()
    assert daemon.counter(cgroups.path("a"))["value"] == approx(2 * N, rel=0.005)
    assert "cannot save" not in daemon.log() and not pinned.directory.exists()


@pytest.mark.slow
@backends("shared")
def test_no_total_falls_however_often_the_daemon_is_killed(pinned, daemon, cgroups, first):
    chance = random.Random(1)
    seen = [first["value"]]
    for _ in range(20):
        work = cgroups.start("a", "faults", N)
        seen.append(daemon.counter(cgroups.path("a"))["value"])
        # Some kills land in a reload, which writes a checkpoint.
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(chance.random() / 100)
        pinned.end()
        seen.append(pinned.start().counter(cgroups.path("a"))["value"])
        work.wait()
    assert seen == sorted(seen)
    assert summary(daemon.counter(cgroups.path("a"))) == (
        "counted",
        first["sinceNs"],
        approx(21 * N, rel=0.002),
    )


@pytest.mark.slow
@backends("shared")
def test_the_history_has_what_ran_during_a_clean_restart(pinned, daemon, cgroups, tmp_path):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    for _ in range(2):
        pinned.start("--state", tmp_path / "state")
        cgroups.run("a", "faults", N)
        pinned.end(signal.SIGTERM)
        cgroups.run("a", "faults", N)
    pinned.start("--state", tmp_path / "state").reload()
    text = daemon.pmuctl("--json", "history", cgroups.path("a"), "--since", "1h").stdout
    readings = [r for interval in json.loads(text)["intervals"] for r in interval["readings"]]
    assert sum(r["counters"][0]["value"] for r in readings) == approx(4 * N, rel=0.005)


@pytest.mark.slow
@backends("shared")
def test_pins_take_the_place_of_a_descriptor_store(pinned, manager, daemon, cgroups):
    """Podman passes a socket for notifications, with no store behind it."""
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    manager.start("--pin", pinned.directory)
    manager.end()
    assert manager.names() == []
    cgroups.run("a", "faults", N)
    counter = manager.start("--pin", pinned.directory).counter(cgroups.path("a"))
    assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.005))
    manager.end()
    manager.start()
