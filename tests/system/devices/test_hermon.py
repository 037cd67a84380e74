"""[Hermon], with a plain file in place of the PCI BAR. The unit tests have a model of the card."""

import os
import signal
import struct

import pytest

from support.harness import counters_of, either_signal, metrics_of, pmuctl, wait_for

SIZE = 0x3000
OFFSET = 0x1FF8
NAMES = ["clock_counter", "event_counter1", "event_counter2"]
# Reserved bits, an event and an interrupt that someone had set, and an old overflow.
FOUND, RESTORED, PROGRAMMED = 0x20032208, 0x20030208, 0x3105000F


class Card:
    """The block lies across two pages, among bytes that must never change."""

    def __init__(self, daemon, path):
        self.daemon = daemon
        self.path = path
        path.write_bytes(b"\xa5" * SIZE)
        self.set(0, FOUND, 0, 0, 0)

    def set(self, word, *values):
        with open(self.path, "r+b", buffering=0) as file:
            file.seek(OFFSET + 4 * word)
            file.write(struct.pack(f">{len(values)}I", *values))

    def control(self):
        content = self.path.read_bytes()
        assert content[:OFFSET] + content[OFFSET + 16 :] == b"\xa5" * (SIZE - 16)
        return struct.unpack_from(">I", content, OFFSET)[0]

    def write(self, name="card", **keys):
        keys = {"File": self.path, "Offset": hex(OFFSET), "Events": "5, 17", **keys}
        path = self.daemon.profiles / f"{name}.conf"
        lines = [f"{key}={value}" for key, value in keys.items() if value is not None]
        path.write_text("\n".join(["[Hermon]", *lines, ""]))
        return path

    def counters(self, profile="card"):
        return counters_of(self.daemon.reading("hermon*", profile=profile))

    def outcomes(self):
        return [(counter["state"], counter["value"]) for counter in self.counters().values()]

    def refusal(self, profile="card"):
        (reason,) = {c["reason"] for c in self.counters(profile).values() if c["value"] is None}
        return reason


@pytest.fixture
def card(daemon, tmp_path):
    return Card(daemon, tmp_path / "resource0")


def test_the_block_is_programmed_read_as_a_device_and_restored(daemon, card):
    card.write(Metric="share = event_counter1 / clock_counter")
    daemon.start()
    assert card.control() == PROGRAMMED

    card.set(1, 0x01020304, 0x00810182, 7)
    (reading,) = daemon.read()
    assert reading["device"] == f"hermon:{card.path}+0x1ff8"
    assert list(counters_of(reading)) == NAMES
    assert card.outcomes() == [("counted", 0x01020304), ("counted", 0x00810182), ("counted", 7)]
    assert metrics_of(reading) == {"share": 0.5}
    assert "has never run on a card" in daemon.pmuctl("status").stdout

    daemon.process.terminate()
    assert daemon.process.wait() == 0
    daemon.process = None
    assert card.control() == RESTORED


def test_memory_that_holds_the_control_word_but_never_counts_is_implausible(daemon, card):
    card.write()
    daemon.start()
    assert card.outcomes() == [("implausible", None)] * 3


def test_an_overflow_is_added_though_a_files_flag_never_clears(daemon, card):
    card.write()
    daemon.start()
    card.set(2, 0xFFFFFFF0)
    card.counters()
    card.set(0, PROGRAMMED | 0x2000)
    counter = card.counters()["event_counter1"]
    assert (counter["state"], counter["value"]) == ("partial", 0xFFFFFFF0 + 2**32)
    assert card.counters()["event_counter1"]["value"] == counter["value"]


def test_watch_gives_differences(daemon, card):
    card.write()
    daemon.start()
    card.set(3, 100)
    client = daemon.connect()
    client.watch()
    card.set(3, 142)
    assert wait_for(lambda: client.interval()["readings"][0]["counters"][2]["value"]) == 42


def test_a_reload_keeps_the_totals_of_the_events_that_stay(daemon, card):
    profile = card.write()
    daemon.start()
    card.set(1, 100, 20, 3)
    daemon.reload()
    assert card.outcomes() == [("counted", 100), ("counted", 20), ("counted", 3)]

    card.write(Events="5,18")
    daemon.reload()
    assert card.control() == PROGRAMMED + (1 << 24)
    assert card.outcomes() == [("partial", 100), ("partial", 20), ("counted", 0)]

    profile.unlink()
    daemon.reload()
    assert card.control() == RESTORED and daemon.read() == []


@either_signal
def test_no_value_falls_in_a_restart(card, manager, end):
    card.write()
    manager.start()
    card.set(1, 100, 20, 3)
    card.counters()
    manager.end(end)
    card.set(1, 0, 0, 0)
    manager.start()
    card.set(1, 1, 1, 1)
    assert card.outcomes() == [("partial", 101), ("partial", 21), ("partial", 4)]


def test_a_block_outside_the_file_fails_the_check_and_the_reload(daemon, card):
    daemon.start()
    profile = card.write(Offset=SIZE - 12)
    assert "lie outside" in pmuctl("check", profile, status=1).stderr
    assert "lie outside" in daemon.pmuctl("reload", status=1).stderr
    assert card.control() == FOUND


def test_a_file_that_comes_later_is_held_to_its_bounds_too(daemon, card):
    later = card.path.with_name("later")
    card.write(File=later, Offset=SIZE - 12)
    daemon.start()
    assert "cannot open" in card.refusal()
    later.symlink_to(card.path)
    assert wait_for(lambda: "lie outside" in card.refusal()) and card.control() == FOUND


@pytest.mark.parametrize("owner, mode", [((1, 0), 0o644), ((0, 0), 0o646), ((0, 1), 0o664)])
def test_only_a_profile_of_roots_is_obeyed(daemon, card, owner, mode):
    daemon.start()
    profile = card.write()
    os.chown(profile, *owner)
    profile.chmod(mode)
    assert "root owns" in pmuctl("check", profile, status=1).stderr
    assert "root owns" in daemon.pmuctl("reload", status=1).stderr
    assert daemon.read() == [] and card.control() == FOUND


def test_anothers_text_never_runs_under_roots_name(daemon, card, manager):
    profile = card.write()
    os.chown(profile, 1, 0)
    manager.start()
    profile.unlink()
    card.write(Events="typo")
    daemon.reload()
    assert daemon.read() == []
    manager.end()
    manager.start()
    assert daemon.read() == [] and card.control() == FOUND


def test_roots_last_good_version_outlives_a_restart(card, manager):
    card.write()
    manager.start()
    card.write(Events="typo")
    manager.end(signal.SIGTERM)
    manager.start()
    assert card.control() == PROGRAMMED


def test_it_cannot_be_set_up_over_the_socket(daemon, card):
    profile = card.write()
    text = profile.read_text()
    profile.unlink()
    daemon.start()
    reply = daemon.connect().call("io.pmud.profiles.Install", {"text": text}, more=True)
    assert "error" in reply and "cannot be set up over the socket" in str(reply)
    assert card.control() == FOUND


def test_a_second_profile_waits_for_the_block(daemon, card):
    first = card.write()
    card.write(name="second", Events="1")
    daemon.start()
    assert "another profile" in card.refusal("second") and card.control() == PROGRAMMED
    first.unlink()
    daemon.reload()
    assert card.control() == 0x2001000B


def test_a_file_that_goes_does_not_kill_the_daemon(daemon, card):
    card.write()
    daemon.start()
    card.set(1, 100, 20, 3)
    card.counters()
    # Elsewhere first, so that no poll can fall between its look at the file and its reads.
    card.path.rename(card.path.with_name("old"))
    assert "has gone" in card.counters()["clock_counter"]["reason"]
    os.truncate(card.path.with_name("old"), 0)
    assert card.outcomes() == [("partial", 100), ("partial", 20), ("partial", 3)]


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"File": None}, ":1: error: [Hermon] needs File="),
        ({"Offset": None}, ":1: error: [Hermon] needs Offset="),
        ({"Events": None}, ":1: error: [Hermon] needs Events="),
        ({"File": "resource0"}, ":2: error: File= takes one absolute path"),
        ({"File": "/dev/zero"}, ":2: error: /dev/zero is not a regular file"),
        ({"Events": "1\n[Hermon]\nOffset=0\nEvents=2"}, ":6: error: Offset= is already set"),
        ({"Events": "1\nFile=/other"}, ":5: error: File= is already set on line 2"),
        ({"Offset": "0x1002"}, ":3: error: Offset=0x1002 is not aligned"),
        ({"Offset": "0100"}, ":3: error: Offset=0100 starts with a 0"),
        ({"Offset": "-4"}, ":3: error: Offset= takes a number"),
        ({"Offset": 2**64 - 8}, ":3: error: Offset= takes a number"),
        ({"Events": "32"}, ":4: error: '32' is not an event number from 0 to 31"),
        ({"Events": "cycles"}, ":4: error: 'cycles' is not an event number"),
        ({"Events": "1,2,3"}, ":4: error: the block counts at most two"),
        ({"Events": ","}, ":4: error: Events= takes one or two"),
        ({"Events": "1", "Metric": "x = event_counter2"}, ":5: error: 'event_counter2' is not"),
    ],
)
def test_check_names_the_line_and_the_fault(card, keys, message):
    assert message in pmuctl("check", card.write(**keys), status=1).stderr


def test_check_shows_the_events_and_touches_no_register(card):
    done = pmuctl("check", card.write())
    assert "event 17" in done.stdout and "has never run on a card" in done.stderr
    assert card.control() == FOUND
