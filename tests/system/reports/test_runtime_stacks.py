"""Stacks of real programs and runtimes, recorded and live, and with musl and on arm64."""

import collections
import mmap
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support.elf import map_code
from support.exports import export, pprof_top, read_folded
from support.harness import SOURCE, run, tool, wait_for, wait_for_exit
from support.known_stack import expected_frames, own_stacks_in
from support.perfdata import SAMPLE, Event, Recording
from support.recordings import file_report, perf
from support.sampling import configure, live_report, write_profile
from support.stock_programs import STOCK_PROGRAMS, stock_program

pytestmark = pytest.mark.slow

PROGRAMS = SOURCE / "tests/programs"
RECORD = "record -q -N --no-bpf-event -e cpu-clock -F 997 -m 16M --call-graph dwarf,32768".split()
# Where Go goes on with another stack than the one that perf has copied.
GO_SWITCHES = "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1", "time.now"


def record_load(load, cgroup, path):
    command = [tool("perf"), *RECORD, "-a", "-G", cgroup, "-o", path, "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        load(3)


def whole_stacks_of_perf(path):
    """The functions of each, by the sample's time."""
    printed = perf("script", "--no-inline", "--ns", "-F", "time,ip,sym,dso", "-i", path).decode()
    stacks = {}
    for stack in printed.strip().split("\n\n"):
        time, *frames = stack.splitlines()
        functions = {frame.strip().partition(" ")[2].rpartition(" (")[0] for frame in frames}
        # Where perf cannot get past main()'s caller, it skips callers of the C library too.
        in_libc = any("/libc.so" in frame and "__libc_start" not in frame for frame in frames)
        if "_start" in functions or (functions & {"main", "Py_BytesMain"} and not in_libc):
            stacks[int(re.sub(r"\D", "", time))] = functions
    return stacks


def keep_samples(path, times):
    """Gives the other samples a type that readers skip. The time is among the first four words."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
        while at < end:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            if kind == SAMPLE and times.isdisjoint(struct.unpack_from("<4Q", data, at + 8)):
                struct.pack_into("<I", data, at, 200)
            at += length


@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_a_stock_programs_recording_has_whole_stacks_and_perfs_totals(name, cgroups, tmp_path):
    path = tmp_path / "data"
    cgroups.make("a")
    with stock_program(name, cgroups.directory / "a") as load:
        record_load(load, cgroups.path("a"), path)
        report = file_report("stacks", path)
        whole = report["unwinding"]["wholeShare"]
        if name == "go":
            weights = read_folded(export("folded", path))
            switched = sum(weights[stack] for stack in weights if stack[0].startswith(GO_SWITCHES))
            whole += switched / report["events"]
        assert whole >= 0.99
        if name not in ("go", "node"):
            compare_with_perf(path)
    path.unlink()


def compare_with_perf(path):
    stacks = whole_stacks_of_perf(path)
    keep_samples(path, set(stacks))
    report = file_report("stacks", path, "--limit", "9999")
    theirs = collections.Counter(function for stack in stacks.values() for function in stack)
    # pmud's total of these has their inlined copies too.
    top = pprof_top(export("pprof", path), "samples")
    inlined = {name.rpartition(" (")[0] for name in top if name.endswith("inline)")}
    ours = {}
    for row in report["totals"]:
        # perf loses the frames outside main() in some programs.
        if row["symbol"] in theirs.keys() - inlined and "_start" not in row["symbol"]:
            ours.setdefault(row["symbol"], row["totalSamples"] / report["samples"])
    expected = {function: theirs[function] / len(stacks) for function in ours}
    print(len(stacks), "stacks:", max((abs(ours[key] - expected[key]), key) for key in ours))
    assert sum(share > 0.05 for share in ours.values()) >= 5
    assert ours == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_stacks_end_at_musls_entry_points(tmp_path, cgroups, linking):
    chains = [["large", "aligned", "spin"], ["thread", "dynamic", "spin"]]
    program, path = tmp_path / "program", tmp_path / "data"
    run("musl-gcc", "-O2", "-D_GNU_SOURCE", linking, PROGRAMS / "known-stack.c", "-o", program)
    cgroups.make("a")
    steps = *chains[0], "then", *chains[1]
    perf(*RECORD, "-o", path, program, cgroups.directory / "a", "200", *steps)
    # musl has no rules by which to get from main()'s caller to _start.
    expected = {tuple(f for f in expected_frames(chain) if f != "_start") for chain in chains}
    assert own_stacks_in(export("folded", path)).keys() == expected
    assert file_report("stacks", path)["unwinding"]["wholeShare"] > 0.9


def unwind_arm64(program, directory, *emulator_options):
    """The program prints fp, lr, sp and pc, and then its stack from sp."""
    command = [tool("qemu-aarch64"), *emulator_options, program]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    event = Event("cycles", "ip tid time callchain regs_user stack_user", registers=2**33 - 1)
    registers = [0] * 29 + list(struct.unpack_from("<4Q", printed))
    recording = Recording(event)
    map_code(recording, 1, program, base=0)
    recording.mmap(1, 0xFFFF_F000_0000, 4096, "[vdso]")
    recording.sample(ip=registers[32], regs_user=registers, stack_user=printed[32:])
    path = recording.write(directory / "data")
    [stack] = read_folded(export("folded", path))
    return stack, file_report("stacks", path)["unwinding"]["wholeShare"], printed


ARM64 = """
#include <alloca.h>
#include <unistd.h>
#define KEEP(memory) __asm__ volatile("" : : "r"(memory) : "memory")
unsigned long registers[4];
__attribute__((noipa)) void leaf(void) {
    __asm__ volatile("stp x29, x30, [%0]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 16]"
                     : : "r"(registers) : "x9", "x10", "memory");
}
__attribute__((noipa)) void print(char *top) {
    leaf();
    write(1, registers, sizeof(registers));
    write(1, (char *)registers[2], (top - (char *)registers[2]) & ~7);
    KEEP(top);
}
__attribute__((noipa)) void dynamic(char *top, int n) { char *a = alloca(n); print(top); KEEP(a); }
__attribute__((noipa)) void large(char *top) { char a[40000]; KEEP(a); dynamic(top, 99); KEEP(a); }
int main(int argc, char **argv) { large((char *)argv); return 0; }
"""


@pytest.mark.parametrize("protection", ["none", "pac-ret"])
def test_an_arm64_stack_is_unwound_on_any_host_despite_signed_addresses(tmp_path, protection):
    flags = "-O2", "-w", "-static", "-fomit-frame-pointer", f"-mbranch-protection={protection}"
    run("aarch64-linux-gnu-gcc", *flags, "-xc", "-", "-o", tmp_path / "program", input=ARM64)
    stack, whole, printed = unwind_arm64(tmp_path / "program", tmp_path, "-cpu", "max")
    assert stack[0] == "_start" and stack[-5:] == ("main", "large", "dynamic", "print", "leaf")
    assert whole == 1
    words = [word for (word,) in struct.iter_unpack("<Q", printed)]
    is_signed = any(word >> 48 and word % 2**48 >> 20 == 4 for word in words)
    assert is_signed == (protection == "pac-ret")


GO_ARM64 = """
package main

import ("syscall"; "unsafe")

func here(registers *[4]uintptr)

var registers [4]uintptr

//go:noinline
func show() {
    here(&registers)
    syscall.RawSyscall(syscall.SYS_WRITE, 1, uintptr(unsafe.Pointer(&registers)), 32)
    syscall.RawSyscall(syscall.SYS_WRITE, 1, registers[2], 2048)
}

//go:noinline
func nested(depth int) {
    if depth == 0 { show() } else { nested(depth - 1) }
}

func main() { nested(2) }
"""
GO_ARM64_HERE = """
TEXT ·here(SB),516,$0-8
    MOVD registers+0(FP), R0
    MOVD R29, 0(R0)
    MOVD RSP, R1
    MOVD R1, 16(R0)
    MOVD R30, 24(R0)
    RET
"""


def test_a_stripped_go_program_for_arm64_is_unwound_by_its_frame_sizes(tmp_path):
    (tmp_path / "main.go").write_text(GO_ARM64)
    (tmp_path / "here.s").write_text(GO_ARM64_HERE)
    (tmp_path / "go.mod").write_text("module program\ngo 1.18\n")
    run("go", "build", "-ldflags=-s -w", cwd=tmp_path, env={**os.environ, "GOARCH": "arm64"})
    stack, whole, _ = unwind_arm64(tmp_path / "program", tmp_path)
    assert stack == (
        "runtime.goexit",
        "runtime.main",
        "main.main",
        *["main.nested"] * 3,
        "main.show",
    )
    assert whole == 1


CGO = """
package main

// void from_c(void);
import "C"
import ("os"; "time")

//go:noinline
func spin() { for start := time.Now(); time.Since(start) < 20*time.Millisecond; {} }

//export back
func back() { spin() }

func main() {
    for start := time.Now(); time.Since(start) < 2*time.Second; { C.from_c() }
    os.Stdin.Read(make([]byte, 1))
}
"""
CGO_C = """
void back(void);
__attribute__((noipa)) static void in_c(void) { for (volatile int i = 0; i < 9000000; i++); }
void from_c(void) { in_c(); back(); in_c(); __asm__ volatile(""); }
"""


@pytest.fixture
def sampled(daemon, cgroups, drop_samples):
    """Gives start(command...), for a process whose stacks the daemon samples."""
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nEvent=cpu-clock\nFrequency=499")
    daemon.start()

    def start(*command):
        join = "sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroups.directory / "a"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        cgroups.processes.append(subprocess.Popen([*join, *command], cwd=daemon.directory, **pipes))
        return cgroups.processes[-1]

    yield start
    for process in cgroups.processes:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def live_stacks(daemon, cgroups, process):
    """Ends the process first."""
    process.communicate()
    assert wait_for_exit(process) == 0
    daemon.pmuctl("export", "folded", cgroups.path("a"), "-o", daemon.directory / "folded")
    stacks = read_folded(daemon.directory / "folded")
    return lambda pattern: sum(
        weight for stack, weight in stacks.items() if re.search(pattern, ";".join(stack))
    ) / sum(stacks.values())


def test_live_stacks_lead_from_go_into_c_and_back(daemon, cgroups, sampled, tmp_path):
    (tmp_path / "main.go").write_text(CGO)
    (tmp_path / "from.c").write_text(CGO_C)
    (tmp_path / "go.mod").write_text("module program\ngo 1.18\n")
    run("go", "build", "-o", daemon.directory / "program", cwd=tmp_path)
    share = live_stacks(daemon, cgroups, sampled(daemon.directory / "program"))
    start = r"^runtime.goexit.*;main.main;.*;from_c;"
    assert share(start + "in_c") > 0.8 * share("in_c") > 0.05
    assert share(start + ".*;main.back;main.spin") > 0.8 * share("main.spin") > 0.05


NODE = """
function inner(n) { let s = 0; for (let i = 0; i < n; i++) s = (s + i) % 1009; return s }
function outer() { for (const t = Date.now(); Date.now() - t < 1500;) inner(1e5) }
outer()
"""
JAVA = """
class Busy {
    static int inner(int n) { int s = 0; for (int i = 0; i < n; i++) s = (s + i) % 1009; return s; }
    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        for (long t = System.nanoTime(); System.nanoTime() - t < 2e9;) sum += inner(100000);
        System.out.println(sum);
        System.in.read();
    }
}
"""


def test_nodes_functions_are_named_and_called_from_its_entry_point(daemon, cgroups, sampled):
    share = live_stacks(daemon, cgroups, sampled(tool("node"), "--perf-basic-prof", "-e", NODE))
    assert share(r"^_start;.*;JS:.(outer|inner) ") > 0.6


def test_javas_functions_are_named_once_jcmd_has_written_its_map(daemon, cgroups, sampled):
    (daemon.directory / "Busy.java").write_text(JAVA)
    run("javac", daemon.directory / "Busy.java")
    process = sampled(tool("java"), "-XX:+PreserveFramePointer", "Busy")
    process.stdout.readline()
    notes = live_report(daemon, "Stacks", cgroups.path("a"))["notes"]
    assert any("jcmd PID Compiler.perfmap" in note for note in notes)
    run("jcmd", process.pid, "Compiler.perfmap")
    wait_for(Path(f"/tmp/perf-{process.pid}.map").exists)
    share = live_stacks(daemon, cgroups, process)
    assert share(r"start_thread;.*Busy\.(inner|main)") > 0.6
