"""What the tests of pmuctl export share: its consumers, and a program whose behaviour is known."""

import functools
import gzip
import os
import re
import shutil
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from support.harness import BUILD, SOURCE, pmuctl, run
from support.perfdata import CGROUP, CONTEXT_USER, Event, Recording, padded
from support.recordings import hardware_recording, perf_text

FORMATS = ["perf", "pprof", "folded", "bolt", "autofdo", "html"]

# What is slow here is another project's program, which a sanitized build of ours does not change.
slow_consumer = pytest.mark.slow_consumer

# Names that could break an output format, and how pmuctl must show each.
HOSTILE = {
    b"</script><b>": "</script><b>",
    b"<!--<script>": "<!--<script>",
    b"a\"b'c\\d&lt;": "a\"b'c\\d&lt;",
    b"x;y 12": "x;y 12",
    b"one\ntwo\x1b[2J": "one%0Atwo%1B[2J",
    b"bad\xff\xc3": "bad%FF%C3",
    "é\u202e\u2028".encode(): "é%E2%80%AE%E2%80%A8",
}

PID = 4000
BASE = 0x5500_0000_0000
HEAP = 0x5600_0000_0000

# data_src words, from the kernel's header: operation, hit and level, snoop, TLB.
LOAD_L1 = 2 | 0x0A << 5 | 2 << 19 | 0x0A << 26
LOAD_DRAM = 2 | 0x82 << 5 | 8 << 19 | 0x24 << 26
LOAD_HITM = 2 | 0x42 << 5 | 16 << 19 | 0x0A << 26
STORE_L1 = 4 | 0x0A << 5 | 1 << 19 | 0x0A << 26


def perf_report(path, *arguments):
    """The rows that perf report prints, as lists of cells. The first cell counts samples."""
    text = perf_text(*arguments, "-i", path, "--stdio", "-q", "-n", "-t", "|", "-g", "none")
    return [
        [cell.strip() for cell in row.split("|")[1:]] for row in text.splitlines() if "|" in row
    ]


def pprof(path, *arguments):
    return run("go", "tool", "pprof", "-symbolize=none", *arguments, path)


def pprof_top(path, sample_type, *arguments):
    """{name: (flat, cumulative)}, the largest first."""
    exact = ["-top", "-nodefraction=0", "-nodecount=100000", "-unit=ns"]
    rows = re.findall(
        r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*)$",
        pprof(path, *exact, f"-sample_index={sample_type}", *arguments),
        re.MULTILINE,
    )
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def pprof_places(path):
    """For each address, its frames from the innermost, as (function, file's name, line)."""
    places = {}
    for entry in re.split(r"\n +\d+: ", pprof(path, "-raw").split("\nLocations")[1])[1:]:
        frames = re.findall(r"(\S+) \S*?([^/ ]+):(\d+) s=", entry)
        places[int(entry.split()[0], 16)] = [(name, file, int(line)) for name, file, line in frames]
    return places


def pprof_fields(path):
    """The profile's own numbers, by their field numbers in profile.proto."""
    data, numbers = iter(gzip.decompress(path.read_bytes())), {}

    def varint(byte):
        return byte if byte < 128 else byte - 128 + (varint(next(data)) << 7)

    for first in data:
        key, value = varint(first), varint(next(data))
        if key & 7 == 0:
            numbers[key >> 3] = value
        else:
            bytes(islice(data, value))
    return numbers


def read_folded(path):
    """{stack: weight}, where no stack may come twice."""
    lines = [line.rsplit(" ", 1) for line in path.read_text().split("\n")[:-1]]
    stacks = {tuple(stack.split(";")): int(weight) for stack, weight in lines}
    assert len(stacks) == len(lines)
    return stacks


def by_leaf(stacks):
    weights = Counter()
    for stack, weight in stacks.items():
        weights[stack[-1]] += weight
    return weights


def export(kind, recording, *arguments, **options):
    """Exports a recording to a file beside it, and returns the path of that file."""
    path = recording.with_name(f"export.{kind}")
    pmuctl("export", kind, "--input", recording, "-o", path, *arguments, **options)
    return path


def copy_hardware_recording(name, directory):
    """Copies a recording from real hardware, so that an export can be written beside it."""
    return Path(shutil.copyfile(hardware_recording(name), directory / "real.data"))


class CollatzProgram:
    """A build of tests/programs/collatz.c, with its symbols and its build-id."""

    SOURCE = SOURCE / "tests/programs/collatz.c"

    def __init__(self, path, *flags, compiler="gcc"):
        self.path = path
        usual = ["-O1", "-g", "-fno-omit-frame-pointer", "-fPIE", "-pie", "-Wl,--build-id,-z,now"]
        run(compiler, *usual, *flags, self.SOURCE, "-o", path)
        self.build_id = re.search(r"Build ID: (\w+)|$", run("readelf", "-n", path))[1] or ""
        symbols = re.findall(r"^(\w+) T (\w+)$", run("nm", path), re.MULTILINE)
        self.symbols = {name: int(address, 16) for address, name in symbols}

    def at(self, function, offset=4):
        """An address in that function, in a recording that map_into() has been called on."""
        return BASE + self.symbols[function] + offset

    def map_into(self, recording, pid=PID, comm="collatz"):
        recording.comm(pid, comm, is_exec=True)
        recording.mmap(pid, BASE, 1 << 20, bytes(self.path), build_id=bytes.fromhex(self.build_id))

    def stack(self, *functions, pid=PID):
        """A sample's fields, from the outermost function in."""
        chain = [self.at(function) for function in reversed(functions)]
        return dict(pid=pid, ip=chain[0], callchain=[CONTEXT_USER, *chain])

    def step(self, rounds, period):
        """Single-steps it, and records its branch stack after every `period` taken branches."""
        listing = run("objdump", "-d", "--no-show-raw-insn", self.path)
        base = int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", self.path))[1], 16)
        starts = [int(start, 16) - base for start in re.findall(r"\n +(\w+):\t", listing)]
        trace = self.path.with_suffix(".trace")
        command = [BUILD / "tests/programs/stepper", period, trace, self.path, rounds, 0, "stop"]
        run(*command, input="".join(f"{start:x}\n" for start in starts))

        recording = Recording(Event("branches:u", "ip tid time period branches", period=period))
        recording.comm(PID, self.path.name, is_exec=True)
        if self.build_id:
            recording.build_ids[str(self.path)] = bytes.fromhex(self.build_id)
        for kind, *words in map(str.split, trace.read_text().splitlines()):
            if kind == "map" and "x" in words[1] and len(words) > 5:
                start, end = (int(address, 16) for address in words[0].split("-"))
                recording.mmap(PID, start, end - start, words[5], int(words[2], 16))
            elif kind == "sample":
                pairs = [[int(address, 16) for address in word.split("/")] for word in words]
                branches = [(*pair, {"predicted": 1}) for pair in pairs]
                recording.sample(pid=PID, ip=pairs[0][1], branches=branches)
        return recording.write(self.path.with_suffix(".data"))


@functools.cache
def build_collatz(directory):
    return CollatzProgram(directory / "collatz")


@pytest.fixture
def collatz(tmp_path_factory):
    return build_collatz(tmp_path_factory.getbasetemp())


def known_recording(collatz, **options):
    """A recording with samples of stacks, memory and branches. The tests know its numbers."""
    common = "identifier ip tid time cpu period"
    clock = Event("cpu-clock", f"{common} callchain", type=1)
    loads = Event("mem-loads", f"{common} addr weight data_src", type=4, config=0x1CD, precise=2)
    taken = Event("branches", f"{common} branches", config=4)
    recording = Recording(clock, loads, taken, **options)
    collatz.map_into(recording)
    recording.mmap(PID, HEAP, 1 << 20, "[heap]", data=True)
    recording.comm(PID, "second", tid=PID + 1)

    for period in [1000] * 5 + [3000]:
        recording.sample(clock, period=period, **collatz.stack("main", "run_rounds", "count_steps"))
    recording.sample(clock, period=500, **collatz.stack("main", "run_rounds"))
    recording.sample(clock, period=1500, **collatz.stack("main", "touch_pages"))

    for count, function, tid, offset, data_src, weight, period in [
        (6, "count_steps", 0, 256, LOAD_L1, 5, 100),
        (1, "touch_pages", 0, 4096, LOAD_DRAM, 300, 200),
        (2, "run_rounds", 0, 64, LOAD_HITM, 70, 50),
        (2, "run_rounds", 1, 72, LOAD_HITM, 70, 50),
        (3, "run_rounds", 1, 72, STORE_L1, 9, 10),
    ]:
        access = dict(addr=HEAP + offset, data_src=data_src, weight=weight, period=period)
        for _ in range(count):
            recording.sample(loads, pid=PID, tid=PID + tid, ip=collatz.at(function), **access)

    call = collatz.at("run_rounds", 8), collatz.at("count_steps", 0)
    loop = collatz.at("count_steps", 12), collatz.at("count_steps", 4)
    for period, outcome in [(10, "mispred"), (20, "mispred"), (90, "predicted")]:
        branches = [(*loop, {outcome: 1}), (*call, {"predicted": 1})]
        recording.sample(taken, pid=PID, ip=collatz.at("main"), period=period, branches=branches)
    return recording


def hostile_recording(collatz, directory):
    """Uses each name of HOSTILE for a function, a command and a cgroup. The Nth has N samples."""
    fields = "ip tid time addr period callchain branches weight data_src cgroup"
    recording = Recording(Event("<i>event", fields, type=4), hostname="</title><b>")
    for number, name in enumerate(HOSTILE, 1):
        binary = directory / f"<b>{number}"
        rename = f"--redefine-sym=count_steps={os.fsdecode(name)}"
        run("objcopy", "--strip-debug", rename, collatz.path, binary)
        pid, ip = PID + number, collatz.at("count_steps")
        recording.comm(pid, name, is_exec=True)
        recording.mmap(pid, BASE, 1 << 20, bytes(binary), inode=binary.stat().st_ino)
        recording.sideband(CGROUP, recording.pack("Q", number) + padded(b"/" + name))
        for _ in range(number):
            recording.sample(
                **collatz.stack("main", "count_steps", pid=pid),
                branches=[(ip + 8, ip, {"mispred": 1})],
                addr=BASE,
                weight=100,
                data_src=LOAD_HITM,
                cgroup=number,
            )
    return recording.write(directory / "<b>hostile.data")


@pytest.fixture
def known_data(collatz, tmp_path):
    return known_recording(collatz).write(tmp_path / "known.data")
