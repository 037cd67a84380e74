"""export perf from a file, read back by perf."""

import re
import stat
import subprocess
from collections import Counter

import pytest

from support.exports import PID, copy_hardware_recording, export, known_recording, perf_report
from support.harness import PMUCTL, pmuctl, pmuctl_json, shared_data
from support.perfdata import FORMAT_LOST, LOST, LOST_SAMPLES, Event, Recording, features_of
from support.recordings import READABLE, numbered_recording, perf_samples, perf_text


def raw_samples(path):
    """All that perf decodes of each sample, without its place in the file."""
    records = perf_text("script", "-D", "-i", path).split("\n\n")
    samples = [text[text.index("PERF_RECORD_SAMPLE") :] for text in records if "_SAMPLE(" in text]
    assert samples
    return samples


def dump(path):
    return pmuctl("--json", "dump", path).stdout


def record(path, *arguments):
    perf_text("record", "--no-buildid-cache", "--no-bpf-event", "-q", "-o", path, *arguments)
    return path


@pytest.mark.parametrize("name", READABLE)
def test_a_real_recording_is_the_same_after_it(name, tmp_path):
    original = copy_hardware_recording(name, tmp_path)
    copy = export("perf", original)
    shown = ["script", "--ns", "--show-lost-events", "-i"]
    assert perf_text(*shown, copy) == perf_text(*shown, original) != ""
    assert dump(copy) == dump(original)
    if "pipe" not in name:
        assert perf_text("buildid-list", "-i", copy) == perf_text("buildid-list", "-i", original)


def test_a_recording_too_new_for_perf_becomes_one_that_it_reads(tmp_path):
    original = copy_hardware_recording("zstd2-pipe", tmp_path)
    addresses = perf_text("script", "-G", "-F", "ip", "-i", export("perf", original)).split()
    assert len(addresses) == dump(original).count("\n") > 0


@pytest.mark.parametrize(
    "options",
    [
        ["-e", "cpu-clock", "-F", "2000", "-g", "-z"],
        ["-e", "{cpu-clock,page-faults}:S", "-F", "2000"],
        ["-e", "page-faults", "-c", "1", "-d", "--call-graph", "dwarf,512"],
    ],
    ids=["compressed", "group", "stack-copies"],
)
def test_what_perf_records_here_is_the_same_after_it(options, collatz, tmp_path):
    original = record(tmp_path / "in.data", *options, collatz.path, "50000", "50")
    copy = export("perf", original)
    shown = ["script", "--no-inline", "--ns", "-i"]
    assert perf_text(*shown, copy) == perf_text(*shown, original)
    assert str(collatz.path) in perf_text(*shown, copy)
    header = [
        set(perf_text("report", "--header-only", "-I", "-i", p).split("\n"))
        for p in (original, copy)
    ]
    kept = [line for line in header[0] if line.startswith(("# cmdline", "# node", "# group"))]
    assert kept and set(kept) <= header[1]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("mode", ["as_file", "as_pipe"])
def test_every_field_survives_from_any_form(order, mode, collatz, tmp_path):
    expected = raw_samples(known_recording(collatz).write(tmp_path / "plain.data"))
    other = tmp_path / "other.data"
    other.write_bytes(getattr(known_recording(collatz, order=order, attr_size=144), mode)())
    assert raw_samples(export("perf", other)) == expected


def test_perf_reports_stacks_memory_and_branches_from_one_file(collatz, tmp_path):
    original = known_recording(collatz).write(tmp_path / "in.data")
    path = export("perf", original, "--event", "cpu-clock")
    assert perf_report(path, "report", "--no-children", "--sort", "sym") == [
        ["6", "[.] count_steps"],
        ["1", "[.] touch_pages"],
        ["1", "[.] run_rounds"],
    ]

    path = export("perf", original)
    levels = perf_text("mem", "report", "-i", path, "--stdio", "-q", "--sort", "mem,sym")
    assert re.search(r" 1 +Local RAM hit +\[\.\] touch_pages", levels)
    assert re.search(r" 4 +L3 hit +\[\.\] run_rounds", levels)
    edges = perf_report(path, "report", "-b", "--sort", "symbol_from,symbol_to,mispredict")
    assert sorted(row[:4] for row in edges) == [
        ["1", "[.] count_steps", "[.] count_steps", "N"],
        ["2", "[.] count_steps", "[.] count_steps", "Y"],
        ["3", "[.] run_rounds", "[.] count_steps", "N"],
    ]


def test_lost_samples_stay_counted(tmp_path):
    recording = Recording(Event("cycles", "ip tid time period"))
    recording.sample(pid=PID, ip=1)
    recording.sideband(LOST_SAMPLES, recording.pack("Q", 7))
    done = pmuctl(
        "export", "perf", "--input", recording.write(tmp_path / "a"), "-o", tmp_path / "b"
    )
    assert "7 samples were lost" in done.stderr
    assert "lost samples :7" in perf_text("script", "-D", "-i", tmp_path / "b")


def test_a_loss_that_perf_tells_twice_stays_one(tmp_path):
    recording = Recording(Event("cycles", "ip tid time period", read_format=FORMAT_LOST))
    recording.sample(pid=PID, ip=1)
    recording.sideband(LOST, recording.words([100, 30]))
    recording.sideband(LOST_SAMPLES, recording.words([35]), time=0)
    path = export("perf", recording.write(tmp_path / "in.data"))
    assert pmuctl_json("report", "stacks", "--input", path)["lost"] == 35
    assert "Total Lost Samples: 35" in perf_text("report", "--stdio", "-i", path)


def test_a_long_recording_keeps_its_order_through_rounds(tmp_path):
    recording = Recording(Event("cycles", "ip tid time period"))
    times = [10**6 + (i * 7919) % 10007 for i in range(10007)]
    for time in times:
        recording.sample(pid=PID, ip=time, time=time)
    path = export("perf", recording.write(tmp_path / "in.data"))
    assert [int(ip, 16) for ip in perf_text("script", "-F", "ip", "-i", path).split()] == sorted(
        times
    )
    assert Counter(perf_text("report", "--stats", "-i", path).split())["FINISHED_ROUND"] == 1


def test_only_its_owner_may_read_what_holds_addresses(collatz, tmp_path):
    original = known_recording(collatz).write(tmp_path / "in.data")
    for kind in "perf", "pprof", "html":
        path = export(kind, original, umask=0o022)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, kind
        path.chmod(0o644)
        assert export(kind, original) == path and stat.S_IMODE(path.stat().st_mode) == 0o600, kind
    assert stat.S_IMODE(export("folded", original, umask=0o022).stat().st_mode) == 0o644


def test_it_goes_from_a_pipe_to_a_pipe(collatz, tmp_path):
    recording = known_recording(collatz)
    command = [PMUCTL, "export", "perf", "--input", "-", "-o", "-"]
    done = subprocess.run(command, input=recording.as_pipe(), capture_output=True, check=True)
    assert done.stdout == export("perf", recording.write(tmp_path / "in.data")).read_bytes()


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_perf_takes_percentages_of_the_sampled_time(form, tmp_path):
    recording = Recording(Event("cycles", "ip tid time period"))
    recording.comm(PID, "early", time=10**9)
    for step in range(101):
        recording.sample(pid=PID, ip=step + 1, time=(1000 + step) * 10**7)
    (tmp_path / "in.data").write_bytes(getattr(recording, form)())
    path = export("perf", tmp_path / "in.data")
    shown = perf_text("script", "-F", "ip", "--time", "10%/3", "-i", path).split()
    assert [int(ip, 16) for ip in shown] == list(range(21, 31))
    assert "# Samples: 10 " in perf_text("report", "--stdio", "--time", "10%/3", "-i", path)


def test_the_sample_times_are_those_of_what_was_exported(collatz, tmp_path):
    recording = known_recording(collatz)
    recording.more_features[21] = recording.words([1, 2])
    path = export("perf", recording.write(tmp_path / "in.data"), "--event", "mem-loads")
    times = [sample["timeNs"] for sample in perf_samples(path)]
    assert features_of(path.read_bytes())[21] == recording.words([times[0], times[-1]])


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_features_of_any_number_are_kept(form, tmp_path):
    recording = numbered_recording(3)
    recording.more_features = {bit: bytes([bit]) * 24 for bit in (32, 35, 63, 64, 128, 255)}
    (tmp_path / "in.data").write_bytes(getattr(recording, form)())
    path = export("perf", tmp_path / "in.data")
    assert recording.more_features.items() <= features_of(path.read_bytes()).items()
    assert perf_text("script", "-F", "ip", "-i", path).split() == ["1", "2", "3"]


def test_the_features_of_a_newer_perf_are_kept(tmp_path):
    original = shared_data("data/deferred-callchains.data")
    pmuctl("export", "perf", "--input", original, "-o", tmp_path / "out")
    newer = {bit: data for bit, data in features_of(original.read_bytes()).items() if bit >= 32}
    assert newer and newer.items() <= features_of((tmp_path / "out").read_bytes()).items()


def test_features_that_cannot_be_converted_are_said_to_be_left_out(tmp_path):
    recording = numbered_recording(1, order=">")
    recording.more_features[10] = recording.words([1 << 20])
    path = recording.write(tmp_path / "in.data")
    said = pmuctl("export", "perf", "--input", path, "-o", tmp_path / "out").stderr
    assert "1 features of its header are left out" in said
    assert 10 not in features_of((tmp_path / "out").read_bytes())
