"""The memory report on what each processor's driver writes."""

import re
import subprocess
from collections import Counter

import pytest
from pytest import approx

from support.harness import pmuctl
from support.memory_samples import (
    COFFEE_LAKE,
    FIELDS,
    HIT,
    HITM,
    IBS_L1,
    IBS_LOCKED_HITM,
    INTEL_HITM,
    INTEL_L1,
    IS_ANY_CACHE,
    IS_L3,
    IS_RAM,
    IS_UNKNOWN,
    LOAD,
    REMOTE,
    REMOTE_CACHE,
    REMOTE_RAM,
    SAME_NODE,
    SNOOP_HIT,
    SNOOP_NONE,
    STORE,
    ZEN_3,
    RecordingWithCpu,
    ibs_recording,
    periods,
    rewritten,
    sapphire_rapids_store,
    with_contention,
)
from support.perfdata import Event
from support.recordings import file_report, hardware_recording


def text_of(path):
    return pmuctl("report", "memory", "--input", path).stdout


def test_stores_as_sapphire_rapids_writes_them_change_nothing_of_the_loads(tmp_path):
    before = file_report("memory", with_contention(tmp_path / "skl", lambda *same: same))
    path = with_contention(tmp_path / "spr", sapphire_rapids_store)
    after = file_report("memory", path)
    assert after["contended"]["share"] == approx(0.57, abs=0.001)
    for key in "events latency tlb locked contended symbols instructions mappings".split():
        assert after[key] == before[key], key
    assert sum(row["latencyShare"] for row in after["instructions"]) == approx(1)

    (stores,) = after["others"]
    assert (stores["contended"]["share"], stores["latency"]) == (0, None)
    assert not any("latencyShare" in row for row in stores["instructions"])
    text = text_of(path)
    assert re.search(r"^Contended loads .*: 5[67]\.\d\d%", text, re.M)
    assert text.count("time spent waiting") == 1
    assert text.index("== Loads that took at least 31 cycles: 204") < text.index("== Stores: 494")


def test_real_loads_and_stores_each_add_up_to_perfs_periods():
    made = file_report("memory", hardware_recording(COFFEE_LAKE))
    assert made["samples"] == 698
    for tables, operation in zip([made, *made["others"]], [LOAD, STORE], strict=True):
        expected = periods(operation)
        assert (tables["scope"]["samples"], tables["events"]) == (len(expected), sum(expected))
        for key in "symbols", "mappings", "tlb", "instructions":
            assert sum(row["events"] for row in tables[key]) == sum(expected), key
    assert not any("added up" in note for note in made["notes"])


def test_one_ibs_load_in_698_is_not_all_of_them(tmp_path):
    seen = []

    def change(period, weight, word):
        seen.append(period)
        return (250, LOAD | IBS_LOCKED_HITM) if len(seen) == 100 else (0, LOAD | IBS_L1)

    path = rewritten(tmp_path / "data", change)
    # One event, as IBS is.
    path.write_bytes(
        path.read_bytes().replace(b"cpu/mem-stores/P" + bytes(8), b"cpu/mem-loads,ldlat=30/P")
    )
    made = file_report("memory", path)
    assert made["scope"]["samples"] == 698 and made["scope"]["missesOnly"]
    assert made["contended"]["share"] == made["locked"]["share"] == approx(seen[99] / sum(seen))


@pytest.mark.parametrize("name, precise", [("ibs_op//", 0), ("cycles:p", 1)])
def test_ibs_latency_is_labelled_as_that_of_misses(name, precise, tmp_path):
    path = ibs_recording(name, precise, cpuid="AuthenticAMD,25,17,1").write(tmp_path / "data")
    made = file_report("memory", path)
    assert made["scope"] == dict(operation="load", event=name, samples=10, missesOnly=True)
    assert (made["events"], made["latency"]["mean"]) == (10000, 300)
    assert [tables["scope"]["operation"] for tables in made["others"]] == ["store"]
    assert any("8 samples" in note and "neither loads nor stores" in note for note in made["notes"])
    text = text_of(path)
    assert "L1 miss latency in cycles: mean 300.0" in text and "Load latency" not in text
    assert text.count("LATENCY") == text.count("MISS LATENCY") > 0


@pytest.mark.parametrize(
    "processor, can_tell",
    [
        (dict(cpuid="AuthenticAMD,23,49,0"), True),
        (dict(cpuid=ZEN_3), False),
        (dict(cpuid="AuthenticAMD,25,17,1"), True),
        (dict(cpuid="AuthenticAMD,25,33,0"), False),
        (dict(cpuid="AuthenticAMD,25,95,0"), False),
        (dict(cpuid="AuthenticAMD,25,97,2"), True),
        (dict(cpuid="AuthenticAMD,26,2,1"), True),
        (dict(cpu="AuthenticAMD-25-50-0"), False),
        (dict(cpuid="AuthenticAMD,25"), False),
        ({}, False),
    ],
)
def test_no_hitm_from_ibs_is_a_zero_only_where_it_could_have_been_reported(
    processor, can_tell, tmp_path
):
    made = file_report("memory", ibs_recording(**processor).write(tmp_path / "data"))
    assert (made["contended"] and made["contended"]["share"]) == (0 if can_tell else None)
    assert any("Zen 3 cannot report" in note for note in made["notes"]) != can_tell
    assert made["locked"]["share"] == 0 and made["others"][0]["contended"] is None


@pytest.mark.parametrize(
    "word, level",
    [
        pytest.param(REMOTE_RAM | REMOTE | IS_L3 | SNOOP_HIT, "remote DRAM", id="haswell-0x0b"),
        pytest.param(REMOTE_CACHE | REMOTE | IS_L3 | SNOOP_HIT, "remote cache", id="haswell-0x08"),
        pytest.param(IS_RAM | REMOTE | SNOOP_NONE, "remote DRAM", id="skylake-0x0b"),
        pytest.param(REMOTE_CACHE | IS_UNKNOWN | HITM, "any cache", id="zen4-near-ccx-6.1"),
        pytest.param(
            REMOTE_CACHE | IS_ANY_CACHE | REMOTE | SAME_NODE | HITM,
            "any cache",
            id="zen4-near-ccx-6.12",
        ),
    ],
)
def test_a_source_is_at_the_level_that_the_driver_means(word, level, tmp_path):
    recording = RecordingWithCpu(Event("loads", FIELDS))
    recording.sample(addr=0x5000, data_src=LOAD | HIT | word)
    (row,) = file_report("memory", recording.write(tmp_path / "data"))["levels"]
    assert row["level"] == level


def test_both_kinds_of_core_share_tables_and_another_threshold_does_not(tmp_path):
    weights = {
        "cpu_atom/mem-stores/P": 50000,
        "cpu_core/mem-loads,ldlat=30/": 1,
        "cpu_atom/mem-loads,ldlat=30/P": 20,
        "cpu_core/mem-loads,ldlat=200/": 300,
    }
    recording = RecordingWithCpu(*(Event(name, FIELDS, period=n) for name, n in weights.items()))
    # Linux 6.1 calls an E-core's store a load.
    for event in recording.events:
        recording.sample(event, addr=0x5000, data_src=LOAD | INTEL_L1, weight=250)
    made = file_report("memory", recording.write(tmp_path / "data"))
    assert [
        (each["scope"]["operation"], each["scope"].get("minLatency"), each["events"])
        for each in [made, *made["others"]]
    ] == [("load", 30, 21), ("load", 200, 300), ("store", None, 50000)]
    assert {row["operation"]: row["events"] for row in made["levels"]} == dict(load=21, store=50000)


def loads_and_stores():
    loads = Event("cpu/mem-loads,ldlat=30/", FIELDS, period=10)
    stores = Event("cpu/mem-stores/", FIELDS, period=100000)
    return RecordingWithCpu(loads, stores), loads, stores


def test_a_lines_contended_load_is_not_trimmed_for_its_many_stores(tmp_path):
    recording, loads, stores = loads_and_stores()
    for offset in range(40):
        recording.sample(stores, ip=0x1010, addr=0x5000 + offset, data_src=STORE | INTEL_L1)
    access = dict(tid=2, ip=0x1020, addr=0x5030)
    recording.sample(loads, **access, data_src=LOAD | INTEL_HITM, weight=200)
    recording.sample(stores, **access, data_src=STORE | INTEL_L1, weight=9)
    recording.sample(loads, tid=3, addr=0x5038, data_src=LOAD | INTEL_L1, weight=40)
    made = file_report("memory", recording.write(tmp_path / "data"), "--limit", "1")
    (line,) = made["cacheLines"]
    assert (line["events"], line["storeEvents"], line["meanLatency"]) == (20, 4100000, 120)
    assert len(line["accesses"]) == 16
    assert [
        (row["offset"], row["loads"], row["stores"], row["events"], row["meanLatency"])
        for row in line["accesses"][-2:]
    ] == [(0x30, 1, 1, 10, 200), (0x38, 1, 0, 10, 40)]


def test_lines_that_only_stores_found_contended_follow_those_of_loads(tmp_path):
    recording, loads, stores = loads_and_stores()
    for address in 0x5000, 0x6000, 0x6000, 0x6000:
        recording.sample(stores, addr=address, data_src=STORE | INTEL_HITM)
    recording.sample(loads, addr=0x7000, data_src=LOAD | INTEL_HITM)
    path = recording.write(tmp_path / "data")
    assert [
        (line["address"], line["hitm"], line["contendedEvents"], line["contendedStores"])
        for line in file_report("memory", path)["cacheLines"]
    ] == [("0x7000", 1, 10, 0), ("0x6000", 0, 0, 3), ("0x5000", 0, 0, 1)]
    assert re.findall(r"([\d.]+)% of the (?:stores' )?contention", text_of(path)) == [
        "100.0",
        "75.0",
        "25.0",
    ]


@pytest.mark.parametrize("n_events, left_out", [(35, "3 samples;"), (33, "1 sample;")])
def test_past_the_limit_on_tables_samples_are_left_out_and_counted(n_events, left_out, tmp_path):
    recording = RecordingWithCpu(*(Event(f"event{number}", FIELDS) for number in range(n_events)))
    for event in recording.events:
        recording.sample(event, addr=0x5000, data_src=LOAD | INTEL_HITM)
    made = file_report("memory", recording.write(tmp_path / "data"))
    assert Counter(each["events"] for each in [made, *made["others"]]) == {1000: 32}
    assert any(f"leaves out {left_out}" in note for note in made["notes"])


@pytest.mark.slow
def test_a_line_has_its_early_accesses_although_too_many_came_to_hold_them(tmp_path):
    recording = RecordingWithCpu(Event("loads", FIELDS))
    for number in range(270_000):
        address = 0x5000 if number % 1000 == 999 else 0x100000 + 64 * number
        recording.sample(addr=address, data_src=LOAD | INTEL_L1)
    recording.sample(addr=0x5008, data_src=LOAD | INTEL_HITM)
    made = file_report("memory", recording.write(tmp_path / "data"))
    (line,) = made["cacheLines"]
    assert (made["samples"], line["loads"], line["hitm"]) == (270_001, 271, 1)


def test_late_contention_is_reported_from_a_file_as_from_a_pipe(tmp_path):
    """A file is read twice for it, and a pipe once. The two lines tie, so their order shows."""
    recording = RecordingWithCpu(Event("loads", FIELDS))
    for address in 0x5000, 0x6000, 0x7000:
        recording.sample(addr=address, data_src=LOAD | INTEL_L1)
    recording.records += recording.records[-1:] * 20_000
    for address in 0x6008, 0x5008:
        recording.sample(addr=address, data_src=LOAD | INTEL_HITM)
    path = recording.write(tmp_path / "data")
    lines = file_report("memory", path)["cacheLines"]
    assert [(row["address"], row["loads"]) for row in lines] == [("0x6000", 2), ("0x5000", 2)]
    path.write_bytes(recording.as_pipe())
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert file_report("memory", "-", stdin=cat.stdout)["cacheLines"] == lines
