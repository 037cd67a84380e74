"""The ways in which old and new perfs and other recorders write perf.data."""

import os
import random
import resource
import shutil
import stat
import struct
import subprocess
import time

import pytest

from support import perfdata
from support.exports import BASE, PID, export, read_folded
from support.harness import HANG_TIMEOUT_S, PMUCTL, pmuctl
from support.perfdata import Event, Recording, padded
from support.recordings import (
    both_byte_orders,
    dump,
    dump_piped,
    file_report,
    ips,
    numbered_recording,
    perf,
    perf_samples,
    zstd,
)

TWO_BUSY = ["sh", "-c", "for n in 1 2; do awk 'BEGIN { while (i < 300000) i++ }' & done; wait"]


def functions(path, **options):
    return {
        row["symbol"]: row["samples"] for row in file_report("stacks", path, **options)["symbols"]
    }


@both_byte_orders
@pytest.mark.parametrize("sample_id_all", [0, 1])
def test_an_mmap2_without_prot_and_flags_has_its_whole_path(
    sample_id_all, order, collatz, tmp_path
):
    recording = Recording(Event("cycles", "ip tid time", sample_id_all=sample_id_all), order=order)
    for start, path in (0x1000, "[stack]"), (0x2000, "/"), (BASE, bytes(collatz.path)):
        body = recording.pack("iiQQQ24x", PID, PID, start, 1 << 20, 0) + padded(path)
        recording.sideband(perfdata.MMAP2, body, perfdata.USER)
    recording.sample(pid=PID, ip=collatz.at("main"))
    assert functions(recording.write(tmp_path / "data")) == {"main": 1}


def test_made_up_records_may_lack_their_trailer(collatz, tmp_path):
    recording = Recording(Event("cycles", "ip tid time id cpu"))
    recording.record(perfdata.FORK, recording.pack("4iQ", PID, 1, PID, 1, 0))
    recording.record(perfdata.COMM, recording.pack("ii", PID, PID) + padded("collatz"))
    body = recording.pack("iiQQQ", PID, PID, BASE, 1 << 20, 0) + padded(bytes(collatz.path))
    recording.record(perfdata.MMAP, body, perfdata.USER)
    recording.record(40, b"")
    recording.sample(pid=PID, ip=collatz.at("main"))
    assert functions(recording.write(tmp_path / "data")) == {"main": 1}


@pytest.mark.parametrize(
    "kind, body",
    [
        (perfdata.COMM, bytes(8) + b"unending"),
        (perfdata.MMAP2, bytes(64) + b"/endless"),
        (perfdata.MMAP2, bytes(16)),
        (perfdata.CALLCHAIN_DEFERRED, struct.pack("<QQ", 1, 2**61)),
    ],
    ids=["comm", "path", "short", "chain"],
)
def test_a_malformed_record_is_still_damage(kind, body):
    recording = numbered_recording(1)
    recording.sideband(kind, body)
    samples, said = dump_piped(recording.as_file(), status=1)
    assert ips(samples) == [1] and f"damaged at offset {recording.offset_of(1)}" in said


def test_unwritten_room_after_a_ksymbols_trailer_is_not_its_time(tmp_path):
    recording, start = Recording(Event("cycles", "ip tid time")), 2**64 - 2**30
    body = recording.pack("QIHH", start, 64, 1, 0) + padded("bpf_prog_work")
    recording.record(perfdata.KSYMBOL, body + recording.words([0, 10, 0, 2**62]))
    recording.sample(mode=perfdata.KERNEL, ip=start + 8, time=20)
    assert functions(recording.write(tmp_path / "data")) == {"bpf_prog_work": 1}


def test_the_end_of_an_unknown_record_does_not_upset_the_order():
    recording = Recording(Event("cycles", "ip time"))
    recording.record(40, recording.words([2**62]))
    for when in 1, 4, 3:
        recording.sample(ip=when, time=when)
        recording.end_round()
    assert ips(dump_piped(recording.as_file())[0]) == [1, 3, 4]


def test_samples_keep_their_order_among_many_records_that_wait_until_the_end():
    recording = Recording(Event("cycles", "ip time"))
    for _ in range(100):
        recording.record(40, recording.words([2**62]))
    for when in range(1, 61):
        recording.sample(ip=when, time=when + 1)
        recording.sample(ip=100 + when, time=when)
        recording.end_round()
    expected = [101] + [ip for when in range(1, 60) for ip in (when, 101 + when)] + [60]
    assert ips(dump_piped(recording.as_file())[0]) == expected


@both_byte_orders
@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_the_magic_of_the_first_perfs_is_read(form, order):
    data = getattr(numbered_recording(2, order=order, attr_size=64), form)()
    assert ips(dump_piped(b"PERFFILE" + data[8:])[0]) == [1, 2]


def test_an_export_takes_the_first_magic_from_a_pipe():
    command = [PMUCTL, "export", "folded", "--input", "-", "-o", "-"]
    data = b"PERFFILE" + numbered_recording(2).as_pipe()[8:]
    done = subprocess.run(
        command, input=data, capture_output=True, check=True, timeout=HANG_TIMEOUT_S
    )
    assert done.stdout == b"[unknown] 2000\n"


def test_an_attr_that_does_not_state_its_size_fills_its_entry():
    recording = Recording(Event("cycles", "ip regs_user weight", registers=7))
    recording.sample(regs_user=True, weight=300)
    data = bytearray(recording.as_file())
    struct.pack_into("<I", data, 104 + 8 + 4, 0)
    assert dump_piped(data)[0][0]["weight"] == 300


def two_events():
    recording = Recording(Event("one", "ip time id"), Event("two", "ip time id", config=1))
    for ip, event in enumerate(recording.events, 1):
        recording.sample(event, ip=ip)
    return recording


def test_ids_may_be_in_the_description_of_the_events_alone():
    recording = two_events()
    data = bytearray(recording.as_file())
    for entry in 1, 2:
        struct.pack_into("<Q", data, 104 + 16 + entry * 144 - 8, 0)
    assert [sample["event"] for sample in dump_piped(data)[0]] == ["one", "two"]


def test_samples_that_do_not_tell_their_event_are_said_not_to():
    recording = Recording(Event("one", "ip time"), Event("two", "ip time"))
    recording.sample(ip=1)
    assert "do not say which event" in dump_piped(recording.as_file())[1]


@both_byte_orders
def test_a_finished_file_without_records_is_sound(order):
    assert dump_piped(numbered_recording(0, order=order, hostname="elsewhere").as_file()) == (
        [],
        "",
    )


def test_build_ids_may_be_followed_by_padding():
    recording = numbered_recording(1)
    recording.build_ids["/bin/true"] = bytes(range(20))
    recording.more_features[2] = recording.features()[2] + bytes(4)
    assert dump_piped(recording.as_file())[1] == ""


def test_events_written_over_the_features_by_perf_inject_are_no_damage():
    recording = numbered_recording(2)
    records, entry = b"".join(recording.records), recording.attr(recording.events[0])
    ids = 104 + len(records) + 16
    header = recording.words([104, 144, ids + 8, 144, 104, len(records), 0, 0, 1 << 2, 0, 0, 0])
    tail = recording.words([ids, 100, 100]) + entry + recording.words([ids, 8])
    samples, said = dump_piped(recording.magic() + header + records + tail)
    assert ips(samples) == [1, 2] and "may lack build-ids" in said


def test_a_cut_feature_of_any_number_is_damage():
    recording = numbered_recording(1)
    recording.more_features[200] = bytes(64)
    assert "damaged or cut" in dump_piped(recording.as_file()[:-1], status=1)[1]


def test_simpleperfs_late_ids_names_and_large_records_are_read():
    recording = two_events()
    names = b"event_type_info\0cpu-cycles,0,0\nraw-l1d-cache,4,4\0"
    recording.more_features = {12: None, 35: bytes(8), 129: b"clockid\0monotonic\0" + names}
    recording.record(32774, recording.words([1, 1, 555]))
    recording.events[1].id = 555
    recording.sample(recording.events[1], ip=3)
    recording.events[1].id = 101
    recording.records.append(recording.pack("IHH", 32769, 2, 24) + b"k" * (2 * 65536 + 16))
    recording.sample(ip=4)
    samples, said = dump_piped(recording.as_file())
    assert ips(samples) == [1, 2, 3, 4] and said == ""
    assert [sample["event"] for sample in samples][:3] == ["cpu-cycles", *["raw-l1d-cache"] * 2]


def test_samples_that_a_filter_dropped_are_not_lost(tmp_path):
    recording = numbered_recording(1)
    recording.sideband(perfdata.LOST_SAMPLES, recording.words([900]), 1 << 15, time=0)
    recording.sideband(perfdata.LOST_SAMPLES, recording.words([7]))
    assert file_report("stacks", recording.write(tmp_path / "data"))["lost"] == 7


def test_a_hardware_trace_is_said_to_be_left_out(tmp_path):
    recording = numbered_recording(0)
    recording.record(perfdata.AUXTRACE, recording.words([8, 0, 0, 0, 0]))
    recording.records.append(bytes(8))
    assert (
        "perf inject --itrace" in file_report("memory", recording.write(tmp_path / "a"))["notes"][0]
    )


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "compressed"])
def test_a_directory_from_perf_record_threads_is_read_as_perf_reads_it(options, tmp_path):
    path = tmp_path / "threads"
    flags = "-B", "--no-bpf-event", "--threads", "-e", "cpu-clock"
    perf("record", *flags, *options, "-o", path, *TWO_BUSY)
    expected = sorted((sample["timeNs"], sample["ip"]) for sample in perf_samples(path))
    for name in path, path / "data", export("perf", path):
        assert [(sample["timeNs"], sample["ip"]) for sample in dump(name)] == expected != []
    assert any("awk" in (row["file"] or "") for row in file_report("stacks", path)["symbols"])


def write_directory(path, times_of_parts):
    recording = Recording(Event("cycles", "ip time"))
    recording.more_features[24] = recording.words([1])
    path.mkdir()
    for number, times in enumerate(times_of_parts):
        for when in times:
            recording.sample(ip=when, time=when)
        data = b"".join(recording.records)
        recording.records = []
        if number % 2:
            recording.record(perfdata.COMPRESSED, zstd(data=data))
            data = recording.records.pop()
        (path / f"data.{number}").write_bytes(data)
    recording.end_round()
    return recording.write(path / "data").parent


def test_busy_and_idle_cpus_files_are_merged_by_time(tmp_path):
    generator = random.Random(0)
    parts = [sorted(generator.sample(range(1, 10**6), n)) for n in (30000, 8000, 3, 0, 20000)]
    assert ips(dump(write_directory(tmp_path / "threads", parts))) == sorted(sum(parts, []))


def test_a_directory_may_have_more_files_than_the_soft_limit(tmp_path):
    path = write_directory(tmp_path / "threads", [[n] for n in range(1, 41)])
    limits = 20, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    samples = dump(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    assert ips(samples) == list(range(1, 41))


@pytest.mark.parametrize("name", ["data", "data.1"])
def test_an_export_does_not_replace_a_file_of_its_directory(name, tmp_path):
    path = write_directory(tmp_path / "threads", [[1], [2]])
    said = pmuctl("export", "perf", "--input", path, "-o", path / name, status=1).stderr
    assert "would be lost" in said and ips(dump(path)) == [1, 2]


def test_a_cut_file_of_a_directory_is_named(tmp_path):
    path = write_directory(tmp_path / "threads", [[1, 3], [2]])
    os.truncate(path / "data.0", 30)
    done = pmuctl("dump", path, status=1)
    assert "threads: data.0: is cut short in the record at offset 24" in done.stderr
    assert done.stdout.count("\n") == 2

    alone = shutil.copy(path / "data", tmp_path / "header")
    assert "data.0 and up, which are not here" in pmuctl("dump", alone).stderr
    (path / "data").unlink()
    assert "threads: data: No such file" in pmuctl("dump", path, status=1).stderr


@pytest.mark.parametrize("has_build_id", [True, False])
def test_the_files_that_perf_inject_makes_of_jitted_code_are_not_warned_of(
    has_build_id, collatz, tmp_path
):
    path = tmp_path / "in.data"
    path.touch()
    # File times have the grain of the kernel's tick.
    time.sleep(0.02)
    jitted = tmp_path / f"jitted-{PID}-1.so"
    shutil.copy(collatz.path, jitted)
    recording = Recording(Event("cycles", "ip tid time"), hostname=os.uname().nodename)
    if has_build_id:
        recording.build_ids[str(jitted)] = bytes.fromhex(collatz.build_id)
    identity = jitted.stat().st_ino, 1, stat.S_IFREG | 0o644, 1
    body = recording.pack("iiQQQ8xQQII", PID, PID, BASE, 1 << 20, 0, *identity)
    recording.sideband(perfdata.MMAP2, body + padded(bytes(jitted)), perfdata.USER)
    recording.sample(pid=PID, ip=collatz.at("main"))
    assert read_folded(export("folded", recording.write(path))) == {("main",): 1000}
    assert "may be wrong" not in "".join(file_report("stacks", path)["notes"])


@pytest.mark.parametrize("is_overwritten", [False, True], ids=["older", "overwritten"])
def test_a_program_overwritten_before_the_recording_was_copied_is_warned_of(
    is_overwritten, collatz, tmp_path
):
    uptime_ns = time.monotonic_ns()
    if uptime_ns < 20 * 10**9:
        pytest.skip("no recording from this boot can be old enough")
    program = shutil.copy(collatz.path, tmp_path / "program")
    recording = Recording(Event("cycles", "ip tid time"), hostname=os.uname().nodename)
    recording.time = 2 * 10**9 if is_overwritten else uptime_ns
    recording.mmap(PID, BASE, 1 << 20, bytes(program), inode=program.stat().st_ino)
    recording.sample(pid=PID, ip=collatz.at("main"))
    notes = file_report("stacks", recording.write(tmp_path / "copy.data"))["notes"]
    assert ("may be wrong" in "".join(notes)) == is_overwritten
