"""pmuctl report --by: which cgroup, process or thread owns each function."""

import re
from collections import Counter

import pytest

from support.exports import BASE, HOSTILE, PID, known_recording
from support.harness import pmuctl
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.perfdata import CGROUP, EXIT, FORK, Event, Recording, padded
from support.recordings import file_report, hardware_recording, perf, perf_samples, perf_text
from support.sampling import (
    EVERY_FAULT,
    SAMPLED,
    cgroup_id,
    configure,
    live_report,
    run_sampled,
    write_profile,
)
from support.tenants import ALICE, connect_as
from support.terminal import candidates

FIELDS = "ip tid time period callchain cgroup"


def owners_in(holder, *keys):
    return [tuple(owner.get(key) for key in keys) for owner in holder["owners"]]


def row_of(rows, symbol):
    (row,) = (row for row in rows if row["symbol"] == symbol)
    return row


def add_cgroup(recording, number, path):
    recording.sideband(CGROUP, recording.pack("Q", number) + padded(path))


def table_in(text, title):
    """A table's rows, as (share, name with its indentation)."""
    (part,) = (part for part in text.split("\n\n") if re.match(rf"{title}( \(.*)?\n", part))
    _, heading, *rows = part.splitlines()
    start = re.search("OWNER|FUNCTION", heading).start()
    return [(row.split()[0], row[start:]) for row in rows]


@pytest.fixture
def recording(collatz):
    made = Recording(Event("cycles", FIELDS))
    collatz.map_into(made)
    return made


@pytest.fixture
def two_processes(collatz, recording, tmp_path):
    recording.fork(PID, 5000)
    recording.comm(5000, "child")
    recording.fork(PID, PID, tid=PID + 1)
    recording.comm(PID, "worker", tid=PID + 1)
    add_cgroup(recording, 1, "/a")
    add_cgroup(recording, 2, "/a/b")
    for pid, tid, cgroup, period, stack in [
        (PID, PID, 1, 10, "main count_steps"),
        (PID, PID + 1, 2, 20, "run_rounds run_rounds count_steps"),
        (5000, 5000, 2, 45, "main count_steps"),
        (PID, PID, 1, 25, "main run_rounds"),
    ]:
        fields = collatz.stack(*stack.split(), pid=pid)
        recording.sample(tid=tid, cgroup=cgroup, period=period, **fields)
    return recording.write(tmp_path / "data")


@pytest.mark.parametrize(
    "by, keys, own, total",
    [
        ("cgroup", ["cgroup"], [("/a/b", 65), ("/a", 10)], [("/a", 25), ("/a/b", 20)]),
        (
            "process",
            ["pid", "tid", "comm"],
            [(5000, None, "child", 45), (PID, None, "collatz", 30)],
            [(PID, None, "collatz", 45)],
        ),
        (
            "thread",
            ["tid", "comm"],
            [(5000, "child", 45), (PID + 1, "worker", 20), (PID, "collatz", 10)],
            [(PID, "collatz", 25), (PID + 1, "worker", 20)],
        ),
    ],
)
def test_a_function_is_divided_among_its_owners(two_processes, by, keys, own, total):
    made = file_report("stacks", two_processes, "--by", by)
    assert owners_in(row_of(made["symbols"], "count_steps"), *keys, "events") == own
    assert owners_in(row_of(made["totals"], "run_rounds"), *keys, "totalEvents") == total
    assert made["by"] == by and sum(owner["events"] for owner in made["owners"]) == 100


def test_the_text_states_the_share_of_the_owners_past_the_limit(two_processes):
    command = "report", "stacks", "--input", two_processes, "--by", "thread", "--limit", "2"
    text = pmuctl(*command).stdout
    assert "Owners (2 of 3)\n" in text
    assert table_in(text, "Owners") == [
        ("45.0%", "5000/5000 child"),
        ("35.0%", "4000/4000 collatz"),
    ]
    assert table_in(text, "Owners of each function") == [
        ("75.0%", "count_steps"),
        ("45.0%", "  5000/5000 child"),
        ("20.0%", "  4000/4001 worker"),
        ("10.0%", "  (1 more)"),
        ("25.0%", "run_rounds"),
        ("25.0%", "  4000/4000 collatz"),
    ]
    assert table_in(text, "Owners of each function with all that it called")[:3] == [
        ("80.0%", "main"),
        ("45.0%", "  5000/5000 child"),
        ("35.0%", "  4000/4000 collatz"),
    ]


def test_a_reused_pid_and_an_exec_begin_a_new_process_and_a_new_name_does_not(
    collatz, recording, tmp_path
):
    for period in 8, 4:
        recording.fork(PID, 5000)
        recording.sample(period=period, **collatz.stack("main", pid=5000))
    collatz.map_into(recording, pid=5000, comm="next")
    recording.sample(period=1, **collatz.stack("main", pid=5000))
    recording.comm(5000, "renamed")
    recording.sample(period=1, **collatz.stack("main", pid=5000))
    path = recording.write(tmp_path / "data")
    text = pmuctl("report", "stacks", "--input", path, "--by", "process").stdout
    assert table_in(text, "Owners") == [
        ("57.1%", "5000 collatz"),
        ("28.6%", "5000#2 collatz"),
        ("14.3%", "5000#3 renamed"),
    ]


def test_a_reused_tid_is_a_new_thread_of_the_same_process(collatz, recording, tmp_path):
    for period in 2, 1:
        recording.fork(PID, PID, tid=PID + 1)
        recording.sample(period=period, tid=PID + 1, **collatz.stack("main"))
    path = recording.write(tmp_path / "data")
    for by, expected in {"thread": [(1, 2), (2, 1)], "process": [(1, 3)]}.items():
        assert owners_in(file_report("stacks", path, "--by", by), "instance", "events") == expected


@pytest.mark.parametrize("by", ["cgroup", "process"])
def test_samples_without_an_owner_are_counted_apart(collatz, recording, tmp_path, by):
    add_cgroup(recording, 1, "/a")
    recording.sample(period=1, cgroup=1, **collatz.stack("main"))
    recording.sample(period=3, cgroup=9, pid=-1, ip=BASE)
    path = recording.write(tmp_path / "data")
    assert file_report("stacks", path, "--by", by)["owners"][0] == {"samples": 1, "events": 3}
    text = pmuctl("report", "stacks", "--input", path, "--by", by).stdout
    assert table_in(text, "Owners")[0] == ("75.0%", "(unknown)")


@pytest.mark.parametrize("by, prefix", [("cgroup", "/"), ("process", "5000 ")])
def test_names_and_paths_stay_text(collatz, tmp_path, by, prefix):
    for name, shown in HOSTILE.items():
        recording = Recording(Event("cycles", FIELDS))
        recording.comm(5000, name)
        add_cgroup(recording, 1, b"/" + name)
        recording.sample(cgroup=1, pid=5000, ip=BASE)
        path = recording.write(tmp_path / "data")
        text = pmuctl("report", "stacks", "--input", path, "--by", by).stdout
        assert table_in(text, "Owners") == [("100.0%", prefix + shown)]
        assert len(file_report("stacks", path, "--by", by)["owners"]) == 1


def test_loads_and_stores_have_their_own_owners(collatz, tmp_path):
    path = known_recording(collatz).write(tmp_path / "data")
    loads = file_report("memory", path, "--by", "thread")
    keys = "tid", "events", "meanLatency"
    shared = owners_in(row_of(loads["symbols"], "run_rounds"), *keys)
    assert shared == [(PID, 100, 70), (PID + 1, 100, 70)]
    assert owners_in(loads, "tid", "events") == [(PID, 900), (PID + 1, 100)]
    assert owners_in(loads["others"][0], "tid", "events") == [(PID + 1, 30)]
    text = pmuctl("report", "memory", "--input", path, "--by", "thread").stdout
    assert text.count("\nOwners\n") == 2


@pytest.mark.parametrize(
    "kind, name", [("stacks", "callchain-snb"), ("branches", "branch-snb-raw-callchain")]
)
def test_each_thread_has_the_periods_that_perf_script_prints(kind, name):
    expected, found = Counter(), Counter()
    for sample in perf_samples(hardware_recording(name)):
        expected[sample["pid"], sample["tid"]] += sample["period"]
    made = file_report(kind, hardware_recording(name), "--by", "thread", "--limit", "10000")
    for pid, tid, events in owners_in(made, "pid", "tid", "events"):
        found[pid, tid] += events
    assert found == expected
    for table, key in ("symbols", "events"), ("totals", "totalEvents"):
        for row in made.get(table, []):
            assert sum(owner[key] for owner in row["owners"]) == row[key]


def test_a_functions_threads_are_those_of_perf_report(tmp_path):
    path = tmp_path / "data"
    work = SAMPLED, "fault", "300", "thread", "500", "child", "200"
    perf("record", "-q", "-N", "-e", "page-faults:u", "-c", "1", "-o", path, *work)
    text = perf_text("report", "-i", path, "-n", "--sort", "pid,sym", "--stdio")
    rows = re.findall(r"% +(\d+) +(\d+):(\w+) +\[\.\] touch_pages", text)
    made = row_of(file_report("stacks", path, "--by", "thread")["symbols"], "touch_pages")
    assert len(rows) == 3
    assert owners_in(made, "samples", "tid", "comm") == [(int(n), int(t), c) for n, t, c in rows]


@pytest.mark.parametrize("by, remedy", [("cgroup", "--all-cgroups"), ("thread", "PERF_SAMPLE_TID")])
def test_a_file_that_lacks_the_owners_is_refused(tmp_path, by, remedy):
    recording = Recording(Event("cycles", "ip"))
    recording.sample(ip=BASE)
    path = recording.write(tmp_path / "data")
    done = pmuctl("report", "stacks", "--input", path, "--by", by, status=1)
    assert remedy in done.stderr and done.stdout == ""


def test_the_kinds_of_owner_are_named_and_completed(tmp_path):
    said = pmuctl("report", "stacks", "/a", "--by", "comm", status=2).stderr
    assert "'comm' is not cgroup, process or thread" in said
    assert candidates(tmp_path, "report", "stacks", "--by", "")[1:] == [
        "cgroup",
        "process",
        "thread",
    ]


@pytest.mark.usefixtures("drop_samples")
def test_the_daemon_divides_a_function_among_its_owners(daemon, cgroups, fault_report):
    cgroups.make("a/b")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100, "thread", 200)
    run_sampled(cgroups, "a/b", "fault", 400)
    first, second = (process.pid for process in cgroups.processes)
    for by, key, expected in [
        ("cgroup", "cgroup", [(cgroups.path("a/b"), 400), (cgroups.path("a"), 300)]),
        ("process", "pid", [(second, 400), (first, 300)]),
        ("thread", "comm", [("sampled", 400), ("toucher", 200), ("sampled", 100)]),
    ]:
        row = row_of(fault_report(by=by)["symbols"], "touch_pages")
        assert owners_in(row, key, "events") == expected
    text = daemon.pmuctl("report", "memory", cgroups.path("a"), "--by", "process").stdout
    assert table_in(text, "Owners")[0][1] == f"{second} sampled"
    reply = daemon.connect().call("io.pmud.reports.Memory", {"cgroup": "/a", "by": "comm"})
    assert reply["parameters"] == {"parameter": "by"}


@pytest.mark.usefixtures("drop_samples")
def test_the_daemon_keeps_two_processes_with_one_pid_apart(daemon, cgroups):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nPeriod=1000")
    pmu = MockSamplingPmu(daemon, "skylake", "sideband")
    ring, sideband = pmu.ring(type=0), pmu.sideband()
    for samples in 2, 1:
        sideband.task(FORK, MADE_UP_PID, MADE_UP_PID + 1)
        sideband.comm(MADE_UP_PID, b"same")
        for _ in range(samples):
            ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1)
        sideband.task(EXIT, MADE_UP_PID, MADE_UP_PID + 1)
    made = live_report(daemon, "Stacks", cgroups.path("a"), by="process")
    assert owners_in(made, "comm", "instance", "samples") == [("same", 1, 2), ("same", 2, 1)]


@pytest.mark.usefixtures("drop_samples")
def test_a_tenant_sees_only_the_owners_in_its_own_cgroups(daemon, cgroups):
    cgroups.make("hers", "other")
    configure(daemon)
    write_profile(daemon, cgroups.path("hers"), f"{EVERY_FAULT}[Access]\nUser={ALICE}", "hers")
    write_profile(daemon, cgroups.path("other"), EVERY_FAULT, "other")
    daemon.start()
    for name in "hers", "other":
        run_sampled(cgroups, name, "fault", 100)
    alice = connect_as(daemon, ALICE)
    for by, key, hers in [
        ("cgroup", "cgroup", cgroups.path("hers")),
        ("process", "pid", cgroups.processes[0].pid),
    ]:
        assert len(live_report(daemon, "Memory", cgroups.path("*"), by=by)["owners"]) == 2
        reply = alice.call("io.pmud.reports.Memory", {"cgroup": cgroups.path("*"), "by": by})
        assert owners_in(reply["parameters"], key) == [(hers,)]
