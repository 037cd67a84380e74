"""export pprof and export folded."""

import gzip
import re

import pytest

from support.exports import (
    BASE,
    HOSTILE,
    LOAD_L1,
    PID,
    by_leaf,
    copy_hardware_recording,
    export,
    hostile_recording,
    pprof,
    pprof_fields,
    pprof_top,
    read_folded,
)
from support.harness import pmuctl, pmuctl_json, run
from support.perfdata import EXIT, FORMAT_GROUP, FORMAT_ID, Event, Recording
from support.recordings import READABLE, perf_text


def test_folded_stacks_weigh_by_period(known_data):
    assert read_folded(export("folded", known_data, "--event", "cpu-clock")) == {
        ("main", "run_rounds", "count_steps"): 8000,
        ("main", "run_rounds"): 500,
        ("main", "touch_pages"): 1500,
    }


def test_a_sample_without_a_chain_is_a_stack_of_one_frame(known_data):
    assert read_folded(export("folded", known_data, "--event", "branches")) == {("main",): 120}


def test_folded_takes_the_events_with_stacks_and_names_the_others(known_data):
    done = pmuctl("export", "folded", "--input", known_data, "-o", "-")
    assert "branches" in done.stderr and "left out; --event picks them" in done.stderr
    assert sum(int(line.split()[-1]) for line in done.stdout.splitlines()) == 10000
    assert "main;touch_pages 1500\n" in done.stdout


def test_call_sites_merge_and_frames_without_names_say_their_file(collatz, tmp_path):
    recording = Recording(Event("cycles", "ip tid time period callchain"))
    collatz.map_into(recording)
    recording.mmap(PID, 0x1000, 0x1000, "/nowhere/libgone.so.1")
    for offset, ip in [(4, 0x1010), (8, 0x1020), (8, 0x9000)]:
        recording.sample(pid=PID, ip=ip, callchain=[ip, collatz.at("main", offset)])
    assert read_folded(export("folded", recording.write(tmp_path / "in.data"))) == {
        ("main", "[libgone.so.1]"): 2000,
        ("main", "[unknown]"): 1000,
    }


@pytest.mark.parametrize("name", READABLE)
def test_totals_are_the_reports_and_perfs(name, tmp_path):
    recording = copy_hardware_recording(name, tmp_path)
    report = pmuctl_json("report", "stacks", "--input", recording)
    total = sum(read_folded(export("folded", recording)).values())
    assert total == report["events"]
    if name not in ("branch-amd-spec", "throttle-snb"):
        taken = {source["event"] + ":" for source in report["sources"]}
        lines = perf_text("script", "-G", "-F", "period,event", "-i", recording).splitlines()
        assert total == sum(int(n) for n, event in map(str.split, lines) if event in taken) > 0

    profile = export("pprof", recording)
    for source in report["sources"][:2]:
        if source["samples"] > 0:
            top = pprof_top(profile, re.sub(r"\W+", "_", source["event"]).strip("_"))
            assert sum(flat for flat, _ in top.values()) == source["events"]


def test_each_functions_totals_are_the_reports(known_data):
    report = pmuctl_json("report", "stacks", "--input", known_data)
    stacks = read_folded(export("folded", known_data))
    assert by_leaf(stacks) == {row["symbol"]: row["events"] for row in report["symbols"]}
    for row in report["totals"]:
        assert row["totalEvents"] == sum(n for stack, n in stacks.items() if row["symbol"] in stack)


def test_a_sample_of_a_group_counts_for_each_member(collatz, tmp_path):
    attr = dict(read_format=FORMAT_GROUP | FORMAT_ID)
    events = [Event(name, "ip tid time id period read", **attr) for name in ("leader", "member")]
    recording = Recording(*events)
    collatz.map_into(recording)
    for function, leader, member in [("main", 1000, 7), ("run_rounds", 2000, 37)]:
        values = [2, leader, events[0].id, member, events[1].id]
        recording.sample(pid=PID, ip=collatz.at(function), read=values)
    path = recording.write(tmp_path / "in.data")
    expected = {"main": 7, "run_rounds": 30}
    assert by_leaf(read_folded(export("folded", path, "--event", "member"))) == expected
    assert pprof_top(export("pprof", path), "member") == {k: (n, n) for k, n in expected.items()}


def test_pprof_has_a_sample_type_for_each_event(known_data):
    profile = export("pprof", known_data)
    assert "Type: cpu_clock" in pprof(profile, "-top")
    assert pprof_top(profile, "cpu_clock") == {
        "count_steps": (8000, 8000),
        "touch_pages": (1500, 1500),
        "run_rounds": (500, 8500),
        "main": (0, 10000),
    }
    assert pprof_top(profile, "mem_loads")["count_steps"] == (600, 600)
    assert sum(flat for flat, _ in pprof_top(profile, "samples").values()) == 25


def test_pprof_has_the_latency_of_loads(known_data):
    assert pprof_top(export("pprof", known_data), "latency") == {
        "touch_pages": (300 * 200,) * 2,
        "run_rounds": (4 * 70 * 50,) * 2,
        "count_steps": (6 * 5 * 100,) * 2,
    }


def test_pprof_attributes_a_misprediction_to_its_branch(known_data):
    profile = export("pprof", known_data)
    assert pprof_top(profile, "mispredictions") == {"count_steps": (2, 2)}
    assert pprof_top(profile, "weighted_mispredictions") == {"count_steps": (30, 30)}


def test_pprof_counts_the_mispredictions_that_perf_prints(tmp_path):
    recording = copy_hardware_recording("branch-skylake-cycles", tmp_path)
    expected = perf_text("script", "-F", "brstack", "-i", recording).count("/M/")
    top = pprof_top(export("pprof", recording), "mispredictions")
    assert sum(flat for flat, _ in top.values()) == expected > 0


def test_pprof_has_no_type_for_what_was_not_recorded(known_data):
    raw = pprof(export("pprof", known_data, "--event", "cpu-clock"), "-raw")
    assert "\nsamples/count cpu_clock/nanoseconds[dflt]\n" in raw


def test_pprof_has_mappings_build_ids_and_lines(known_data, collatz):
    raw = pprof(export("pprof", known_data), "-raw")
    assert f"1: {BASE:#x}/{BASE + (1 << 20):#x}/0x0 {collatz.path} {collatz.build_id} [FN]" in raw
    address = collatz.at("count_steps")
    place = run("addr2line", "-e", collatz.path, hex(address - BASE)).split()[0]
    assert f"{address:#x} M=1 count_steps {place} " in raw


def test_pprof_lists_the_source_with_its_weights(known_data):
    listing = pprof(export("pprof", known_data), "-list=^touch_pages$", "-unit=ns")
    assert re.search(r"1500ns +1500ns +\d+:", listing) and "void touch_pages(" in listing


def test_hostile_names_stay_one_frame_of_one_line(collatz, tmp_path):
    shown = [name.replace(";", "%3B").replace(" 12", "%2012") for name in HOSTILE.values()]
    assert read_folded(export("folded", hostile_recording(collatz, tmp_path))) == {
        ("main", name): 1000 * number for number, name in enumerate(shown, 1)
    }


def test_hostile_names_stay_text_in_pprof(collatz, tmp_path):
    profile = export("pprof", hostile_recording(collatz, tmp_path))
    top = pprof_top(profile, "samples")
    tags = pprof(profile, "-tags", "-sample_index=samples")
    for number, name in enumerate(HOSTILE.values(), 1):
        assert top[name] == (number, number)
        assert re.search(rf" {number}\.0 .*: {re.escape(name)}\n", tags)
        assert re.search(rf" {number}\.0 .*: /{re.escape(name)}\n", tags)
    assert b"\xff\xc3" not in gzip.decompress(profile.read_bytes())


def sample_types(profile):
    """[(type, unit)]"""
    line = re.search(r"^Samples:\n(.*)$", pprof(profile, "-raw"), re.MULTILINE)[1]
    return [tuple(word.removesuffix("[dflt]").split("/")) for word in line.split()]


def test_pprof_types_are_distinct_and_fit_a_prometheus_metric_name(tmp_path):
    names = {
        "cpu-clock": "cpu_clock",
        "cpu_core/cycles/P": "cpu_core_cycles_P",
        "cycles:u": "cycles_u",
        "cycles/u/": "cycles_u_4",
        "samples": "samples_5",
        "0": "event_0",
        "é/": "event",
    }
    recording = Recording(*(Event(name, "identifier ip tid time period") for name in names))
    for period, event in enumerate(recording.events, 1):
        recording.sample(event, ip=1, period=period)
    profile = export("pprof", recording.write(tmp_path / "in.data"))
    assert [name for name, _ in sample_types(profile)] == ["samples", *names.values()]
    assert "PeriodType: cpu_clock count" in pprof(profile, "-raw")
    assert [flat for flat, _ in pprof_top(profile, "cycles_u_4").values()] == [4]


def test_parca_is_not_led_to_weigh_every_events_samples_by_one_period(known_data):
    """It multiplies the type samples/count by the profile's period."""
    assert ("samples", "count") not in sample_types(export("pprof", known_data))
    assert ("samples", "count") in sample_types(export("pprof", known_data, "--event", "cpu-clock"))


def test_pprofs_duration_is_the_whole_recording_and_not_its_burst(tmp_path):
    recording = Recording(Event("cycles", "ip tid time period"))
    recording.comm(PID, "bursty", is_exec=True, time=5 * 10**9)
    for time in 8 * 10**9, 9 * 10**9:
        recording.sample(pid=PID, ip=1, time=time)
    recording.sideband(EXIT, recording.pack("4iQ", PID, 1, PID, 1, 0), time=15 * 10**9)
    # As 'perf record --off-cpu' stamps its samples.
    recording.sample(pid=PID, ip=1, time=2**64 - 2**32)
    assert pprof_fields(export("pprof", recording.write(tmp_path / "in.data")))[10] == 10**10


def test_pprof_weighs_latency_and_mispredictions_by_one_events_periods(collatz, tmp_path):
    fields = "identifier ip tid time period weight data_src branches"
    names = "cpu_core/mem-stores/", "cpu_core/mem-loads/", "cpu_atom/mem-loads/", "other"
    recording = Recording(*(Event(name, fields, type=4) for name in names))
    collatz.map_into(recording)
    for event, period in zip(recording.events, (1, 10, 100, 1000)):
        miss = [(collatz.at("main"), BASE, {"mispred": 1})] * (period > 1)
        values = dict(period=period, weight=7, data_src=LOAD_L1, branches=miss)
        recording.sample(event, pid=PID, ip=collatz.at("main"), **values)
    profile = export("pprof", recording.write(tmp_path / "in.data"))
    assert pprof_top(profile, "latency") == {"main": (770, 770)}
    assert pprof_top(profile, "weighted_mispredictions") == {"main": (110, 110)}
    assert "leaves out other" in pprof(profile, "-comments")
