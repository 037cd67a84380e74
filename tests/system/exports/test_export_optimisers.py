"""export bolt and export autofdo, from true branch stacks that single-stepping gives."""

import functools
import platform
import re
import shutil
from pathlib import Path

import pytest

from support.exports import BASE, PID, CollatzProgram, export, known_recording, slow_consumer
from support.harness import pmuctl, run, tool
from support.perfdata import BRANCH_HW_INDEX, Event, Recording

ROUNDS = 60
ANY_CALL = 1 << 4


def collatz_steps(rounds):
    """The steps that the program takes, and how many of them are odd."""
    steps = odd = 0
    for number in range(1, rounds + 1):
        while number > 1:
            steps, odd = steps + 1, odd + number % 2
            number = 3 * number + 1 if number % 2 else number // 2
    return steps, odd


def llvm(name):
    """By its own name, which is how BOLT knows that it is perf2bolt."""
    return Path(tool("llvm-bolt-16")).resolve().with_name(name)


@functools.cache
def step(directory, kind):
    flags = {"pie": [], "fixed": ["-fno-pie", "-no-pie"]}[kind]
    usual = ["-O2", "-fdebug-info-for-profiling", "-Wl,--emit-relocs"]
    program = CollatzProgram(directory / kind, *usual, *flags, compiler="clang-16")
    # With a period as long as a stack is deep, the samples hold every branch once.
    return program, program.step(ROUNDS, period=32)


@pytest.fixture(params=["pie", "fixed"])
def stepped(request, tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("BOLT and llvm-profgen read branch stacks of x86-64")
    return step(tmp_path_factory.getbasetemp(), request.param)


@slow_consumer
def test_bolt_makes_of_it_what_it_makes_of_the_recording(stepped, tmp_path):
    program, recording = stepped
    profile = export("bolt", recording, "--binary", program.path)
    said = run(llvm("perf2bolt"), "-pa", "-p", profile, "-o", tmp_path / "ours", program.path)
    assert "mismatching disassembled function contents: 0 " in said
    run(llvm("perf2bolt"), "-p", recording, "-o", tmp_path / "theirs", program.path)
    ours, theirs = (sorted((tmp_path / n).read_text().splitlines()) for n in ("ours", "theirs"))
    assert ours == theirs
    assert {line[0] for line in profile.read_text().splitlines()} == {"B", "F", "f"}

    (calls,) = re.findall(r"^1 run_rounds \w+ 1 count_steps 0 0 (\d+)$", "\n".join(ours), re.M)
    assert int(calls) == ROUNDS


@slow_consumer
def test_the_program_that_bolt_optimises_with_it_runs(stepped, tmp_path):
    program, recording = stepped
    profile = export("bolt", recording, "--binary", program.path)
    run(llvm("perf2bolt"), "-pa", "-p", profile, "-o", tmp_path / "fdata", program.path)
    passes = ["-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions"]
    optimised = tmp_path / "optimised"
    said = run(
        llvm("llvm-bolt"), program.path, "-o", optimised, "-data", tmp_path / "fdata", *passes
    )
    assert re.search(r"reordering modified layout of [1-9]", said)
    assert "count_steps.cold" in run("nm", optimised)
    assert int(run(optimised, 1000, 0)) == collatz_steps(1000)[0]


@slow_consumer
def test_autofdo_is_what_llvm_profgen_makes_of_the_recording(stepped, tmp_path):
    program, recording = stepped
    options = ["--binary", program.path, "--perfdata", recording, "--skip-symbolization"]
    run("llvm-profgen-16", *options, "--output", tmp_path / "theirs")
    ours = export("autofdo", recording, "--binary", program.path)
    assert ours.read_text() == (tmp_path / "theirs").read_text()


@slow_consumer
def test_clang_takes_the_profile_with_the_hot_function_on_top(stepped, tmp_path):
    program, recording = stepped
    counts = export("autofdo", recording, "--binary", program.path)
    profile = tmp_path / "profile"
    options = ["--binary", program.path, "--unsymbolized-profile", counts, "--format=text"]
    run("llvm-profgen-16", *options, "--output", profile)
    assert re.match(rf"count_steps:\d+:{ROUNDS}\n", profile.read_text())

    # One range in 32 falls between two samples.
    source = CollatzProgram.SOURCE.read_text().splitlines()
    start = source.index("APART uint64_t count_steps(uint64_t number)")
    offset = source.index("\t\t\todd_steps++;") - start
    odd = int(re.search(rf"^ {offset}: (\d+)", profile.read_text(), re.M)[1])
    assert odd == pytest.approx(collatz_steps(ROUNDS)[1] * 31 / 32, rel=0.03)

    flags = [
        "-O2",
        "-g",
        "-Werror",
        "-fdebug-info-for-profiling",
        f"-fprofile-sample-use={profile}",
    ]
    code = run("clang-16", *flags, "-S", "-emit-llvm", "-o", "-", CollatzProgram.SOURCE)
    (note,) = re.findall(r"define .*@count_steps\(.* !prof (!\d+)", code)
    assert f'{note} = !{{!"function_entry_count", i64 {ROUNDS + 1}}}' in code


def branch_recording(collatz, samples, **attr):
    """Each sample is a period, and branches whose ends are offsets into count_steps()."""
    recording = Recording(Event("branches", "ip tid time period branches", **attr))
    collatz.map_into(recording)
    start = collatz.at("count_steps", 0)
    for period, *entries in samples:
        branches = [(start + source, start + target, flags) for source, target, flags in entries]
        recording.sample(pid=PID, ip=start, period=period, branches=branches)
    return recording


def bolt_lines(collatz, recording, tmp_path, binary=None):
    """With addresses as offsets into count_steps()."""
    path = export("bolt", recording.write(tmp_path / "in.data"), "--binary", binary or collatz.path)
    start = collatz.symbols["count_steps"]
    return [
        (kind, *(int(end, 16) and int(end, 16) - start for end in (first, last)), *map(int, counts))
        for kind, first, last, *counts in map(str.split, path.read_text().splitlines())
    ]


def test_counts_weigh_by_period_and_none_that_was_seen_is_zero(collatz, tmp_path):
    samples = [(3000, (8, 4, {"mispred": 1}))] * 2 + [(1999, (9, 4, {})), (1, (10, 4, {}))]
    assert bolt_lines(collatz, branch_recording(collatz, samples), tmp_path) == [
        ("B", 8, 4, 3, 3),
        ("B", 9, 4, 1, 0),
        ("B", 10, 4, 1, 0),
    ]


def test_what_did_not_run_straight_or_did_not_happen_is_left_out(collatz, tmp_path):
    elsewhere = collatz.symbols["touch_pages"] - collatz.symbols["count_steps"]
    samples = [
        (1, (8, 2, {}), (9, 12, {})),
        (1, (elsewhere, 2, {}), (9, 4, {})),
        (1, (8, 2, {}), (5, 20, {"spec": 1}), (9, 4, {})),
        (1, (7, 30, {"abort": 1}), (9, 4, {})),
    ]
    assert bolt_lines(collatz, branch_recording(collatz, samples), tmp_path) == [
        ("B", 8, 2, 2, 0),
        ("B", 9, 4, 3, 0),
        ("B", 9, 12, 1, 0),
        ("B", elsewhere, 2, 1, 0),
        ("F", 4, 7, 1),
        ("F", 4, 8, 1),
    ]


def test_stacks_that_were_made_from_a_trace_have_no_filter_and_are_taken(collatz, tmp_path):
    recording = branch_recording(collatz, [(1, (8, 4, {}))], branch_filter=BRANCH_HW_INDEX)
    assert bolt_lines(collatz, recording, tmp_path) == [("B", 8, 4, 1, 0)]


def test_processes_add_up_by_build_id_whatever_the_path_and_address(collatz, tmp_path):
    recording = branch_recording(collatz, [(1, (8, 4, {}))])
    for pid, build_id in [(PID + 1, bytes.fromhex(collatz.build_id)), (PID + 2, b"another")]:
        recording.mmap(pid, 2 * BASE, 1 << 20, "/in/a/container/collatz", build_id=build_id)
        start = collatz.at("count_steps", 0) + BASE
        recording.sample(pid=pid, ip=start, period=1, branches=[(start + 8, start + 4, {})])
    renamed = shutil.copy(collatz.path, tmp_path / "renamed")
    assert bolt_lines(collatz, recording, tmp_path, renamed) == [("B", 8, 4, 2, 0)]


def refusal(kind, recording, binary, tmp_path):
    path = recording.write(tmp_path / "in.data")
    done = pmuctl(
        "export", kind, "--input", path, "--binary", binary, "-o", tmp_path / "out", status=1
    )
    assert not (tmp_path / "out").exists()
    return done.stderr


@pytest.mark.parametrize("kind", ["bolt", "autofdo"])
def test_another_build_is_refused(kind, collatz, tmp_path):
    rebuilt = CollatzProgram(tmp_path / "collatz", "-O0")
    said = refusal(kind, known_recording(collatz), rebuilt.path, tmp_path)
    assert "another build of collatz" in said
    assert collatz.build_id in said and rebuilt.build_id in said


def test_without_a_build_id_the_name_decides_and_a_note_says_so(tmp_path):
    program = CollatzProgram(tmp_path / "collatz", "-Wl,--build-id=none")
    path = branch_recording(program, [(1, (8, 4, {}))]).write(tmp_path / "in.data")
    done = pmuctl("export", "bolt", "--input", path, "--binary", program.path, "-o", "-")
    assert done.stdout.startswith("B ") and "only its name" in done.stderr


def test_an_empty_profile_says_why(collatz, tmp_path):
    plain = Recording(Event("cycles", "ip tid time"))
    plain.sample(ip=1)
    assert "none has a branch stack" in refusal("bolt", plain, collatz.path, tmp_path)
    calls = branch_recording(collatz, [(1, (8, 4, {}))], branch_filter=ANY_CALL)
    assert "leave some kinds of branch out" in refusal("bolt", calls, collatz.path, tmp_path)
    said = refusal("autofdo", known_recording(collatz), tool("true"), tmp_path)
    assert "none of the 3 branch stacks" in said and "is in true" in said
    assert "--binary" in refusal("bolt", plain, CollatzProgram.SOURCE, tmp_path)
