"""Exports of a cgroup's stored samples, through the daemon."""

import json
import re
import shutil
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.exports import (
    BASE,
    FORMATS,
    by_leaf,
    perf_report,
    pprof,
    pprof_fields,
    pprof_top,
    read_folded,
)
from support.harness import HANG_TIMEOUT_S, PMUCTL, TIMEOUT_S, pmuctl, pmuctl_json, wait_for
from support.history_store import keep_history
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.processes import children
from support.recordings import perf_text
from support.sampling import (
    EVERY_FAULT,
    cgroup_id,
    configure,
    live_report,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


EXPORT = "io.pmud.exports.Export"
STACKS = "[Stacks]\nEvent=cpu-clock\nFrequency=2000\n"
PAGES = 700


@pytest.fixture
def sampled(daemon, cgroups):
    cgroups.make("a", "neighbour")
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), EVERY_FAULT + STACKS)
    return daemon.start()


def work(cgroups, name, program, rounds=0, pages=PAGES):
    """The shell joins the cgroup, and becomes the program."""
    script = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
    command = ["sh", "-c", script, cgroups.directory / name, program, str(rounds), str(pages)]
    subprocess.run(command, check=True, timeout=HANG_TIMEOUT_S, stdout=subprocess.DEVNULL)


def export(daemon, kind, cgroup, *arguments, **options):
    path = daemon.directory / f"export.{kind}"
    daemon.pmuctl("export", kind, cgroup, "-o", path, *arguments, **options)
    return path


def test_perf_gives_pmuds_own_counts_and_symbols(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path, rounds=100000)
    path = export(sampled, "perf", cgroups.path("a"))

    lines = perf_text("script", "-G", "-F", "event,period,ip,sym", "-i", path).splitlines()
    for kind, event in [("Memory", "page-faults"), ("Stacks", "cpu-clock")]:
        ours = live_report(sampled, kind, cgroups.path("a"))
        theirs = [line.split() for line in lines if event in line]
        assert len(theirs) == ours["samples"]
        assert sum(int(row[0]) for row in theirs) == ours["events"]
        top = ours["symbols"][0]
        assert Counter(row[-1] for row in theirs)[top["symbol"]] == top["samples"]

    rows = perf_report(path, "report", "--no-children", "--sort", "comm,sym")
    assert [str(PAGES), "collatz", "[.] touch_pages"] in rows
    memory = perf_text(
        "mem", "report", "-i", path, "--stdio", "-q", "-g", "none", "--sort", "sym,dso_daddr"
    )
    assert re.search(rf" {PAGES} +\[\.\] touch_pages +\S*anon", memory)
    assert re.search(
        r"count_steps\s+\w+ run_rounds\s+\w+ main", perf_text("script", "-F", "ip,sym", "-i", path)
    )
    assert f"{collatz.build_id} {collatz.path}" in perf_text("buildid-list", "-i", path)
    assert "Total records" in perf_text("c2c", "report", "--stdio", "-i", path)


def test_perf_names_the_kernels_functions_and_tells_the_time_of_day(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path, pages=20000)
    path = export(sampled, "perf", cgroups.path("a"), "--event", "cpu-clock")
    symbols = live_report(sampled, "Stacks", cgroups.path("a"))["symbols"]
    ours = [row for row in symbols if row["file"] == "[kernel.kallsyms]"]
    rows = perf_report(path, "report", "--no-children", "--sort", "sym")
    if not ours[0]["symbol"]:
        pytest.skip("this kernel does not tell its addresses")
    theirs = [int(count) for count, name in rows if re.match(r"\[k\] (?!0x)", name)]
    assert max(theirs) == ours[0]["samples"]

    first = perf_text("script", "-G", "-F", "tod", "-i", path).split(".")[0].strip()
    assert abs(time.mktime(time.strptime(first, "%Y-%m-%d %H:%M:%S")) - time.time()) < 4 * TIMEOUT_S


@pytest.mark.parametrize("kind", ["perf", "html"])
def test_nothing_of_a_neighbour_is_in_it(kind, sampled, cgroups, collatz, tmp_path):
    work(cgroups, "neighbour", shutil.copy(collatz.path, tmp_path / "secret"))
    work(cgroups, "a", collatz.path)
    assert b"secret" in export(sampled, kind, cgroups.path("neighbour")).read_bytes()
    content = export(sampled, kind, cgroups.path("a")).read_bytes()
    assert b"collatz" in content and b"secret" not in content and b"/neighbour" not in content


def test_perf_tells_the_exported_cgroups_apart(sampled, cgroups, collatz):
    pages = {cgroups.path("a"): PAGES, cgroups.path("neighbour"): 2 * PAGES}
    work(cgroups, "a", collatz.path)
    work(cgroups, "neighbour", collatz.path, pages=2 * PAGES)
    path = export(sampled, "perf", cgroups.path("*"), "--event", "page-faults")
    rows = perf_report(path, "report", "--no-children", "--sort", "cgroup,sym")
    assert {name: int(n) for n, name, symbol in rows if "touch_pages" in symbol} == pages


def test_a_deleted_program_keeps_its_names_and_its_build_id(sampled, cgroups, collatz, tmp_path):
    program = Path(shutil.copy(collatz.path, tmp_path / "gone"))
    work(cgroups, "a", program)
    live_report(sampled, "Memory", cgroups.path("a"))
    program.unlink()
    path = export(sampled, "perf", cgroups.path("a"), "--event", "page-faults")
    again = pmuctl_json("report", "memory", "--input", path, "--binary", collatz.path)
    assert (again["symbols"][0]["symbol"], again["symbols"][0]["events"]) == ("touch_pages", PAGES)


def test_pprof_labels_each_sample_with_its_cgroup(sampled, cgroups, collatz):
    hostile = "</script><b>'\";\udcff"
    cgroups.make(hostile)
    work(cgroups, "a", collatz.path)
    work(cgroups, hostile, collatz.path, pages=2 * PAGES)
    path = export(sampled, "pprof", cgroups.path("*"))
    assert pprof_top(path, "page_faults", "-tagfocus=cgroup=/a$")["touch_pages"][0] == PAGES
    assert pprof_top(path, "page_faults", "-tagfocus=cgroup=<b>")["touch_pages"][0] == 2 * PAGES
    raw = pprof(path, "-raw")
    assert f"{collatz.path} {collatz.build_id}" in raw and "</script><b>'\";%FF" in raw
    assert re.search(r"^Time: 2\d\d\d-", raw, re.MULTILINE)


def test_pprofs_duration_is_the_window_with_its_idle_time(sampled, cgroups, collatz):
    began = time.time_ns()
    time.sleep(0.2)
    work(cgroups, "a", collatz.path)
    time.sleep(0.2)
    asked = time.time_ns()
    fields = pprof_fields(export(sampled, "pprof", cgroups.path("a")))
    slack = 10**7
    assert fields[9] < began + slack and asked - slack < fields[9] + fields[10] < time.time_ns()


def test_perf_takes_percentages_of_a_cgroups_time(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path)
    path = export(sampled, "perf", cgroups.path("a"), "--event", "page-faults")
    halves = [
        perf_text("script", "-G", "-F", "ip,sym", "--time", f"50%/{half}", "-i", path)
        for half in (1, 2)
    ]
    assert all(halves) and sum(half.count("touch_pages") for half in halves) == PAGES


def test_folded_has_the_stack_reports_totals(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path, rounds=100000)
    stacks = read_folded(export(sampled, "folded", cgroups.path("a")))
    ours = live_report(sampled, "Stacks", cgroups.path("a"))
    assert sum(stacks.values()) == ours["events"]
    assert by_leaf(stacks).most_common(1) == [("count_steps", ours["symbols"][0]["events"])]


def test_reports_on_the_export_are_those_on_the_cgroup(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path, rounds=100000)
    path = export(sampled, "perf", cgroups.path("a"))
    for arguments in ["memory"], ["stacks"], ["stacks", "--event", "page-faults"]:
        ours = json.loads(sampled.pmuctl("report", *arguments, cgroups.path("a"), "-j").stdout)
        again = pmuctl_json("report", *arguments, "--input", path)
        assert again["events"] == ours["events"] and again["symbols"][0] == ours["symbols"][0]
    assert "no call chains; [Stacks] records them" in "".join(ours["notes"])


def test_a_program_without_a_build_id_gets_a_warning(sampled, cgroups, collatz, tmp_path):
    bare = tmp_path / "bare"
    subprocess.run(["objcopy", "-R", ".note.gnu.build-id", collatz.path, bare], check=True)
    work(cgroups, "a", bare)
    said = sampled.pmuctl("export", "perf", cgroups.path("a"), "-o", tmp_path / "out").stderr
    assert f"No build-id for {bare}: perf will take names" in said


def test_the_page_says_why_a_section_cannot_run(daemon, cgroups, collatz):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT + "[Branches]\nEvent=cpu-clock\n")
    daemon.start()
    work(cgroups, "a", collatz.path)
    assert '"[Branches] cannot run: ' in export(daemon, "html", cgroups.path("a")).read_text()


def test_since_leaves_out_what_came_before(sampled, cgroups, collatz):
    work(cgroups, "a", collatz.path)
    time.sleep(0.05)
    output = sampled.directory / "out"
    said = sampled.pmuctl(
        "export", "perf", cgroups.path("a"), "--since", "10ms", "-o", output, status=1
    )
    assert "no samples in that time" in said.stderr and "idle" in said.stderr
    assert not output.exists()
    path = export(
        sampled, "folded", cgroups.path("a"), "--since", "10min", "--event", "page-faults"
    )
    assert by_leaf(read_folded(path))["touch_pages"] == PAGES


@pytest.mark.parametrize("kind", ["html", "bolt"])
def test_a_cgroup_that_is_not_sampled_says_so(kind, sampled, cgroups, collatz):
    cgroup, section = (
        ("/nothing", "[Stacks]") if kind == "html" else (cgroups.path("a"), "[Branches]")
    )
    options = ["--binary", collatz.path, "-o", sampled.directory / "out"]
    said = sampled.pmuctl("export", kind, cgroup, *options, status=1).stderr
    assert "is not sampled" in said and section in said


def test_every_format_warns_of_a_cgroups_samples_as_the_report_does(daemon, cgroups, tmp_path):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Branches]\nFilter=any,u\n")
    processor = MockSamplingPmu(daemon, "skylake", "sideband")
    for _ in range(3):
        processor.ring(type=0).sample(cgroup_id(cgroups, "a"), MADE_UP_PID, BASE, branches=b"")
    arguments = cgroups.path("a"), "--json", "--event"
    event = live_report(daemon, "Branches", cgroups.path("a"))["sources"][0]["event"]
    notes = json.loads(daemon.pmuctl("report", "stacks", *arguments, event).stdout)["notes"]
    assert any("the code of 3 samples" in note for note in notes)
    assert any("no call chains" in note for note in notes)
    for kind in "folded", "pprof", "html", "perf":
        done = daemon.pmuctl("export", kind, *arguments, event, "-o", tmp_path / "out")
        missing = set(notes) - set(json.loads(done.stdout)["notes"])
        assert all(kind == "perf" and "no call chains" in note for note in missing)


def test_branches_reach_bolt_autofdo_and_perf(daemon, cgroups, collatz, tmp_path):
    cgroups.make("a")
    keep_history(daemon, CPUBudget="100%")
    write_profile(daemon, cgroups.path("a"), "[Branches]\nFilter=any,u\n")
    processor = MockSamplingPmu(daemon, "skylake", "sideband")
    file = collatz.path.stat()
    processor.sideband().comm(MADE_UP_PID, b"collatz")
    processor.sideband().map(
        MADE_UP_PID, BASE, 1 << 20, 0, bytes(collatz.path), file.st_dev, file.st_ino
    )
    start, mispredicted, predicted = collatz.at("count_steps", 0), 1, 2
    branches = struct.pack(
        "6Q", start + 12, start + 4, mispredicted, start + 12, start + 4, predicted
    )
    ring = processor.ring(type=0)
    for _ in range(5):
        ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, start, branches=branches)

    renamed = shutil.copy(collatz.path, tmp_path / "renamed")
    source, target = (f"{start - BASE + offset:x}" for offset in (12, 4))
    path = export(daemon, "bolt", cgroups.path("a"), "--binary", renamed)
    assert path.read_text() == f"B {source} {target} 10 5\nF {target} {source} 5\n"

    recording = export(daemon, "perf", cgroups.path("a"))
    edges = perf_report(recording, "report", "-b", "--sort", "symbol_from,mispredict")
    assert sorted(row[:3] for row in edges) == [["5", "[.] count_steps", miss] for miss in "NY"]
    from_file = pmuctl("export", "autofdo", "--input", recording, "--binary", renamed, "-o", "-")
    path = export(daemon, "autofdo", cgroups.path("a"), "--binary", renamed)
    assert path.read_text() == from_file.stdout != ""

    daemon.pmuctl("export", "history", cgroups.path("a"), "-o", tmp_path / "history")
    kept = ["--input", tmp_path / "history", "--binary", renamed, "-o", "-"]
    assert pmuctl("export", "autofdo", *kept).stdout == from_file.stdout
    bolt = pmuctl("export", "bolt", *kept).stdout
    assert bolt == f"B {source} {target} 10 5\nF {target} {source} 5\n"


def fill_sample_store(daemon, cgroups, collatz):
    """With megabytes, though a busy machine may lose some samples."""
    while sampling_status(daemon)["history"]["samples"] < 40000:
        work(cgroups, "a", collatz.path, pages=20000)


def start_large_export(daemon, cgroups, collatz):
    """Its client has read one reply, and no more."""
    fill_sample_store(daemon, cgroups, collatz)
    client = daemon.connect()
    assert client.call(EXPORT, {"format": "perf", "cgroup": cgroups.path("a")}, more=True)[
        "continues"
    ]
    return client


def test_a_client_that_does_not_read_stalls_nobody(sampled, cgroups, collatz):
    client = start_large_export(sampled, cgroups, collatz)
    (worker,) = children(sampled.process.pid)
    assert export(sampled, "perf", cgroups.path("a")).stat().st_size > 2 << 20
    assert sampled.status()["profiles"]
    assert worker in children(sampled.process.pid)

    size = 0
    while (reply := client.receive()).get("continues"):
        size += len(reply["parameters"].get("data", "").rstrip("=")) * 3 // 4
    assert reply["parameters"]["summary"]["bytes"] == size


def test_a_client_that_leaves_ends_its_worker(sampled, cgroups, collatz):
    start_large_export(sampled, cgroups, collatz).socket.close()
    wait_for(lambda: not children(sampled.process.pid))


def test_pmuctl_fails_when_the_daemon_dies_midway(sampled, cgroups, collatz):
    fill_sample_store(sampled, cgroups, collatz)
    command = [PMUCTL, "--socket", sampled.socket, "export", "perf", cgroups.path("a"), "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as client:
        assert client.stdout.read(8)
        sampled.process.kill()
        sampled.process.wait()
        assert b"pmud closed the connection" in client.communicate(timeout=HANG_TIMEOUT_S)[1]
    assert client.returncode == 1
    sampled.start()


@pytest.mark.parametrize(
    "parameters, wrong",
    [
        ({"format": "svg"}, "format"),
        ({"format": "bolt"}, "buildId"),
        ({"format": "bolt", "buildId": "abc"}, "buildId"),
        ({"format": "bolt", "buildId": "ab" * 21}, "buildId"),
        ({"format": "autofdo", "buildId": ""}, "fileName"),
        ({"format": "perf", "sinceMs": 0}, "sinceMs"),
        ({"format": "perf", "output": "/tmp/a"}, "output"),
    ],
)
def test_a_wrong_call_is_refused_by_name(parameters, wrong, daemon):
    reply = daemon.start().connect().call(EXPORT, {"cgroup": "/", **parameters}, more=True)
    assert reply == {
        "error": "org.varlink.service.InvalidParameter",
        "parameters": {"parameter": wrong},
    }


def test_the_interface_lists_every_format_and_needs_more(daemon):
    description = "org.varlink.service.GetInterfaceDescription"
    text = daemon.start().call(description, interface="io.pmud.exports")["description"]
    assert f"type Format ({', '.join(FORMATS)})" in text
    reply = daemon.connect().call(EXPORT, {"format": "perf", "cgroup": "/"})
    assert reply["error"] == "org.varlink.service.ExpectedMore"


@pytest.mark.parametrize("event, has_kernel", [("page-faults", True), ("page-faults:u", False)])
def test_the_kernels_place_is_told_if_it_is_sampled(event, has_kernel, daemon, cgroups, collatz):
    if int(Path("/proc/kallsyms").read_text().split("\n")[-2].split()[0], 16) == 0:
        pytest.skip("this kernel does not tell its addresses")
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), f"[Memory]\nEvent={event}\nPeriod=1\n")
    daemon.start()
    work(cgroups, "a", collatz.path)
    path = export(daemon, "perf", cgroups.path("a"))
    assert ("kallsyms]_" in perf_text("script", "--show-mmap-events", "-i", path)) == has_kernel
