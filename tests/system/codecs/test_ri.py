"""pmuctl ri show, on core files that are laid out as the kernel writes them."""

import os
import platform
import random
import struct
import subprocess

import pytest

from support.core_files import BAD, GOOD, PRSTATUS, RI_CB, core, note, thread, three_threads
from support.harness import HANG_TIMEOUT_S, PMUCTL, pmuctl, pmuctl_json


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "core").write_bytes(content)
        return tmp_path / "core"

    return save


@pytest.mark.parametrize("bits", [64, 32])
def test_each_thread_is_shown_with_its_own_block(bits, saved):
    first, second, third = pmuctl_json("ri", "show", saved(three_threads(bits)))["threads"]
    assert (first["tid"], first["on"], first["value"]) == (70, True, GOOD.hex())
    assert (first["fields"]["buf_current"], first["fields"]["mode"]) == ("0x5040", 1)
    assert first["brokenRules"] == []
    assert second == {"tid": 71, "on": False, "value": None}
    assert (third["tid"], third["on"], len(third["brokenRules"])) == (72, False, 1)


def test_the_text_has_for_each_block_what_decode_prints(saved):
    good, bad = (f"{b.hex()}\n\n{pmuctl('decode', 's390-ri', b.hex()).stdout}" for b in (GOOD, BAD))
    assert pmuctl("ri", "show", saved(three_threads())).stdout == (
        f"Thread 70: instrumentation is on\n{good}\n"
        "Thread 71: instrumentation is off; no control block\n\n"
        f"Thread 72: instrumentation is off\n{bad}"
    )


def test_a_note_of_another_owner_is_no_block(saved):
    path = saved(core(thread(70, on=True) + note("OTHER", RI_CB, GOOD)))
    assert "its control block was not saved" in pmuctl("ri", "show", path).stdout


def test_a_cut_file_gives_the_threads_that_are_whole_and_the_offset(saved):
    content = three_threads()
    path = saved(content[:-10])
    threads = pmuctl_json("ri", "show", path, status=1)["threads"]
    assert [thread["tid"] for thread in threads] == [70, 71]
    offset = len(content) - len(note("LINUX", RI_CB, BAD))
    assert (
        f"cut short in the note at offset {offset}\n" in pmuctl("ri", "show", path, status=1).stderr
    )


REFUSED = {
    "is not an ELF core file": b"",
    "unpack it first": b"\x28\xb5\x2f\xfd" + bytes(100),
    "not a core file": core(thread(70), kind=2),
    "not the core of an s390x process": core(thread(70), machine=21),
    "may be cut short": core(thread(70))[:100],
    "describes no thread": core(b""),
    "belongs to no thread": core(note("LINUX", RI_CB, GOOD)),
    "has 32 bytes, not 64": core(thread(70, GOOD[:32])),
    "offset 176 is too short": core(note("CORE", PRSTATUS, bytes(40))),
    "damaged in the note at offset 176": core(struct.pack(">III", 5, 2**31, 1) + bytes(64)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_s390x_core_is_refused_with_its_name(cause, saved):
    path = saved(REFUSED[cause])
    done = pmuctl("ri", "show", path, status=1)
    assert done.stderr.startswith(f"pmuctl: {path}: ") and cause in done.stderr
    assert done.stdout == ""


def test_what_is_no_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in pmuctl("ri", "show", tmp_path / "fifo", status=1).stderr
    assert "No such file" in pmuctl("ri", "show", tmp_path / "absent", status=1).stderr


def test_random_damage_never_crashes_it(saved):
    generator = random.Random(0)
    for attempt in range(60):
        data = bytearray(three_threads(bits=(32, 64)[attempt % 2]))
        for _ in range(generator.randint(1, 8)):
            data[generator.randrange(4, 200)] = generator.choice([0, 1, 9, 0x7F, 0xFF])
        done = subprocess.run(
            [PMUCTL, "ri", "show", saved(data)], capture_output=True, timeout=HANG_TIMEOUT_S
        )
        assert done.returncode in (0, 1), attempt
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr, done.stderr


@pytest.mark.skipif(platform.machine() == "s390x", reason="this host may have the facility")
def test_a_number_is_a_process_and_that_needs_the_facility(tmp_path):
    name = str(os.getpid())
    (tmp_path / name).write_bytes(three_threads())
    message = pmuctl("ri", "show", name, status=1, cwd=tmp_path).stderr
    assert "not supported" in message and "write ./" in message
    assert "Thread 70" in pmuctl("ri", "show", f"./{name}", cwd=tmp_path).stdout


@pytest.mark.parametrize("arguments", [[], ["show"], ["list", "core"], ["show", "a", "b"]])
def test_wrong_usage_shows_the_right_one(arguments):
    assert "show (PID | CORE)" in pmuctl("ri", *arguments, status=2).stderr


def test_status_says_whether_the_facility_is_there(daemon):
    with open("/proc/cpuinfo") as lines:
        expected = any(line.startswith("facilities") and "64" in line.split() for line in lines)
    daemon.start()
    status = "status", "--socket", daemon.socket
    assert pmuctl_json(*status)["host"]["runtimeInstrumentation"] is expected
    assert ("instrumentation is not available" in pmuctl(*status).stdout) != expected
