"""pmuctl report --input: sums over perf's output, and recordings whose answer is known."""

import os
import re
from collections import Counter

import pytest

from support import perfdata
from support.harness import pmuctl
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, Event, Recording
from support.recordings import READABLE, file_report, hardware_recording, perf_samples, perf_text

KINDS = "memory", "branches", "stacks"
MEMORY_FIELDS = "ip tid time addr cpu period weight data_src"
# From the constants in linux/perf_event.h.
LOAD_L1, STORE_L1 = 0x268100142, 0x268100144
LOCAL_HITM, REMOTE_HITM = 0x668800842, 0x3668808042
PREDICTED, MISSED = {"predicted": 1}, {"mispred": 1}


def pick(rows, *keys):
    return [tuple(row.get(key) for key in keys) for row in rows]


def offsets(rows, *keys):
    return [
        tuple(int(row[key].get("offset") or row[key]["address"], 16) for key in keys)
        for row in rows
    ]


def with_files(fields, *names, **attr):
    """Process 1 has each file mapped, at 0x1000, 0x2000 and so on. None has symbols."""
    recording = Recording(Event("cycles", fields, **attr))
    for index, name in enumerate(names, 1):
        recording.mmap(1, index * 0x1000, 0x1000, f"/nowhere/{name}")
    return recording


def by_file(rows, key="events"):
    return {row["file"] and os.path.basename(row["file"]): row[key] for row in rows}


@pytest.mark.parametrize("name", READABLE)
def test_totals_are_the_sums_over_perfs_samples(name):
    samples = perf_samples(hardware_recording(name))
    for kind in KINDS:
        made = file_report(kind, hardware_recording(name))
        sources = {row["event"]: row["events"] for row in made["sources"] if row["samples"]}
        by_event = Counter()
        for sample in samples:
            by_event[sample["event"]] += sample["period"]
        assert sources.items() <= by_event.items()
        assert made["samples"] == sum(sample["event"] in sources for sample in samples)
        # Each set of tables is of one event. A hybrid recording here has samples of one core.
        sets = [made, *made.get("others", [])]
        assert sorted(tables["events"] for tables in sets) == sorted(sources.values())
        assert sum(row["samples"] for each in sets for row in each["symbols"]) == made["samples"]
        for event in by_event.keys() - sources.keys():
            assert event in "".join(made["notes"])
        events = [row["events"] for row in made["symbols"]]
        assert events == sorted(events, reverse=True) and sum(events) == made["events"]


@pytest.mark.parametrize("name", ["callchain-snb", "throttle-snb", "mem-skx-weight-struct"])
def test_samples_fall_in_the_files_that_perf_finds(name):
    printed = perf_text("script", "-G", "-F", "event,ip,dso", "-i", hardware_recording(name))
    made = file_report("stacks", hardware_recording(name))
    event = re.escape(made["sources"][0]["event"])
    expected = Counter(re.findall(rf"^ *{event}: .*\((/.*)\)$", printed, re.M))
    found = Counter()
    for row in made["symbols"]:
        if (row["file"] or "").startswith("/"):
            found[row["file"]] += row["samples"]
    assert found == expected and expected


@pytest.mark.parametrize("name", ["mem-coffeelake-load-store", "mem-skx-weight-struct"])
def test_real_levels_tlb_and_locks_are_perfs(name):
    printed = perf_text("script", "-F", "data_src", "-i", hardware_recording(name))
    levels = Counter()
    for operation, level, outcome in re.findall(r"OP (\w+)\|LVL (\w+)[^|]* (hit|miss)", printed):
        level = {"Local": "local DRAM"}.get(level, level) + " miss" * (outcome == "miss")
        levels[operation.lower(), level] += 1
    made = file_report("memory", hardware_recording(name))
    assert {(row["operation"], row["level"]): row["samples"] for row in made["levels"]} == levels
    assert made["locked"]["samples"] == printed.count("LCK Yes")
    tlb = Counter(dict(pick(made["tlb"], "result", "samples")))
    assert tlb["L1 or L2 hit"] == printed.count("TLB L1 or L2 hit")
    assert tlb["miss"] == printed.count("TLB L2 miss")

    loads = [sample for sample in perf_samples(hardware_recording(name)) if sample["weight"]]
    spread = sorted(sample["weight"] for sample in loads for _ in range(sample["period"]))
    latency = made["latency"]
    assert latency["mean"] == pytest.approx(sum(spread) / len(spread))
    for percent in 50, 90, 99:
        assert latency[f"p{percent}"] == spread[-(-len(spread) * percent // 100) - 1]
    for bucket in latency["histogram"]:
        assert bucket["events"] == sum(bucket["from"] <= x <= bucket["to"] for x in spread)
    assert sum(bucket["samples"] for bucket in latency["histogram"]) == len(loads)


@pytest.mark.parametrize("name", [name for name in READABLE if name.startswith("branch-")])
def test_real_branches_are_perfs(name):
    branches = [
        branch | {"period": sample["period"]}
        for sample in perf_samples(hardware_recording(name))
        for branch in sample["branches"]
        if (branch["from"], branch["to"]) != ("0x0", "0x0")
    ]
    missed = [branch for branch in branches if branch["mispred"]]
    made = file_report("branches", hardware_recording(name), "--limit", "100000")
    assert made["branches"]["count"] == sum(row["count"] for row in made["edges"]) == len(branches)
    assert made["branches"]["events"] == sum(branch["period"] for branch in branches)
    assert sum(row["mispredicted"] for row in made["mispredictions"]) == len(missed)
    assert made["branches"]["mispredictedEvents"] == sum(branch["period"] for branch in missed)


def test_the_hottest_real_edges_are_those_of_perf_report():
    path = hardware_recording("branch-skx-propeller")
    printed = perf_text("report", "--stdio", "-n", "-i", path)
    rows = re.findall(r"% +(\d+) .* \[.\] (0x\w+) +\[.\] (0x\w+)", printed)
    expected = Counter()
    for count, source, target in rows:
        expected[int(source, 16), int(target, 16)] += int(count)
    edges = file_report("branches", path)["edges"]
    found = dict(zip(offsets(edges, "from", "to"), (edge["count"] for edge in edges)))
    assert found == expected


def test_the_order_is_by_period_and_not_by_count(tmp_path):
    recording = with_files("ip tid time period", "often", "heavy")
    for _ in range(5):
        recording.sample(ip=0x1000, period=10)
    recording.sample(ip=0x2000, period=1000)
    rows = file_report("stacks", recording.write(tmp_path / "data"))["symbols"]
    expected = [("/nowhere/heavy", 1, 1000), ("/nowhere/often", 5, 50)]
    assert pick(rows, "file", "samples", "events") == expected


def test_mappings_follow_fork_exec_overlap_and_a_reused_pid(tmp_path):
    recording = with_files("ip tid time period", "parent")
    recording.fork(1, 2)
    recording.mmap(1, 0x1400, 0x400, "/nowhere/inside")
    recording.sample(pid=2, ip=0x1400, period=1)
    recording.sample(pid=1, ip=0x1400, period=2)
    recording.sample(pid=1, ip=0x1800, period=4)
    recording.comm(2, "other", is_exec=True)
    recording.sample(pid=2, ip=0x1000, period=8)
    recording.mmap(2, 0x1000, 0x1000, "/nowhere/executed (deleted)")
    recording.fork(2, 2, tid=3)
    recording.sample(pid=2, tid=3, ip=0x1000, period=16)
    recording.fork(1, 2)
    recording.sample(pid=2, ip=0x1400, period=32)
    # From another CPU's ring, and so later in the file than the sample that needs it.
    recording.sample(pid=1, ip=0x9000, period=64, time=9000)
    recording.mmap(1, 0x9000, 0x1000, "/nowhere/late", time=8000)
    rows = file_report("stacks", recording.write(tmp_path / "data"))["symbols"]
    assert by_file(rows) == {"parent": 5, "inside": 34, None: 8, "executed": 16, "late": 64}


def test_one_address_is_in_another_file_after_an_mmap_and_in_another_process(tmp_path):
    recording = Recording(Event("cycles", "ip tid time branches"))
    recording.mmap(2, 0x1000, 0x1000, "/other")
    for path, count in ("/first", 3), ("/second", 2):
        recording.mmap(1, 0x1000, 0x1000, path)
        for pid in [1] * count + [2, 2]:
            recording.sample(pid=pid, ip=0x1100, branches=[(0x1100, 0x1200, {})])
    made = file_report("branches", recording.write(tmp_path / "data"))
    expected = {"/other": 4, "/first": 3, "/second": 2}
    assert {row["file"]: row["samples"] for row in made["symbols"]} == expected
    assert {row["from"]["file"]: row["count"] for row in made["edges"]} == expected


def test_an_edge_whose_entries_differ_in_type_counts_for_each_type(tmp_path):
    recording = Recording(Event("cycles", "ip tid time branches"))
    types = [0] * 4 + [1] * 2 + [4, 0]
    recording.sample(branches=[(0x1100, 0x1200, dict(type=number)) for number in types])
    made = file_report("branches", recording.write(tmp_path / "data"))
    assert [(row["type"], row["count"]) for row in made["edges"]] == [("call", 8)]
    assert {row["type"]: row["count"] for row in made["types"]} == {None: 5, "cond": 2, "call": 1}


def test_an_edge_has_the_type_of_its_last_entry_although_that_came_before(tmp_path):
    recording = Recording(Event("cycles", "ip tid time branches"))
    recording.sample(branches=[(0x1100, 0x1200, dict(type=number)) for number in (1, 4, 1)])
    made = file_report("branches", recording.write(tmp_path / "data"))
    assert [(row["type"], row["count"]) for row in made["edges"]] == [("cond", 3)]


def test_sums_are_whole_with_more_ips_and_branches_than_a_report_caches(tmp_path):
    recording = Recording(Event("cycles", "ip tid time branches"))
    hot = (0x1100, 0x1200, dict(cycles=3))
    for address in range(0x10000, 0x10000 + 9000):
        recording.sample(ip=address, branches=[hot, (address, 0x1000, dict(cycles=5))])
    made = file_report("branches", recording.write(tmp_path / "data"))
    assert (made["branches"]["count"], made["branches"]["meanCycles"]) == (18000, 4)
    assert [row["count"] for row in made["edges"][:2]] == [9000, 1]
    assert sum(row["samples"] for row in made["symbols"]) == 9000


def test_a_total_counts_a_recursive_stack_once(tmp_path):
    recording = with_files("ip tid time period callchain", "main", "walk", "leaf")
    recording.sample(ip=0x3000, period=1, callchain=[CONTEXT_USER, 0x3000, 0x2010, 0x2020, 0x1010])
    # The call is the last instruction of main, so the return address lies past it.
    recording.sample(ip=0x2000, period=2, callchain=[CONTEXT_USER, 0x2000, 0x2020, 0x2000])
    in_kernel = [CONTEXT_KERNEL, 2**64 - 2**20, CONTEXT_USER, 0x3000]
    recording.sample(ip=in_kernel[1], period=4, callchain=in_kernel, mode=perfdata.KERNEL)
    recording.sample(ip=0x1000, period=8)
    made = file_report("stacks", recording.write(tmp_path / "data"))
    kernel = "[kernel.kallsyms]"
    assert by_file(made["symbols"]) == {"leaf": 1, "walk": 2, kernel: 4, "main": 8}
    assert by_file(made["totals"], "totalEvents") == {"leaf": 5, "walk": 3, kernel: 4, "main": 11}


def test_an_lbr_call_stack_stands_in_for_frame_pointers(tmp_path):
    fields = "ip tid time callchain branches"
    names = "main", "caller", "leaf", "garbage"
    recording = with_files(fields, *names, branch_filter=perfdata.BRANCH_CALL_STACK)
    calls = [(0x2010, 0x3000, {}), (0x1010, 0x2000, {})]
    recording.sample(ip=0x3010, callchain=[CONTEXT_USER, 0x3010, 0x4010], branches=calls)
    made = file_report("stacks", recording.write(tmp_path / "data"))
    assert by_file(made["totals"], "totalSamples") == {"main": 1, "caller": 1, "leaf": 1}


def test_branches_give_rates_blocks_types_and_aborts(tmp_path):
    recording = with_files("ip tid time period branches", "program")
    for period, outcome, cycles in (100, MISSED, 30), (300, PREDICTED, 10):
        loop = 0x1050, 0x1010, {**outcome, "cycles": cycles, "type": 1}
        call = 0x1200, 0x1020, {**PREDICTED, "cycles": 99, "type": 4}
        recording.sample(ip=0x1010, period=period, branches=[loop, call, (0, 0, {})])
    recording.sample(period=50, branches=[(0x1300, 0x1400, {"abort": 1, "in_tx": 1})])
    made = file_report("branches", recording.write(tmp_path / "data"))

    assert offsets(made["mispredictions"], "from", "to") == [(0x50, 0x10)]
    assert pick(made["mispredictions"], "mispredicted", "mispredictRate") == [(1, 0.25)]
    assert offsets(made["blocks"], "start", "end") == [(0x20, 0x50)]
    assert pick(made["blocks"], "count", "meanCycles") == [(2, 15)]
    assert pick(made["types"], "type", "count") == [("cond", 2), ("call", 2), (None, 1)]
    assert offsets(made["aborts"], "from", "to") == [(0x300, 0x400)]
    assert pick(made["aborts"], "mispredicted", "mispredictRate", "meanCycles") == [(None,) * 3]
    assert pick([made["branches"]], "count", "mispredictRate", "aborted") == [(5, 0.125, 1)]


def false_sharing():
    """Threads 1 and 2 use the words 0 and 8 of one line. Process 5 has that address to itself."""
    recording = with_files(MEMORY_FIELDS, "program")
    recording.mmap(1, 0x50000, 0x1000, "[heap]", data=True)
    recording.comm(1, "writer")
    recording.comm(1, "reader", tid=2)
    recording.fork(1, 5)
    for _ in range(3):
        recording.sample(tid=1, ip=0x1010, addr=0x50040, data_src=STORE_L1)
    recording.sample(pid=5, ip=0x1010, addr=0x50040, data_src=STORE_L1)
    recording.sample(tid=2, ip=0x1030, addr=0x50080, data_src=LOAD_L1, weight=5)
    for source, latency in (LOCAL_HITM, 100), (LOCAL_HITM, 100), (REMOTE_HITM, 400):
        recording.sample(tid=2, ip=0x1020, addr=0x50048, data_src=source, weight=latency, cpu=1)
    return recording


def test_a_contended_line_shows_offsets_threads_and_code(tmp_path):
    made = file_report("memory", false_sharing().write(tmp_path / "data"))
    keys = "address", "mapping", "threads", "hitm", "remoteHitm", "stores"
    assert pick(made["cacheLines"], *keys) == [("0x50040", "[heap]", 2, 3, 1, 3)]
    accesses = made["cacheLines"][0]["accesses"]
    keys = "offset", "tid", "comm", "stores", "hitm", "meanLatency"
    assert pick(accesses, *keys) == [(0, 1, "writer", 3, 0, None), (8, 2, "reader", 0, 3, 200)]
    assert offsets(accesses, "code") == [(0x10,), (0x20,)]
    assert offsets(made["instructions"], "code") == [(0x20,), (0x30,)]


def test_processes_contend_in_a_shared_file_at_different_addresses(tmp_path):
    recording = Recording(Event("loads", MEMORY_FIELDS))
    recording.mmap(1, 0x10000, 0x2000, "/dev/shm/queue", data=True, shared=True)
    recording.mmap(2, 0x70000, 0x1000, "/dev/shm/queue", 0x1000, data=True, shared=True)
    recording.sample(pid=1, addr=0x11000, data_src=STORE_L1)
    recording.sample(pid=2, addr=0x70010, data_src=LOCAL_HITM)
    (line,) = file_report("memory", recording.write(tmp_path / "data"))["cacheLines"]
    assert pick(line["accesses"], "offset", "pid") == [(0, 1), (16, 2)]


def test_what_page_faults_cannot_tell_is_null(tmp_path):
    recording = with_files("ip tid time addr data_src", "program", "data")
    recording.sample(ip=0x1000, addr=0x2000, data_src=0x1E05080021)
    made = file_report("memory", recording.write(tmp_path / "data"))
    assert pick([made], "latency", "locked", "contended") == [(None, None, None)]
    assert pick(made["levels"], "operation", "level", "meanLatency") == [(None, None, None)]
    assert pick(made["mappings"], "mapping", "events") == [("/nowhere/data", 1000)]


@pytest.mark.parametrize("kind, remedy", zip(KINDS, ["mem record", "record -b", "record -g"]))
def test_a_recording_of_another_kind_says_what_it_lacks(kind, remedy, tmp_path):
    recording = with_files("ip tid time", "program")
    recording.sample(ip=0x1000)
    assert remedy in pmuctl("report", kind, "--input", recording.write(tmp_path / "data")).stdout


def test_loss_is_counted_once_though_perf_tells_it_twice(tmp_path):
    recording = with_files("ip tid time", read_format=perfdata.FORMAT_LOST)
    recording.sideband(perfdata.LOST, recording.words([100, 30]))
    recording.sideband(perfdata.LOST_SAMPLES, recording.words([2]))
    recording.sideband(perfdata.LOST_SAMPLES, recording.words([35]), time=0)
    assert file_report("stacks", recording.write(tmp_path / "data"))["lost"] == 37


def test_real_loss_and_throttling_are_shown():
    printed = perf_text("report", "--stdio", "-i", hardware_recording("lost-samples-group"))
    assert (
        f"Lost Samples: {file_report('stacks', hardware_recording('lost-samples-group'))['lost']}\n"
        in printed
    )
    assert "throttled sampling 68 times" in "".join(
        file_report("stacks", hardware_recording("throttle-snb"))["notes"]
    )


def test_one_event_can_be_picked(tmp_path):
    names = "cycles", "cycles:u", "cpu/mem-loads,ldlat=30/P"
    recording = Recording(*(Event(name, "ip time id") for name in names))
    for event in recording.events:
        recording.sample(event)
    path = recording.write(tmp_path / "data")
    assert pick(file_report("stacks", path)["sources"], "event", "events") == [("cycles", 1000)]
    for wanted, name in ("cycles", names[0]), ("mem-loads", names[2]):
        made = file_report("stacks", path, "--event", wanted)
        assert made["samples"] == 1 and pick(made["sources"], "event") == [(name,)]
    refusal = pmuctl("report", "stacks", "--input", path, "--event", "mem", status=1).stderr
    assert "no event 'mem'" in refusal and "'cycles:u'" in refusal


def test_each_report_takes_the_events_of_its_own_kind_and_names_the_others(tmp_path):
    events = {
        "memory": Event("page-faults", "identifier ip addr callchain", type=1, config=2, period=1),
        "branches": Event("branches", "identifier ip branches", period=20),
        # As from perf record -d, which asks every event for addresses.
        "stacks": Event("cpu-clock", "identifier ip addr callchain", type=1, period=300),
    }
    recording = Recording(*events.values())
    for event in recording.events:
        recording.sample(event)
    path = recording.write(tmp_path / "data")
    for kind, own in events.items():
        made = file_report(kind, path)
        assert made["events"] == own.attr["period"]
        others = ", ".join(event.name for event in events.values() if event is not own)
        assert f"Samples of {others} are of another kind" in made["notes"][0]
    assert file_report("stacks", path, "--event", "page-faults")["events"] == 1


@pytest.mark.parametrize(
    "address, caveat", [(0x1000, None), (0x2000, "upper bounds"), (0x3000, "no known mapping")]
)
def test_data_that_mremap_may_have_moved_gets_a_note(address, caveat, tmp_path):
    recording = with_files("ip tid time addr")
    recording.mmap(1, 0x1000, 0x1000, "//anon", data=True)
    recording.mmap(1, 0x2000, 0x1000, "/nowhere/big.db", data=True)
    recording.sample(addr=address)
    notes = file_report("memory", recording.write(tmp_path / "data"))["notes"]
    assert [caveat in note and "mremap" in note for note in notes] == [True] * bool(caveat)


def test_a_limit_keeps_the_top_rows_and_counts_the_rest(tmp_path):
    periods = [number * 37 % 101 for number in range(1, 101)]
    recording = with_files("ip tid time period", *periods)
    for index, period in enumerate(periods, 1):
        recording.sample(ip=index * 0x1000, period=period)
    made = file_report("stacks", recording.write(tmp_path / "data"), "--limit", "3")
    assert [row["events"] for row in made["symbols"]] == [100, 99, 98]
    assert {"table": "symbols", "rows": 97} in made["omitted"] and made["samples"] == 100


def test_tables_have_bars_and_fit_a_narrow_terminal(tmp_path):
    recording = false_sharing()
    recording.mmap(1, 0x1000, 0x1000, "/nowhere/" + "ライブラリ" * 12 + "\x1b[2J.so")
    recording.sample(ip=0x1040, addr=0x50048, data_src=LOCAL_HITM, weight=900)
    command = "report", "memory", "--input", "data"
    recording.write(tmp_path / "data")
    text = pmuctl(*command, cwd=tmp_path, env={**os.environ, "COLUMNS": "80"}).stdout
    assert re.search(r"^ +100\.0%  █{10} +4 +store +L1$", text, re.M)
    assert re.search(r"^ +0x08 +3 +0 +3 +200\.0 +reader/2 +program\+0x20$", text, re.M)
    rows = [line for line in text.splitlines() if line.startswith("  ")]
    assert max(len(row) + len(re.findall("[ァ-ン]", row)) for row in rows) == 80
    assert "\x1b" not in text


def test_one_long_name_does_not_widen_a_table(tmp_path):
    recording = Recording(Event("cycles", "ip tid time"))
    names = f"std::map<{'pair<int, long>, ' * 30}int>::find", "less<int>::operator<", "x" * 400
    for start, name in enumerate(names, 1):
        body = recording.pack("QIHH", start, 1, 1, 0) + perfdata.padded(name)
        recording.sideband(perfdata.KSYMBOL, body)
        recording.sample(ip=start, mode=perfdata.KERNEL)
    path = recording.write(tmp_path / "data")
    text = pmuctl("report", "stacks", "--input", path, env={"COLUMNS": ""}).stdout
    assert " std::map<…>::find " in text and f" {names[1]} " in text and "x" * 80 not in text
    assert tuple(row["symbol"] for row in file_report("stacks", path)["symbols"]) == names
