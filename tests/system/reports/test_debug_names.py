"""What debug files add to stacks: inlined frames, against addr2line, and names from debuginfod."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import threading

import pytest

from support.dsos import FIXED, OTHER, run_and_delete
from support.elf import BASE, build_id_of, functions_of, record_chains, samples_by_name
from support.exports import export, pprof_places, read_folded
from support.harness import pmuctl, pmuctl_json, run, wait_for
from support.perfdata import Event, Recording
from support.recordings import file_report
from support.sampling import configure, events_in, live_report, wait_for_readers, write_profile

SOURCE = """\
#include <sys/mman.h>
#include <unistd.h>
static inline __attribute__((always_inline)) void innermost(volatile char *page) {
    *page = 1;
}
static inline __attribute__((always_inline)) void middle(char *pages, long step) {
    for (int i = 0; i < 100; i++)
        innermost(pages + i * step);
}
__attribute__((noipa)) void outer(char *pages, long step) {
    middle(pages, step);
    __asm__ volatile("nop");
}
int main(int argc, char **argv) {
    long step = getpagesize();
    char *pages = mmap(0, 100 * step, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 100 * step, MADV_NOHUGEPAGE);
    outer(pages, step);
    read(0, pages, 1);
}
"""


@pytest.fixture(scope="module")
def inlined(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inlined")
    (directory / "inlined.c").write_text(SOURCE)
    run("cc", "-O2", "-g", "-w", "inlined.c", "-o", "program", cwd=directory)
    return directory / "program"


def addr2line(path, address):
    lines = run("addr2line", "-fis", "-e", path, hex(address)).splitlines()
    places = [re.match(r"(.*):(\d+)", line).groups() for line in lines[1::2]]
    return [(name, file, int(line)) for name, (file, line) in zip(lines[::2], places)]


def outer_of(path):
    start, size = functions_of(path)["outer"]
    return range(start, start + size, 3)


def split(program, directory, packing):
    """A stripped copy, whose debug file is beside it."""
    debug, other = directory / "program.debug", directory / "other.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    if packing == "dwz":
        run("dwz", "-m", directory / "common.debug", debug, shutil.copy(debug, other))
    run("objcopy", "--compress-debug-sections=zlib", debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, directory / "program")
    return directory / "program"


@pytest.mark.parametrize(
    "packing", [None, "compressed", pytest.param("dwz", marks=pytest.mark.slow)]
)
def test_inlined_frames_are_those_of_addr2line(inlined, tmp_path, packing):
    program = split(inlined, tmp_path, packing) if packing else inlined
    expected = {BASE + address: addr2line(inlined, address) for address in outer_of(inlined)}
    path = record_chains([[address] for address in outer_of(inlined)], tmp_path / "data", program)
    assert pprof_places(export("pprof", path)) == expected
    stacks = {tuple(name for name, _, _ in reversed(frames)) for frames in expected.values()}
    assert ("outer", "middle", "innermost") in stacks
    assert read_folded(export("folded", path)).keys() == stacks


def test_an_inlined_function_has_a_total_and_its_host_has_the_samples(inlined, tmp_path):
    addresses = outer_of(inlined)
    path = record_chains([[address] for address in addresses], tmp_path / "data", inlined)
    report = file_report("stacks", path, "--tree", "--by", "process")
    inner = sum(addr2line(inlined, address)[0][0] == "innermost" for address in addresses)
    assert samples_by_name(report) == {"outer": len(addresses)}
    [row] = [row for row in report["totals"] if row["symbol"] == "innermost"]
    assert row["inlined"] and row["totalSamples"] == row["owners"][0]["totalSamples"] == inner
    nodes = [(node["depth"], node["symbol"]) for node in report["tree"]["nodes"]]
    assert nodes == [(0, "outer"), (1, "middle"), (2, "innermost")]
    assert "innermost (inlined)" in pmuctl("report", "stacks", "--input", path).stdout


def test_two_builds_at_one_path_are_numbered_and_copies_of_one_are_not(tmp_path):
    """Both builds come from perf's cache."""
    recording = Recording(Event("cycles", "ip tid time"))
    for pid, build in enumerate([FIXED, OTHER, FIXED], 1):
        digits = build_id_of(build)
        cached = tmp_path / f".debug/.build-id/{digits[:2]}/{digits[2:]}"
        cached.mkdir(parents=True, exist_ok=True)
        shutil.copy(build, cached / "elf")
        recording.mmap(pid, 0x400000, 1 << 20, "/srv/app", build_id=bytes.fromhex(digits))
        recording.sample(pid=pid, ip=functions_of(build)["main"][0])
    path, home = recording.write(tmp_path / "data"), {**os.environ, "HOME": str(tmp_path)}
    rows = file_report("stacks", path, env=home)["symbols"]
    assert [(row["symbol"], row["build"], row["buildId"], row["samples"]) for row in rows] == [
        ("main", 1, build_id_of(FIXED), 2),
        ("main", 2, build_id_of(OTHER), 1),
    ]
    text = pmuctl("report", "stacks", "--input", path, env=home).stdout
    assert f"app (build 2, {build_id_of(OTHER)[:8]})" in text


class Server(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.requests.append(self.path)


@pytest.fixture
def debuginfod(tmp_path):
    """A server on loopback, with offer(program, kind, content) and an environment for it."""
    handler = functools.partial(Server, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:

        def offer(program, kind, content):
            directory = tmp_path / "served/buildid" / build_id_of(program)
            directory.mkdir(parents=True, exist_ok=True)
            shutil.copy(content, directory / kind)

        server.offer, server.requests = offer, []
        server.environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def stripped_recording(inlined, tmp_path):
    run("strip", "-o", tmp_path / "stripped", inlined)
    recording = Recording(Event("cycles", "ip tid time"))
    recording.mmap(1, BASE, 1 << 20, str(tmp_path / "stripped"))
    recording.sample(ip=BASE + outer_of(inlined)[0])
    recording.build_ids[str(tmp_path / "stripped")] = bytes.fromhex(build_id_of(inlined))
    return recording.write(tmp_path / "data")


def test_debuginfod_supplies_debug_files_and_programs(debuginfod, inlined, stripped_recording):
    stripped = stripped_recording.with_name("stripped")
    debuginfod.offer(inlined, "debuginfo", inlined)
    debuginfod.offer(inlined, "executable", stripped)
    assert samples_by_name(file_report("stacks", stripped_recording, env={})) == {None: 1}
    assert debuginfod.requests == []
    stripped.unlink()
    report = file_report("stacks", stripped_recording, env=debuginfod.environment)
    assert samples_by_name(report) == {"outer": 1}
    folded = export("folded", stripped_recording, env=debuginfod.environment)
    assert folded.read_text().startswith("outer")


def test_a_download_of_another_build_gives_no_names(debuginfod, inlined, stripped_recording):
    debuginfod.offer(inlined, "debuginfo", FIXED)
    report = file_report("stacks", stripped_recording, env=debuginfod.environment)
    assert samples_by_name(report) == {None: 1} and debuginfod.requests


def test_pmuctl_loads_libdebuginfod_only_to_download(debuginfod, inlined, tmp_path):
    path = record_chains([[outer_of(inlined)[0]]], tmp_path / "data", inlined)
    environment = {**debuginfod.environment, "LD_DEBUG": "files"}
    loaded = pmuctl("report", "stacks", "--input", path, env=environment).stderr
    assert "libdw" in loaded and "libcurl" not in loaded


@pytest.mark.usefixtures("drop_samples")
def test_pmuctl_names_the_stripped_rows_of_the_daemon(debuginfod, daemon, cgroups, fault_report):
    run("strip", "-o", daemon.directory / "program", FIXED)
    debuginfod.offer(FIXED, "debuginfo", FIXED)
    daemon.start()
    run_and_delete(daemon, cgroups, "a", daemon.directory / "program")
    start = hex(functions_of(FIXED)["touch_pages"][0])
    assert [row["events"] for row in fault_report()["symbols"] if row.get("start") == start] == [
        100
    ]
    environment = {**debuginfod.environment, "PMUD_SOCKET": str(daemon.socket)}
    report = pmuctl_json("report", "memory", cgroups.path("a"), env=environment)
    assert events_in(report, "touch_pages") == 100


@pytest.mark.usefixtures("drop_samples")
def test_the_daemon_keeps_the_inlined_frames_of_a_deleted_program(daemon, cgroups, inlined):
    program = shutil.copy(inlined, daemon.directory)
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nEvent=page-faults\nPeriod=1")
    daemon.start()
    command = [
        "sh",
        "-c",
        'echo 0 >"$0/cgroup.procs" && exec "$1"',
        cgroups.directory / "a",
        program,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE):

        def totals():
            rows = live_report(daemon, "Stacks", cgroups.path("a"))["totals"]
            return {row["symbol"]: row["totalEvents"] for row in rows}

        wait_for(lambda: totals().get("outer", 0) >= 100)
        wait_for_readers(daemon)
    os.unlink(program)
    assert totals()["innermost"] == 100
