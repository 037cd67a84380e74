"""Reading perf.data: pmuctl dump against perf, and against files whose content is known."""

import random
import re
import struct
import subprocess

import pytest

from support import perfdata
from support.harness import HANG_TIMEOUT_S, PMUCTL, pmuctl
from support.perfdata import Event, Recording, records_of
from support.recordings import (
    READABLE,
    both_byte_orders,
    dump,
    dump_piped,
    file_report,
    hardware_recording,
    ips,
    numbered_recording,
    perf,
    perf_samples,
    perf_text,
    zstd,
)
from support.tenants import limit_resources

BUSY = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]


def assert_agrees_with_perf(path):
    ours, theirs = dump(path), perf_samples(path)
    assert len(ours) == len(theirs) > 0
    for sample, expected in zip(ours, theirs):
        for branch in sample.get("branches", ()):
            for unprinted in "type", "newType", "spec", "priv":
                branch.pop(unprinted, None)
        sample.setdefault("period", expected["period"])
        assert {key: sample.get(key) for key in expected} == expected


@pytest.mark.parametrize("name", READABLE)
def test_every_sample_of_a_real_recording_is_perfs(name):
    assert_agrees_with_perf(hardware_recording(name))


@pytest.mark.parametrize("name", ["callchain-snb", "branch-snb-raw-callchain"])
def test_real_call_chains_are_perfs(name):
    # Without -D, perf prints the frames of user space as offsets into their files.
    blocks = perf_text("script", "-D", "-i", hardware_recording(name)).split("... FP chain:")[1:]
    words = (re.findall(r"^\.{5} *\d+: (\w{16})$", block, re.M) for block in blocks)
    expected = [[hex(int(w, 16)) for w in chain if w < "fffffffffffff001"] for chain in words]
    assert [sample["callchain"] for sample in dump(hardware_recording(name))] == expected


def test_what_was_not_recorded_is_absent():
    assert set(dump(hardware_recording("throttle-snb"))[0]) == {
        "event",
        "ip",
        "pid",
        "tid",
        "timeNs",
        "cpu",
    }
    assert "cycles" not in dump(hardware_recording("branch-snb-raw-callchain"))[0]["branches"][0]


def test_a_real_pipe_of_a_newer_perf_holds_what_zstd_finds_in_it():
    path = hardware_recording("zstd2-pipe")
    bodies = [body for kind, body in records_of(path.read_bytes()[16:]) if kind == 83]
    stream = b"".join(body[8 : 8 + struct.unpack_from("<Q", body)[0]] for body in bodies)
    samples = [body for kind, body in records_of(zstd("-d", data=stream)) if kind == 9]
    expected = sorted(struct.unpack_from("<8xQ8xQ", body)[::-1] for body in samples)
    assert [(sample["timeNs"], int(sample["ip"], 16)) for sample in dump(path)] == expected
    assert len(expected) > 500


@pytest.mark.parametrize(
    "options",
    [
        "-z -e cpu-clock -e page-faults -d --sample-cpu",
        "-e cpu-clock --call-graph dwarf,512 --intr-regs -d -W --phys-data --all-cgroups",
    ],
)
def test_what_this_hosts_perf_records_is_read_as_it_reads_it(options, tmp_path):
    perf("record", "-B", "--no-bpf-event", "-o", tmp_path / "data", *options.split(), *BUSY)
    assert_agrees_with_perf(tmp_path / "data")


def test_a_pipe_from_perf_is_read_as_it_comes(tmp_path):
    data = perf("record", "--no-bpf-event", "-e", "cpu-clock", "-o", "-", *BUSY)
    (tmp_path / "data").write_bytes(data)
    assert_agrees_with_perf(tmp_path / "data")
    assert dump_piped(data)[0] == dump(tmp_path / "data")


def test_a_leaders_sample_has_the_changes_that_perf_shows_as_samples(tmp_path):
    path = tmp_path / "data"
    perf("record", "-B", "--no-bpf-event", "-e", "{cpu-clock,page-faults}:S", "-o", path, *BUSY)
    expected = [(sample["event"], sample["period"]) for sample in perf_samples(path)]
    counters = [counter for sample in dump(path) for counter in sample["counters"]]
    assert [(c["event"], c["change"]) for c in counters if c["change"]] == expected
    for name in "cpu-clock", "page-faults":
        periods = [period for event, period in expected if event.startswith(name)]
        totals = file_report("stacks", path, "--event", name)
        assert (totals["samples"], totals["events"]) == (len(periods), sum(periods))


FLAGS = dict(mispred=1, in_tx=1, cycles=0x1234, type=15, spec=2, new_type=1, priv=1)
VALUES = dict(
    ip=0x401000,
    pid=7,
    tid=8,
    time=5000,
    addr=0x7000,
    cpu=3,
    period=77,
    read=[1, 50, 40, 123, 100, 0],
    callchain=[perfdata.CONTEXT_USER, 0x401000, 0x402000],
    branches=[(0x10, 0x20, FLAGS), (0x30, 0x40, dict(predicted=1, abort=1))],
    weight_struct=0x0003_0002_0000_0101,
    data_src=0x629800842,
    transaction=6,
    phys_addr=0x9000,
    cgroup=11,
    data_page_size=4096,
    code_page_size=8192,
)
BRANCH_KEYS = "from", "to", "mispred", "predicted", "inTx", "abort"
DUMPED = dict(
    ip={"ip": "0x401000"},
    tid={"pid": 7, "tid": 8},
    time={"timeNs": 5000},
    addr={"addr": "0x7000"},
    cpu={"cpu": 3},
    period={"period": 77},
    read={"counters": [{"event": "all", "value": 123, "change": 123}]},
    callchain={"callchain": ["0x401000", "0x402000"]},
    branches={
        "branches": [
            dict(zip(BRANCH_KEYS, ("0x10", "0x20", True, False, True, False)))
            | {"cycles": 0x1234, "type": 15, "newType": 1, "spec": 2, "priv": 1},
            dict(zip(BRANCH_KEYS, ("0x30", "0x40", False, True, False, True))),
        ]
    },
    weight_struct={"weight": 0x101, "weight2": 2, "weight3": 3},
    data_src={"dataSrc": "0x629800842"},
    transaction={"transaction": "0x6"},
    phys_addr={"physAddr": "0x9000"},
    cgroup={"cgroupId": 11},
    data_page_size={"dataPageSize": 4096},
    code_page_size={"codePageSize": 8192},
)


@both_byte_orders
def test_every_field_is_found_whatever_is_recorded_around_it(order):
    generator = random.Random(order)
    names = [name for name in perfdata.SAMPLE_BITS if name != "weight"]
    read_format = (
        perfdata.FORMAT_GROUP | perfdata.FORMAT_TIMES | perfdata.FORMAT_ID | perfdata.FORMAT_LOST
    )
    for fields in [names, *(generator.sample(names, len(names) // 2) for _ in range(20))]:
        extras = generator.choice([0, perfdata.BRANCH_HW_INDEX | perfdata.BRANCH_COUNTERS])
        attr = dict(read_format=read_format, branch_filter=extras, registers=0b10110)
        recording = Recording(Event("all", " ".join(fields), **attr), order=order)
        present = {name: generator.random() < 0.5 for name in ("regs_user", "regs_intr")}
        recording.sample(**VALUES, **present, stack_user=generator.random() < 0.5)
        expected = {"event": "all"}
        for name in fields:
            expected |= DUMPED.get(name, {})
        assert dump_piped(recording.as_pipe())[0] == [expected], fields


def test_perf_reads_a_big_endian_file_as_pmuctl_does(tmp_path):
    fields = "ip tid time addr id cpu period branches weight data_src"
    events = Event("loads", fields, precise=1), Event("stores", fields, precise=2)
    recording = Recording(*events, order=">", hostname="elsewhere")
    for event in events:
        recording.sample(event, **VALUES, weight=300)
    path = recording.write(tmp_path / "data")
    assert_agrees_with_perf(path)
    assert [source["precise"] for source in file_report("memory", path)["sources"]] == [1, 2]


@both_byte_orders
@pytest.mark.parametrize("attr_size", [64, 72, 96, 136, 512])
@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_attrs_older_and_newer_than_ours_are_read(form, attr_size, order):
    recording = numbered_recording(3, order=order, attr_size=attr_size)
    assert ips(dump_piped(getattr(recording, form)())[0]) == [1, 2, 3]


def test_events_with_different_fields_are_told_apart_by_identifier():
    events = Event("a", "identifier ip time"), Event("b", "identifier tid time addr")
    recording = Recording(*events)
    recording.sample(events[1], pid=4, addr=5, time=1)
    recording.sample(events[0], ip=6, time=2)
    assert dump_piped(recording.as_file())[0] == [
        {"event": "b", "pid": 4, "tid": 4, "timeNs": 1, "addr": "0x5"},
        {"event": "a", "ip": "0x6", "timeNs": 2},
    ]


@pytest.mark.parametrize("rounds", [True, False])
def test_the_rings_of_many_cpus_are_merged_by_time(rounds, tmp_path):
    generator = random.Random(rounds)
    recording = Recording(Event("cycles", "ip time"))
    times = []
    for start in range(1, 5000, 1000):
        for _ in range(40):
            for time in sorted(generator.randrange(start, start + 1900) for _ in range(50)):
                recording.sample(ip=len(times), time=time)
                times.append(time)
        if rounds:
            recording.end_round()
    expected = sorted(range(len(times)), key=times.__getitem__)
    assert ips(dump(recording.write(tmp_path / "data"))) == expected
    assert ips(dump_piped(recording.as_pipe())[0]) == expected


def test_a_recording_that_decompresses_without_end_is_cut_short(tmp_path):
    recording = numbered_recording(3)
    frame = zstd(data=struct.pack("<IHH", 100, 0, 32768).ljust(32768, b"\0") * 1024)
    for _ in range(2000):
        recording.record(perfdata.COMPRESSED, frame)
    done = pmuctl("dump", recording.write(tmp_path / "data"), status=1, preexec_fn=limit_resources)
    assert "decompresses to more than" in done.stderr and done.stdout.count("\n") == 3


@pytest.mark.parametrize("kind", [perfdata.COMPRESSED, perfdata.COMPRESSED2])
def test_records_may_straddle_compressed_records(kind):
    recording = numbered_recording(20000)
    stream = zstd(data=b"".join(recording.records))
    recording.records = []
    for start in range(0, len(stream), 9001):
        piece = stream[start : start + 9001]
        if kind == perfdata.COMPRESSED2:
            piece = recording.pack("Q", len(piece)) + perfdata.padded(piece)
        recording.record(kind, piece)
    assert ips(dump_piped(recording.as_file())[0]) == list(range(1, 20001))

    recording.records.pop()
    samples, message = dump_piped(recording.as_pipe(), status=1)
    assert ips(samples) == list(range(1, len(samples) + 1)) and "offset" in message


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_unknown_records_and_trace_payloads_are_stepped_over(form):
    recording = numbered_recording(1)
    decoy = recording.records[0] * 5000
    recording.sideband(55, bytes(16))
    recording.record(200, bytes(24))
    recording.record(perfdata.AUXTRACE, recording.words([len(decoy), 0, 0, 0, 0]))
    recording.records.append(decoy)
    recording.record(66, recording.pack("II", len(decoy), 0))
    recording.records.append(decoy)
    recording.sample(ip=2)
    assert ips(dump_piped(getattr(recording, form)())[0]) == [1, 2]


def test_a_samples_cgroup_is_named():
    recording = Recording(Event("cycles", "ip time cgroup"))
    recording.sideband(perfdata.CGROUP, recording.pack("Q", 9) + perfdata.padded("/a.slice"))
    recording.sample(cgroup=9)
    recording.sample(cgroup=10)
    samples = dump_piped(recording.as_file())[0]
    assert [sample.get("cgroup") for sample in samples] == ["/a.slice", None]


def test_the_file_of_a_killed_recorder_is_read_to_its_end():
    samples, message = dump_piped(numbered_recording(3).as_file(finished=False))
    assert ips(samples) == [1, 2, 3] and samples[0]["event"] == "cycles"
    assert "did not finish" in message


@pytest.mark.parametrize("whole, extra", [(0, 0), (2, 0), (2, 3), (2, 8), (3, 31)])
def test_a_cut_file_gives_what_was_whole_and_the_offset(whole, extra, tmp_path):
    recording = numbered_recording(4)
    offset = recording.offset_of(whole)
    (tmp_path / "cut").write_bytes(recording.as_file()[: offset + extra])
    done = pmuctl("dump", tmp_path / "cut", status=1)
    assert len(done.stdout.splitlines()) == whole
    assert done.stderr.endswith(f"cut: is cut short in the record at offset {offset}\n")
    partial = file_report("stacks", tmp_path / "cut", status=1)
    assert partial["samples"] == whole and str(offset) in partial["damage"]


def test_a_file_cut_after_its_records_gives_them_all_and_says_so():
    samples, message = dump_piped(numbered_recording(3).as_file()[:-5], status=1)
    assert ips(samples) == [1, 2, 3] and "offset" in message


@pytest.mark.parametrize("piped", [False, True])
def test_a_sample_that_overruns_its_record_is_left_out(piped):
    recording = numbered_recording(3, "ip time callchain")
    recording.records[1] = recording.records[1][:-8] + recording.pack("Q", 2**61)
    samples, message = dump_piped(recording.as_pipe() if piped else recording.as_file(), status=1)
    assert ips(samples) == [1, 3] and "left out: 1" in message
    assert piped or f"offset {recording.offset_of(1)}:" in message


def test_a_record_of_no_size_ends_the_reading():
    recording = numbered_recording(3)
    recording.records[2] = bytes(len(recording.records[2]))
    samples, message = dump_piped(recording.as_file(), status=1)
    assert ips(samples) == [1, 2] and f"offset {recording.offset_of(2)}:" in message


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"#!/bin/sh\necho hello\n", "not a perf.data file"),
        (numbered_recording(1).as_file()[:50], "cut inside its header, at offset 50"),
        (numbered_recording(1).as_file()[:150], "table of events at offset 112"),
    ],
    ids=["empty", "script", "header", "events"],
)
def test_what_is_no_recording_is_refused_with_its_name(content, cause, tmp_path):
    (tmp_path / "data").write_bytes(content)
    message = pmuctl("dump", tmp_path / "data", status=1).stderr
    assert message.startswith(f"pmuctl: {tmp_path}/data: ") and cause in message


def test_random_damage_never_crashes_a_report(tmp_path):
    fields = "ip tid time addr id period callchain branches weight data_src"
    recording = Recording(Event("a", fields), Event("b", fields), hostname="elsewhere")
    recording.build_ids["/nowhere/program"] = bytes(range(20))
    recording.comm(7, "program", is_exec=True)
    recording.mmap(7, 0x400000, 0x10000, "/nowhere/program")
    recording.fork(7, 9)
    for event in recording.events * 2:
        recording.sample(event, **VALUES, weight=40)
    generator = random.Random(0)
    for attempt in range(150):
        data = bytearray(recording.as_pipe() if attempt % 2 else recording.as_file())
        for _ in range(generator.randint(1, 12)):
            data[generator.randrange(8, len(data))] = generator.choice([0, 1, 9, 0x7F, 0xFF])
        (tmp_path / "data").write_bytes(data)
        kind = ("memory", "branches", "stacks")[attempt % 3]
        command = [PMUCTL, "report", kind, "--input", tmp_path / "data"]
        done = subprocess.run(command, capture_output=True, timeout=HANG_TIMEOUT_S)
        assert done.returncode == 0 or (done.returncode == 1 and b"offset" in done.stderr), attempt
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr, done.stderr
