"""Names and source lines, against binutils and perf, and the confinement of their parser."""

import fcntl
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.harness import HANG_TIMEOUT_S, PMUCTL, run, unavailable, wait_for
from support.perfdata import Event, Recording
from support.recordings import file_report, perf, perf_text

BASE = 0x7F0000000000
LIBRARY = """\
static __attribute__((noinline)) long inner(long n) {
    for (volatile long i = 0; i < n; i++) continue;
    return n;
}
long library_work(long n) { return inner(n) + 1; }
"""
PROGRAM = """\
long library_work(long);
long method(long) __asm__("_ZN5store5TableIiE4findEl");
long method(long n) {
    for (volatile long i = 0; i < n; i++) continue;
    return n;
}
int main(void) { return method(20000000) + library_work(20000000) == 0; }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("programs")
    (directory / "library.c").write_text(LIBRARY)
    (directory / "program.c").write_text(PROGRAM)
    linking = f"program.c libwork.so -Wl,-rpath,{directory}"
    for line in (
        "cc -shared -fPIC library.c -o libwork.so",
        f"cc -fPIE -pie {linking} -o pie",
        f"cc -no-pie {linking} -o fixed",
        f"clang {linking} -o by-clang",
    ):
        run(*line.split(), "-g", "-O0", "-Wl,--build-id", cwd=directory)
    return directory


def build_id(path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1])


def address_of(path, symbol):
    return int(re.search(rf"^(\w+) . {symbol}$", run("nm", path), re.M)[1], 16)


def sampled(binary, address, path=None, hostname=None, **identity):
    """One sample at an ELF address of the binary, whose code is mapped as a loader would."""
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E ", run("readelf", "-lW", binary))
    offset, start = (int(text, 16) for text in segment.groups())
    recording = Recording(Event("cycles", "ip tid time addr"), hostname=hostname)
    recording.mmap(1, BASE, 0x100000, str(path or binary), offset, **identity)
    recording.sample(ip=BASE + address - start)
    return recording


def look_up(recording, directory, *arguments):
    """The code of the only sample, and the notes."""
    environment = {**os.environ, "HOME": str(directory)}
    made = file_report("memory", recording.write(directory / "data"), *arguments, env=environment)
    return made["instructions"][0]["code"], " ".join(made["notes"])


@pytest.mark.parametrize(
    "name, symbol, shown",
    [
        ("pie", "main", "main"),
        ("fixed", "main", "main"),
        ("by-clang", "main", "main"),
        ("libwork.so", "inner", "inner"),
        ("pie", "_ZN5store5TableIiE4findEl", "store::Table<int>::find"),
    ],
)
def test_function_address_and_line_are_those_of_binutils(name, symbol, shown, built, tmp_path):
    address = address_of(built / name, symbol) + 17
    code, _ = look_up(sampled(built / name, address), tmp_path)
    assert (code["symbol"], code["symbolOffset"], code["address"]) == (shown, 17, hex(address))
    expected = run("addr2line", "-s", "-e", built / name, hex(address)).split()[0]
    assert f"{Path(code['source']).name}:{code['line']}" == expected


def test_a_stub_is_named_for_what_it_calls(built, tmp_path):
    stub = re.search(r"^(\w+) <library_work@plt>:", run("objdump", "-d", built / "pie"), re.M)
    code, _ = look_up(sampled(built / "pie", int(stub[1], 16) + 1), tmp_path)
    assert code["symbol"] == "library_work@plt"


def test_a_real_run_has_perfs_symbols_also_once_the_program_is_gone(built, tmp_path):
    shutil.copy(built / "pie", tmp_path)
    path = tmp_path / "data"
    options = "--no-bpf-event", "-e", "cpu-clock:u", "-o", path
    perf("record", *options, tmp_path / "pie", home=tmp_path)
    printed = perf_text("script", "-F", "ip,sym", "-i", path, home=tmp_path)
    expected = Counter(line.split()[1] for line in printed.splitlines())
    assert "may be wrong" not in "".join(file_report("stacks", path)["notes"])
    (tmp_path / "pie").unlink()
    rows = file_report("stacks", path, env={**os.environ, "HOME": str(tmp_path)})["symbols"]
    found = {row["symbol"]: row["samples"] for row in rows}
    for name in "inner", "store::Table<int>::find":
        assert found[name] == expected[name] > 0


@pytest.mark.parametrize("place", ["beside", "by build-id", "of another build"])
def test_a_stripped_file_takes_names_from_its_own_debug_file(place, built, tmp_path):
    library, stripped = built / "libwork.so", tmp_path / "stripped.so"
    debug = tmp_path / "stripped.debug"
    run("objcopy", "--only-keep-debug", built / "pie" if "another" in place else library, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library, stripped)
    if place == "by build-id":
        digits = build_id(library).hex()
        directory = tmp_path / ".debug/.build-id" / digits[:2] / digits[2:]
        directory.mkdir(parents=True)
        debug.rename(directory / "debug")
    code, notes = look_up(sampled(library, address_of(library, "inner"), stripped), tmp_path)
    assert ("parts of stripped.so: stripped" in notes) == ("another" in place)
    expected = (None, None) if "another" in place else ("inner", 1)
    assert (code["symbol"], code.get("line")) == expected


@pytest.mark.parametrize("where", ["mmap", "header"])
@pytest.mark.parametrize("recorded, symbol", [("pie", "main"), ("fixed", None)])
def test_a_file_is_used_only_if_its_build_id_matches(where, recorded, symbol, built, tmp_path):
    binary, identity = built / "pie", build_id(built / recorded)
    in_mmap = identity if where == "mmap" else None
    recording = sampled(binary, address_of(binary, "main"), build_id=in_mmap)
    if where == "header":
        recording.build_ids[str(binary)] = identity
    for arguments in [], ["--binary", binary]:
        code, notes = look_up(recording, tmp_path, *arguments)
        assert code["symbol"] == symbol
        assert ("build-id here is not the recorded one" in notes) == (symbol is None)


def test_without_a_build_id_a_file_must_be_the_recorded_inode(built, tmp_path):
    binary = built / "pie"
    here, inode = os.uname().nodename, binary.stat().st_ino
    for hostname, recorded, symbol in (here, inode, "main"), (here, 1, None), ("far", 0, None):
        recording = sampled(binary, address_of(binary, "main"), None, hostname, inode=recorded)
        assert look_up(recording, tmp_path)[0]["symbol"] == symbol


def test_a_program_replaced_during_a_recording_does_not_name_the_old_one(built, tmp_path):
    binary = built / "pie"
    address = address_of(binary, "main")
    recording = sampled(binary, address, None, os.uname().nodename, inode=1)
    recording.mmap(2, BASE, 0x100000, str(binary), inode=binary.stat().st_ino)
    recording.sample(pid=2, ip=BASE + address)
    recording.build_ids[str(binary)] = build_id(binary)
    rows = file_report("stacks", recording.write(tmp_path / "data"))["symbols"]
    assert [row["symbol"] for row in rows] == [None, "main"]


def generation_of(path):
    get_version = 0x80087601
    with open(path) as file:
        try:
            return struct.unpack("I4x", fcntl.ioctl(file, get_version, bytes(8)))[0]
        except OSError:
            pytest.skip("this file system tells no generations")


def test_a_file_that_has_taken_over_an_inode_number_is_another(built, tmp_path):
    binary = built / "pie"
    address, inode, now = address_of(binary, "main"), binary.stat().st_ino, generation_of(binary)
    recording = sampled(binary, address, None, os.uname().nodename, inode=inode)
    # The first has no generation, as perf gives none for what was running before it.
    for pid, generation in (2, now), (3, now ^ 1):
        recording.mmap(pid, BASE, 0x100000, str(binary), inode=inode, generation=generation)
        recording.sample(pid=pid, ip=BASE + address)
    recording.build_ids[str(binary)] = build_id(binary)
    rows = file_report("stacks", recording.write(tmp_path / "data"))["symbols"]
    assert [(row["symbol"], row["samples"]) for row in rows] == [("main", 2), (None, 1)]


@pytest.mark.parametrize(
    "when, has_build_id, symbol, note",
    [
        ("before", False, "main", ""),
        ("during", False, "main", "Names may be wrong in pie"),
        ("during", True, "main", "Names may be wrong in pie"),
        ("after", False, None, "has been written since"),
        ("after", True, "main", ""),
    ],
)
def test_a_file_that_is_overwritten_in_place_gives_no_wrong_name_silently(
    when, has_build_id, symbol, note, built, tmp_path
):
    binary, path = Path(shutil.copy(built / "pie", tmp_path)), tmp_path / "data"
    address, inode = address_of(binary, "main"), binary.stat().st_ino
    recording = sampled(binary, address, None, os.uname().nodename, inode=inode)
    if has_build_id:
        recording.build_ids[str(binary)] = build_id(binary)
    steps = [path.touch, lambda: recording.write(path)]
    place = ["before", "during", "after"].index(when)
    steps.insert(place, lambda: shutil.copyfile(built / "pie", binary))
    for step in steps:
        step()
        # A file's times move by the tick.
        time.sleep(0.02)
    if when == "during" and run("stat", "-c%W", path) == "0\n":
        pytest.skip("this file system does not tell when a file was made")
    made = file_report("stacks", path, env={"HOME": str(tmp_path)})
    notes = "".join(text for text in made["notes"] if " pie" in text)
    assert made["symbols"][0]["symbol"] == symbol and note in notes and bool(notes) == bool(note)


def test_overloads_get_their_parameters_and_true_namesakes_share_a_row(tmp_path):
    names = "_ZN1n1fEi", "_ZN1n1fEd", "_ZN1n1gEi", "_ZN1n1SC1Ev", "_ZN1n1SC2Ev"
    (tmp_path / "a.c").write_text("".join(f"void {name}(void) {{}}" for name in names))
    run("cc", "-shared", "a.c", "-o", "a.so", cwd=tmp_path)
    addresses = [address_of(tmp_path / "a.so", name) for name in names]
    recording = Recording(Event("cycles", "ip tid time period"))
    recording.mmap(1, BASE, 0x100000, str(tmp_path / "a.so"))
    for bit, address in enumerate(addresses):
        recording.sample(ip=BASE + address, period=1 << bit)
    path = recording.write(tmp_path / "data")
    expected = [("n::S::S", 24), ("n::g", 4), ("n::f(double)", 2), ("n::f(int)", 1)]
    assert [
        (row["symbol"], row["events"]) for row in file_report("stacks", path)["symbols"]
    ] == expected
    folded = run(PMUCTL, "export", "folded", "--input", path, "-o", "-").splitlines()
    assert sorted(folded) == sorted(f"{name} {events}" for name, events in expected)


def test_binary_supplies_a_program_that_was_elsewhere(built, tmp_path):
    binary = built / "pie"
    address = address_of(binary, "main")
    recording = sampled(binary, address, "/nowhere/server", build_id=build_id(binary))
    code, notes = look_up(recording, tmp_path)
    assert code["symbol"] is None and "No symbols for server: not found" in notes
    assert look_up(recording, tmp_path, "--binary", binary)[0]["symbol"] == "main"


def test_compiled_code_is_named_by_its_perf_map(tmp_path):
    # The path is perf's convention. No process has a PID this high.
    pid = 2**30 + os.getpid()
    recording = Recording(Event("cycles", "ip tid time"))
    recording.mmap(pid, 0x10000, 0x1000, "//anon")
    for ip in 0x10010, 0x10110, 0x10110, 0x10120, 0x10120, 0x10120:
        recording.sample(pid=pid, ip=ip)
    path = Path(f"/tmp/perf-{pid}.map")
    with path.open("xb") as out:
        out.write(b"\xef\xbb\xbf10000 20 old\r\nnonsense\n\n0x10000 0X20 LazyCompile:*a b.js \r\n")
        out.write(b'10100 20 "\xff</script>')
    try:
        rows = file_report("stacks", recording.write(tmp_path / "data"))["symbols"]
    finally:
        path.unlink()
    assert [row["symbol"] for row in rows] == [None, '"%FF</script>', "LazyCompile:*a b.js"]


@pytest.mark.parametrize("moved", [0, 0x600000])
def test_the_running_kernel_is_named_wherever_it_was_loaded(moved, tmp_path):
    text = Path("/proc/kallsyms").read_text()
    start, schedule = (
        int(re.search(rf"^(\w+) T {n}$", text, re.M)[1], 16) for n in ("_stext", "schedule")
    )
    if start == 0:
        unavailable("kallsyms hides its addresses")
    for release, symbol in (os.uname().release, "schedule"), ("3.2.0", None):
        recording = Recording(Event("cycles", "ip tid time addr"), release=release)
        image = start + moved, 2**26, "[kernel.kallsyms]_stext", start + moved
        recording.mmap(-1, *image, mode=perfdata.KERNEL)
        recording.sample(ip=schedule + moved + 9, mode=perfdata.KERNEL)
        assert look_up(recording, tmp_path)[0]["symbol"] == symbol


@pytest.mark.parametrize("step", [1, 7, 900])
def test_each_address_has_its_symbol_however_much_of_kallsyms_lies_between(step, tmp_path):
    """As on arm64: a $x marks code and is no name, and modules are last but at lower addresses."""
    image, module, build_id = 0xFFFF800080000000, 0xFFFF800000000000, bytes(range(20))
    lines = [f"{image:x} T _stext"]
    for number in range(1, 4000):
        start = image + 64 * number
        lines += [f"{start:x} t alias{number}", f"{start:x} T f{number}", f"{start + 4:x} t $x"]
    lines.append(f"{module:x} t in_module\t[m]")
    cache = tmp_path / ".debug/.build-id/00" / build_id.hex()[2:]
    cache.mkdir(parents=True)
    (cache / "kallsyms").write_text("\n".join(lines))

    recording = Recording(Event("cycles", "ip tid time"))
    recording.build_ids["[kernel.kallsyms]"] = build_id
    recording.mmap(-1, image, 2**26, "[kernel.kallsyms]_stext", image, mode=perfdata.KERNEL)
    recording.sample(ip=module + 8, mode=perfdata.KERNEL)
    numbers = range(1, 3000, step)
    for number in numbers:
        recording.sample(ip=image + 64 * number + 9 * (number % 8), mode=perfdata.KERNEL)
    environment = {**os.environ, "HOME": str(tmp_path)}
    made = file_report("stacks", recording.write(tmp_path / "data"), env=environment)
    assert {row["symbol"] for row in made["symbols"]} == {"in_module", *(f"f{n}" for n in numbers)}


def test_code_that_the_kernel_generated_has_its_recorded_name(tmp_path):
    recording = Recording(Event("cycles", "ip tid time addr"))
    body = recording.pack("QIHH", 2**64 - 2**20, 64, 1, 0) + perfdata.padded(
        "bpf_prog_1_filter"
    )
    recording.sideband(perfdata.KSYMBOL, body)
    recording.sample(ip=2**64 - 2**20 + 8, mode=perfdata.KERNEL)
    assert look_up(recording, tmp_path)[0]["symbol"] == "bpf_prog_1_filter"


def test_bad_files_cost_only_their_own_names(built, tmp_path):
    binary = built / "pie"
    address = address_of(binary, "main")
    recording = sampled(binary, address)
    generator = random.Random(0)
    paths = [tmp_path / "fifo", tmp_path / "text", Path("/dev/null")]
    os.mkfifo(paths[0])
    paths[1].write_text("no program")
    for number in range(60):
        data = bytearray(binary.read_bytes()[: generator.choice([100, 9000, None, None, None])])
        for _ in range(100):
            data[generator.randrange(20, len(data))] = generator.choice([0, 1, 0x80, 0xFF])
        paths.append(tmp_path / f"damaged-{number}")
        paths[-1].write_bytes(data)
    for pid, path in enumerate(paths, 2):
        recording.mmap(pid, BASE, 0x100000, str(path))
        recording.sample(pid=pid, ip=BASE + address)
    recording.mmap(99, BASE, 0x100000, str(binary), inode=1)
    recording.sample(pid=99, ip=BASE + address)
    made = file_report("memory", recording.write(tmp_path / "data"))
    assert [row["symbol"] for row in made["symbols"] if row["file"] == str(binary)] == ["main"]
    assert "No symbols for fifo, null: it is not a regular file." in made["notes"]
    assert any("text" in note and "not an ELF file" in note for note in made["notes"])


@pytest.fixture
def stopped_parser(built, tmp_path):
    """pmuctl, with many files still to parse, and /proc/PID of its stopped symbol parser."""
    binary = built / "pie"
    address = address_of(binary, "main")
    recording = Recording(Event("cycles", "ip tid time"))
    for pid in range(1, 3001):
        recording.mmap(pid, BASE, 0x100000, str(binary), inode=pid)
        recording.sample(pid=pid, ip=BASE + address)
    command = [PMUCTL, "report", "stacks", "--input", recording.write(tmp_path / "data")]

    def confined_child():
        for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            if filters(pid) > filters("self"):
                os.kill(int(pid), signal.SIGSTOP)
                return Path(f"/proc/{pid}")

    def filters(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(r"Seccomp_filters:\s+(\d+)", status)[1])

    if os.geteuid() != 0:
        pytest.skip("looking into the parser needs root")
    with open(tmp_path / "inherited", "w") as inherited, subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, pass_fds=[inherited.fileno()]
    ) as process:
        try:
            yield process, wait_for(confined_child)
        finally:
            process.kill()


def test_the_parser_has_no_privileges_and_its_crash_loses_one_file(stopped_parser, built):
    process, proc = stopped_parser
    wait_for(lambda: "T (stopped)" in (proc / "status").read_text())
    status = dict(re.findall(r"(\w+):\s+(.*)", (proc / "status").read_text()))
    assert status["Uid"].split() == ["65534"] * 4 and status["NoNewPrivs"] == "1"
    assert {int(status[name], 16) for name in ("CapPrm", "CapEff", "CapAmb")} == {0}
    held = sorted(os.readlink(link).split(":")[0] for link in (proc / "fd").iterdir())
    assert held in (["socket"], [str(built / "pie"), "socket"])
    assert (proc / "environ").read_bytes() == b""
    limits = (proc / "limits").read_text()
    assert not re.search(r"Max (cpu time|data size|address space) +unlimited", limits)

    os.kill(int(proc.name), signal.SIGKILL)
    text = process.communicate(timeout=HANG_TIMEOUT_S)[0]
    assert "No symbols for pie: the parser crashed." in text and " main " in text


def test_a_parser_that_stalls_is_replaced(stopped_parser):
    text = stopped_parser[0].communicate(timeout=HANG_TIMEOUT_S)[0]
    assert "No symbols for pie: parsing took too long." in text and " main " in text


def test_the_parser_ends_with_its_parent(stopped_parser):
    process, proc = stopped_parser
    process.kill()

    def has_ended():
        try:
            return "Z (zombie)" in (proc / "status").read_text()
        except OSError:
            return True

    wait_for(has_ended)
