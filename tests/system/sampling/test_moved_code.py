"""The names of code that no loader mapped, in live samples and in perf's recordings."""

import os
import shutil
import time
from pathlib import Path

import pytest

from support.elf import BASE, functions_of, map_code, samples_by_name
from support.harness import BUILD, pmuctl_json, wait_for
from support.perfdata import Event, Recording
from support.recordings import file_report, perf
from support.sampling import SampledProcess, events_in, notes, wait_for_readers

pytestmark = pytest.mark.usefixtures("drop_samples")

PROGRAM = BUILD / "tests/programs/moved-code"
MEMORY_KINDS = "private", "shared", "heap", "sysv", "memfd", "private-memfd", "private-file", "file"
REMEDIES = "--perf-basic-prof", "jcmd PID Compiler.perfmap", "-X perf"


def perf_map_of(pid):
    return Path(f"/tmp/perf-{pid}.map")


@pytest.fixture
def pids():
    """A list of the processes whose perf maps are to be removed after the test."""
    listed = []
    yield listed
    for pid in listed:
        perf_map_of(pid).unlink(missing_ok=True)


@pytest.fixture
def workload(cgroups, fault_report, pids):
    started = SampledProcess(cgroups, "a", PROGRAM)
    pids.append(started.process.pid)
    return started


@pytest.fixture
def recorded(tmp_path, pids):
    """Gives a function that reports on perf's recording of each page fault of those commands."""

    def record(*commands):
        path = tmp_path / "data"
        options = "--no-bpf-event", "-e", "page-faults:u", "-c", "1", "-d", "-o", path
        script = 'echo $$; exec "$@"'
        printed = perf("record", *options, "sh", "-c", script, "sh", PROGRAM, *commands)
        pids.extend(map(int, printed.split()))
        return file_report("memory", path)

    return record


@pytest.mark.parametrize("is_older", [False, True], ids=["newer", "older"])
@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_jit_code_is_named_in_any_memory(daemon, workload, fault_report, kind, is_older):
    if not is_older:
        daemon.start()
    workload.do("compile", daemon.directory / "code" if kind == "file" else kind)
    workload.do("name", "jitted")
    if is_older:
        daemon.start()
    workload.do("run", 100)
    wait_for_readers(daemon)
    workload.end()
    assert events_in(fault_report(), "jitted") == 100


@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_recorded_jit_code_is_named_in_any_memory(recorded, tmp_path, kind):
    memory = tmp_path / "code" if kind == "file" else kind
    assert events_in(recorded("compile", memory, "name", "jitted", "run", "100"), "jitted") == 100


def test_an_elf_file_that_is_mapped_shared_keeps_its_own_names(tmp_path):
    start, _ = functions_of(PROGRAM)["main"]
    recording = Recording(Event("cycles", "ip tid time"))
    recording.mmap(1, BASE, 1 << 20, str(PROGRAM), shared=True)
    recording.sample(pid=1, ip=BASE + start)
    assert samples_by_name(file_report("stacks", recording.write(tmp_path / "data"))) == {"main": 1}


def test_the_note_on_a_missing_map_says_how_to_get_one(daemon, workload, fault_report, recorded):
    daemon.start()
    workload.do("compile", "private")
    workload.do("run", 100)
    for result in fault_report(), recorded("compile", "private", "run", "100"):
        assert all(remedy in notes(result) for remedy in REMEDIES)


@pytest.mark.parametrize("is_older", [False, True], ids=["newer", "older"])
@pytest.mark.parametrize("kind", ["private", "shared", "memfd"])
def test_remapped_text_keeps_its_names(daemon, cgroups, fault_report, kind, is_older):
    if not is_older:
        daemon.start()
    workload = SampledProcess(cgroups, "a", PROGRAM)
    workload.do("remap", kind)
    if is_older:
        daemon.start()
    workload.do("run", 100)
    wait_for_readers(daemon)
    workload.end()
    result = fault_report()
    assert events_in(result) == 100 and "no such map" not in notes(result)

    path = daemon.directory / "exported"
    daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path)
    assert events_in(pmuctl_json("report", "memory", "--input", path)) == 100


@pytest.mark.parametrize("kind", ["private", "shared", "memfd"])
def test_recorded_remapped_text_keeps_its_names(recorded, kind):
    assert events_in(recorded("remap", kind, "run", "100")) == 100


@pytest.mark.parametrize(
    "files, name",
    [(["program"], "touch_pages"), (["program", "plugin"], None), (["libplugin.so.1"], None)],
)
def test_anonymous_code_gets_a_programs_names_but_not_a_librarys(tmp_path, files, name):
    recording = Recording(Event("cycles", "ip tid time"))
    for number, file in enumerate(files, 1):
        base = number << 32
        map_code(recording, 1, shutil.copy(PROGRAM, tmp_path / file), base)
    recording.fork(1, 2)
    # It reaches beyond both ends of the last file's code, as a huge page may.
    recording.mmap(2, base - 2**21, 2**22, "//anon")
    recording.sample(pid=2, ip=base + functions_of(PROGRAM)["touch_pages"][0])
    assert samples_by_name(file_report("stacks", recording.write(tmp_path / "data"))) == {name: 1}


@pytest.mark.parametrize("is_deleted", [False, True], ids=["kept", "deleted"])
def test_a_map_that_replaces_another_is_used(daemon, workload, fault_report, is_deleted):
    path = perf_map_of(workload.process.pid)
    daemon.start()
    workload.do("compile", "private")
    workload.do("name", "early")
    workload.do("run", 1)
    wait_for(lambda: str(path) in daemon.descriptors())
    workload.do("compile", "private")
    workload.do("name", "late")
    workload.do("run", 100)
    if is_deleted:
        wait_for(lambda: str(path) in daemon.descriptors())
        path.unlink()
    assert events_in(fault_report(), "late") == 100
    workload.end()
    wait_for(lambda: "/tmp" not in daemon.descriptors())
    assert events_in(fault_report(), "late") == 100


@pytest.mark.parametrize("threads", [1, 2])
def test_a_jit_that_outlives_its_main_thread_has_its_map(daemon, workload, fault_report, threads):
    daemon.start()
    workload.do("compile", "private")
    workload.do("name", "early")
    for _ in range(threads):
        workload.do("run", 1)
        workload.do("thread", "-")
        # Longer than pmud waits for the last write of a process that has ended.
        time.sleep(0.3)
        wait_for_readers(daemon)
    workload.do("compile", "private")
    workload.do("name", "late")
    workload.do("run", 100)
    assert events_in(fault_report(), "late") == 100
    workload.end()
    wait_for(lambda: "/tmp" not in daemon.descriptors())
    assert events_in(fault_report(), "late") == 100


FORKS = pytest.mark.parametrize(
    "commands, name",
    [
        ([("fork", "-")], "parent's"),
        ([("fork", "-"), ("fork", "-")], "parent's"),
        ([("fork", "-"), ("name", "own")], "own"),
    ],
    ids=["child", "grandchild", "own map"],
)


@FORKS
def test_a_fork_has_its_own_map_or_else_its_parents(
    daemon, workload, fault_report, pids, commands, name
):
    daemon.start()
    workload.do("compile", "private")
    workload.do("name", "parent's")
    for command, argument in commands:
        if command == "fork":
            print(command, argument, file=workload.process.stdin, flush=True)
            pids.append(int(workload.process.stdout.readline()))
            workload.process.stdout.readline()
        else:
            workload.do(command, argument)
    workload.do("run", 100)
    assert events_in(fault_report(), name) == 100
    workload.end()
    wait_for(lambda: "/tmp" not in daemon.descriptors())
    assert events_in(fault_report(), name) == 100


@FORKS
def test_a_recorded_fork_has_its_own_map_or_else_its_parents(recorded, commands, name):
    steps = [word for command in commands for word in command]
    result = recorded("compile", "private", "name", "parent's", *steps, "run", "100")
    assert events_in(result, name) == 100


def test_what_a_fork_has_mapped_gets_no_name_from_its_parent(daemon, workload, fault_report):
    daemon.start()
    workload.do("compile", "private")
    perf_map_of(workload.process.pid).write_text(f"0 {2**63:x} everything\n")
    print("fork -", file=workload.process.stdin, flush=True)
    for _ in range(2):
        workload.process.stdout.readline()
    workload.do("compile", "private")
    workload.do("run", 100)
    result = fault_report()
    workload.end()
    assert result["events"] >= 100 and events_in(result, "everything") == 0


def test_of_lines_that_overlap_the_last_names_an_address(tmp_path, pids):
    # No process has a PID this high.
    pids.append(2**30 + os.getpid())
    lines = "10040 10 freed", "10000 100 large", "10000 10 small"
    perf_map_of(pids[0]).write_text("\n".join(lines))
    recording = Recording(Event("cycles", "ip tid time"))
    recording.mmap(pids[0], 0x10000, 0x1000, "//anon")
    for ip in 0x10008, 0x10020, 0x10048, 0x10100:
        recording.sample(pid=pids[0], ip=ip)
    result = file_report("stacks", recording.write(tmp_path / "data"))
    assert samples_by_name(result) == {"small": 1, "large": 2, None: 1}
