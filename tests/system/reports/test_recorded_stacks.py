"""Stacks from recordings: unwinding perf's copies of the stack, and telling whole ones from cut."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.elf import BASE, functions_of, map_code, record_chains, section_of
from support.exports import export, pprof, pprof_top, read_folded
from support.harness import BUILD, pmuctl, pmuctl_json, run
from support.known_stack import KNOWN_STACK, expected_frames, own_stacks_in
from support.perfdata import BRANCH_CALL_STACK, CONTEXT_KERNEL, KERNEL, Event, Recording
from support.recordings import file_report, perf

pytestmark = pytest.mark.skipif(
    os.uname().machine not in ("x86_64", "aarch64"), reason="pmud has no tables for this machine"
)

LIBRARY = BUILD / "tests/programs/known-stack-200.so"
CHAINS = [
    ["small", "large", "dynamic", "aligned", "small", "spin"],
    ["sort", "signal", "dynamic", "spin"],
    ["small", "jit", "large", "jit", "spin"],
    ["large", "syscall"],
    ["small", "clock"],
    ["thread", "large", "spin"],
    ["large", "fork", "small", "spin"],
]


def record(path, *command, event="cpu-clock -F 997", copy=16384):
    options = f"-q -N --no-bpf-event --call-graph dwarf,{copy} -m 4M -e {event}".split()
    perf("record", *options, "-o", path, "--", *command)
    return path


def record_steps(path, hierarchy, chains, program=KNOWN_STACK, **options):
    """The program joins the cgroup that it is in already."""
    own = re.search(r"^0::/(.*)$", Path("/proc/self/cgroup").read_text(), re.M)[1]
    steps = [step for chain in chains for step in [*chain, "then"]][:-1]
    return record(path, program, Path(hierarchy, own), "25", *steps, **options)


def cut(report):
    return {row["reason"]: row["samples"] for row in report["unwinding"]["cut"]}


@pytest.fixture(scope="module")
def known(tmp_path_factory, hierarchy):
    return record_steps(tmp_path_factory.mktemp("known") / "data", hierarchy, CHAINS)


def test_every_kind_of_frame_agrees_with_the_program(known):
    assert own_stacks_in(export("folded", known)).keys() == set(map(expected_frames, CHAINS))
    assert file_report("stacks", known)["unwinding"]["wholeShare"] > 0.9


def test_the_text_and_each_export_give_the_reports_share(known):
    report = file_report("stacks", known)
    unwinding = report["unwinding"]
    assert unwinding["whole"] + sum(cut(report).values()) == report["samples"]
    share = f"{int(unwinding['wholeShare'] * 1000) / 10:.1f}% of the stacks are whole"
    assert share in pmuctl("report", "stacks", "--tree", "--input", known).stdout
    for kind in "folded", "html", "pprof":
        summary = pmuctl_json("export", kind, "--input", known, "-o", known.with_name("out"))
        assert summary["unwinding"] == unwinding
    assert share in pprof(known.with_name("out"), "-comments")
    [main] = [row for row in report["totals"] if row["symbol"] == "main"]
    assert pprof_top(known.with_name("out"), "cpu_clock")["main"][1] == main["totalEvents"]


def test_a_pipe_and_an_exported_copy_are_unwound_alike(known):
    expected = read_folded(export("folded", known))
    assert read_folded(export("folded", export("perf", known))) == expected
    piped = perf("inject", "-i", known, "-o", "-")
    known.with_name("pipe").write_bytes(piped)
    assert own_stacks_in(export("folded", known.with_name("pipe"))).keys() == set(
        map(expected_frames, CHAINS)
    )


def test_the_dynamic_loader_has_whole_stacks_from_its_first_instruction(tmp_path):
    path = record(tmp_path / "data", "ls", "-l", "/", event="page-faults:u -c 1")
    report = file_report("stacks", path, "--limit", "1000")
    assert report["samples"] > 50 and report["unwinding"]["wholeShare"] > 0.95
    assert any("ld-linux" in row["file"] for row in report["symbols"])


def test_a_stack_that_outgrows_its_copy_says_so(tmp_path, hierarchy):
    path = record_steps(tmp_path / "data", hierarchy, [["large"] * 4 + ["spin"]], copy=2048)
    report = file_report("stacks", path)
    assert cut(report)["copyTooShort"] > report["samples"] / 2
    assert any("totals are lower bounds" in note for note in report["notes"])
    assert (
        "totals are lower bounds" in pmuctl("export", "folded", "--input", path, "-o", "-").stderr
    )


@pytest.mark.parametrize("reason", ["tableDamaged", "fileNotFound"])
def test_a_bad_file_costs_only_the_stacks_through_it(tmp_path, hierarchy, reason):
    library = Path(shutil.copy(LIBRARY, tmp_path))
    path = record_steps(
        tmp_path / "data", hierarchy, [["library", library, "spin"], ["large", "spin"]]
    )
    data, frames = bytearray(library.read_bytes()), section_of(library, ".eh_frame")
    data[frames] = b"\x7f" * len(data[frames])
    library.unlink()
    damaged = tmp_path / "damaged" / library.name
    damaged.parent.mkdir()
    damaged.write_bytes(data)
    binary = ["--binary", damaged] if reason == "tableDamaged" else []
    assert cut(file_report("stacks", path, *binary))[reason] > 10
    stacks = own_stacks_in(export("folded", path, *binary))
    assert {frames for frames in stacks if "main" in frames} == {expected_frames(["large", "spin"])}


@pytest.mark.slow
def test_rules_come_from_debug_frame_also_in_a_debug_file(tmp_path, hierarchy):
    program = tmp_path / "program"
    source = Path(__file__).parents[2] / "programs/known-stack.c"
    flags = "-O1 -g1 -gz -D_GNU_SOURCE -fno-asynchronous-unwind-tables -fomit-frame-pointer".split()
    run("cc", *flags, "-fno-unwind-tables", source, "-o", program)
    run("objcopy", "--only-keep-debug", program, tmp_path / "program.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/program.debug", program)
    path = record_steps(tmp_path / "data", hierarchy, CHAINS[:1], program)
    assert own_stacks_in(export("folded", path)).keys() == {expected_frames(CHAINS[0])}
    (tmp_path / "program.debug").unlink()
    assert cut(file_report("stacks", path))["noUnwindInfo"] > 10


def inside(name):
    return functions_of(KNOWN_STACK)[name][0] + 4


def test_a_chain_of_frame_pointers_is_whole_only_if_it_reaches_an_entry_point(tmp_path):
    spin, large, main, nowhere = *map(inside, ["step_spin", "step_large", "main"]), 1 << 30
    chains = [[spin, large, main, nowhere], [spin, nowhere, large], [spin, *[large] * 126]]
    path = record_chains(chains, tmp_path / "data", KNOWN_STACK)
    report = file_report("stacks", path)
    assert report["unwinding"]["wholeShare"] == pytest.approx(1 / 3)
    assert cut(report) == {"noFramePointer": 1, "tooDeep": 1}
    assert {stack[0] for stack in read_folded(export("folded", path))} == {
        "main",
        "step_spin",
        "step_large",
    }
    text = pmuctl("report", "stacks", "--tree", "--input", path).stdout
    assert "33.3% of the stacks are whole, so totals are lower bounds" in text
    assert "not mapped" not in text


@pytest.mark.slow
def test_the_entry_points_of_a_stripped_c_library_are_known(tmp_path, hierarchy):
    """The callers of main() and of a thread are taken from real stacks."""
    libc = re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    path = record_steps(tmp_path / "data", hierarchy, [["thread", "spin"], ["sort", "spin"]])
    printed = perf("script", "--no-inline", "-F", "ip,sym,dso", "-i", path).decode()
    callers = {
        name: int(re.search(rf" {name} .*\n\s*(\w+) .*libc", printed)[1], 16)
        for name in ("main", "step_started", "step_compare")
    }
    run("objcopy", "--remove-section=.note.gnu.build-id", libc, tmp_path / "libc.so.6")
    for name, caller in callers.items():
        chain = [inside("step_spin"), (1 << 32) + caller]
        made = record_chains([chain], tmp_path / "made", KNOWN_STACK, tmp_path / "libc.so.6")
        assert file_report("stacks", made)["unwinding"]["wholeShare"] == (name != "step_compare")


def test_an_lbr_stack_that_has_lost_its_outer_calls_says_so(tmp_path):
    recording = Recording(Event("cycles", "ip tid time branches", branch_filter=BRANCH_CALL_STACK))
    map_code(recording, 1, KNOWN_STACK)
    for names in ["step_large", "main"], ["step_large"]:
        calls = [(BASE + inside(name), 0, {}) for name in names]
        recording.sample(ip=BASE + inside("step_spin"), branches=calls)
    assert cut(file_report("stacks", recording.write(tmp_path / "data"))) == {"lbrLostCallers": 1}


def test_only_a_kernel_threads_stack_is_whole_without_a_user_part(tmp_path):
    recording = Recording(Event("cycles", "ip tid time callchain"))
    map_code(recording, 1, KNOWN_STACK)
    for pid in 1, 2, 2:
        chain = [CONTEXT_KERNEL, 2**64 - 2**30]
        recording.sample(mode=KERNEL, pid=pid, ip=chain[1], callchain=chain)
    assert cut(file_report("stacks", recording.write(tmp_path / "data"))) == {"noUserStack": 1}
