"""The file that an export becomes, and what pmuctl says meanwhile."""

import json
import os
import pty
import resource
import select
import signal
import socket
import subprocess
from base64 import b64encode

import pytest

from support.exports import FORMATS, export, known_recording, read_folded
from support.harness import (
    HANG_TIMEOUT_S,
    PMUCTL,
    TIMEOUT_S,
    encode_message,
    pmuctl,
    pmuctl_json,
    run,
    tool,
    unavailable,
    wait_for,
)
from support.perfdata import Event, Recording


@pytest.fixture
def old(tmp_path):
    """A file that a failed export must leave as it is, with nothing beside it."""
    (tmp_path / "out").mkdir()
    path = tmp_path / "out/old"
    path.write_text("old")
    yield path
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


class Stream:
    """pmuctl exporting from a daemon whose part the test plays."""

    def __init__(self, directory, output, **options):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(TIMEOUT_S)
            listener.bind(f"/proc/self/fd/{(handle := os.open(directory, os.O_PATH))}/socket")
            os.close(handle)
            listener.listen()
            command = [PMUCTL, "--socket", "./socket", "export", "folded", "/a", "-o", output]
            options = {"stderr": subprocess.PIPE, "text": True, **options}
            self.process = subprocess.Popen(command, cwd=directory, **options)
            self.peer = listener.accept()[0]
        assert json.loads(self.peer.recv(4096)[:-1])["method"] == "io.pmud.exports.Export"

    def send(self, continues=True, **parameters):
        message = {"parameters": parameters, "continues": continues}
        self.peer.sendall(encode_message(message))

    def data(self, content):
        self.send(data=b64encode(content).decode())

    def end(self, size):
        self.send(False, summary={"samples": 1, "lost": 0, "bytes": size, "notes": []})

    def finish(self, status):
        self.peer.close()
        said = self.process.communicate(timeout=HANG_TIMEOUT_S)[1]
        assert self.process.returncode == status, said
        return said


@pytest.mark.parametrize("kind", FORMATS)
def test_a_limit_on_file_size_leaves_no_half_file(kind, known_data, collatz, old):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    options = ["--input", known_data, "--binary", collatz.path, "-o", old]
    done = pmuctl("export", kind, *options, status=1, preexec_fn=limit)
    assert f"cannot write {old}: File too large" in done.stderr


def test_a_full_disk_leaves_no_half_file(known_data, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16k disk "$0" || exit 77; "$@"; echo $? $(ls -A "$0")'
    command = ["unshare", "--mount", "sh", "-c", script, disk, PMUCTL, "export", "html"]
    done = subprocess.run([*command, "--input", known_data, "-o", disk / "a"], capture_output=True)
    if done.returncode != 0:
        pytest.skip("mounting a small disk needs root") if os.geteuid() else unavailable("no mount")
    assert done.stdout == b"1\n" and b"No space left on device" in done.stderr


def test_a_daemon_that_goes_away_leaves_no_half_file(old, tmp_path):
    stream = Stream(tmp_path, old)
    stream.data(b"half")
    assert "pmud closed the connection" in stream.finish(1)


@pytest.mark.parametrize("fault", ["short", "no summary", "not base64"])
def test_a_stream_that_is_not_whole_is_refused(fault, old, tmp_path):
    stream = Stream(tmp_path, old)
    if fault == "not base64":
        stream.send(data="a*==")
    else:
        stream.data(b"half")
        stream.end(8) if fault == "short" else stream.send(False)
    assert "pmud" in stream.finish(1)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_leaves_no_half_file(sent, old, tmp_path):
    stream = Stream(tmp_path, old, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    stream.data(b"half")
    table = f"/proc/{stream.process.pid}/fd"

    def size_of(fd):
        """None for a descriptor that was closed after it was listed."""
        try:
            return os.stat(f"{table}/{fd}").st_size
        except FileNotFoundError:
            return None

    wait_for(lambda: 4 in map(size_of, os.listdir(table)))
    stream.process.send_signal(sent)
    stream.finish(-sent)


def test_chunks_of_any_length_make_the_file(tmp_path):
    chunks = [bytes(range(256 - size, 256)) for size in (1, 2, 3, 0, 4, 256)]
    stream = Stream(tmp_path, "out")
    for chunk in chunks:
        stream.data(chunk)
    stream.end(sum(map(len, chunks)))
    assert "\r" not in stream.finish(0)
    assert (tmp_path / "out").read_bytes() == b"".join(chunks)


def test_a_terminal_shows_progress_and_ends_clean(tmp_path):
    terminal, theirs = pty.openpty()
    stream = Stream(tmp_path, "out", stderr=theirs)
    os.close(theirs)
    stream.data(b"x" * 2000)
    shown = b""
    while b"\rExporting: 25,000 samples (25% of pass 2), 2.00kB written" not in shown:
        stream.send(progress={"pass": 2, "samples": 25000, "total": 100000})
        if select.select([terminal], [], [], 0.05)[0]:
            shown += os.read(terminal, 4096)
        assert len(shown) < 4096
    stream.end(2000)
    stream.finish(0)
    while not shown.endswith(b"1 sample\r\n"):
        shown += os.read(terminal, 4096)
    os.close(terminal)
    assert b"\r\x1b[Kpmuctl: wrote out: 2.00kB" in shown


def test_a_terminal_gets_no_binary_format(known_data):
    terminal, theirs = pty.openpty()
    command = [PMUCTL, "export", "pprof", "--input", known_data, "-o", "-"]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(terminal)
    os.close(theirs)
    assert done.returncode == 1 and "is a terminal" in done.stderr


def test_a_link_stays_and_its_file_keeps_its_mode(known_data, tmp_path):
    target = tmp_path / "target"
    target.touch(0o640)
    (tmp_path / "link").symlink_to("target")
    pmuctl("export", "folded", "--input", known_data, "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert read_folded(target)


def test_a_pipe_is_written_and_not_replaced(known_data, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    pmuctl("export", "folded", "--input", known_data, "-o", pipe)
    assert os.read(reader, 1 << 16) == export("folded", known_data).read_bytes() and pipe.is_fifo()
    os.close(reader)


def test_a_named_pipe_is_read_like_the_file_that_fills_it(known_data, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["cp", known_data, pipe]):
        pmuctl("export", "folded", "--input", pipe, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == export("folded", known_data).read_bytes()


def test_an_endless_pipe_that_is_no_recording_is_refused(old):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        done = pmuctl("export", "html", "--input", "-", "-o", old, stdin=endless.stdout, status=1)
    assert "standard input: " in done.stderr


def test_a_file_system_without_nameless_files_gets_a_copy(known_data, tmp_path):
    (directory := tmp_path / "nfs").mkdir()
    refuse = [
        "-o",
        "/dev/null",
        "-P",
        f"{directory}/.",
        "-e",
        "inject=openat:error=EOPNOTSUPP:when=1",
    ]
    command = [PMUCTL, "export", "perf", "--input", known_data, "-o", directory / "out"]
    # LeakSanitizer cannot run under a tracer.
    options = {"env": {**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "TMPDIR": str(tmp_path)}}
    os.utime(tmp_path, (0, 0))
    run("strace", *refuse, *command, **options)
    assert tmp_path.stat().st_mtime > 0 and list(directory.iterdir()) == [directory / "out"]
    assert (directory / "out").read_bytes() == export("perf", known_data).read_bytes()


def test_json_describes_the_file(known_data, tmp_path):
    path = tmp_path / "out"
    assert pmuctl_json("export", "pprof", "--input", known_data, "-o", path) == {
        "format": "pprof",
        "output": str(path),
        "samples": 25,
        "lost": 0,
        "bytes": path.stat().st_size,
        "unwinding": {"whole": 8, "wholeShare": 1, "cut": []},
        "notes": [],
    }


@pytest.mark.parametrize("kind", FORMATS)
def test_an_empty_selection_says_why(kind, known_data, collatz, old, tmp_path):
    empty = Recording(Event("cycles", "ip tid time")).as_pipe()
    (tmp_path / "empty.data").write_bytes(empty)
    common = ["export", kind, "--binary", collatz.path, "-o", old, "--input"]
    assert (
        "no samples: none was taken of cycles"
        in pmuctl(*common, tmp_path / "empty.data", status=1).stderr
    )
    said = pmuctl(*common, known_data, "--event", "cycles", status=1).stderr
    assert "no samples of an event 'cycles'; its events are: cpu-clock, mem-loads, branches" in said


def test_a_cut_recording_gives_what_was_whole_and_fails(collatz, tmp_path):
    recording = known_recording(collatz)
    offset = recording.offset_of(6)
    (path := tmp_path / "cut.data").write_bytes(recording.as_file()[: offset + 12])
    done = pmuctl("export", "folded", "--input", path, "-o", tmp_path / "out", status=1)
    assert f"offset {offset}" in done.stderr
    assert read_folded(tmp_path / "out") == {("main", "run_rounds", "count_steps"): 2000}


@pytest.mark.parametrize(
    "arguments, status, said",
    [
        ("pproff --input known.data -o out/old", 2, "did you mean 'pprof'"),
        ("perf -o out/old", 2, "either a CGROUP or --input"),
        ("perf /a --input known.data -o out/old", 2, "either a CGROUP or --input"),
        ("perf --input known.data", 2, "needs -o"),
        ("perf --input known.data --since 5s -o out/old", 2, "--since goes with a CGROUP"),
        ("bolt --input known.data -o out/old", 2, "--binary"),
        ("perf --input known.data -o - --json", 2, "standard output"),
        ("html --input known.data -o ./known.data", 2, "would be lost"),
        ("perf --input missing -o out/old", 1, "missing: "),
        ("perf --input out/old -o new", 1, "out/old: "),
        ("perf --input known.data -o out", 1, "cannot write out: Is a directory"),
        ("perf --input known.data -o out/no/where", 1, "cannot write out/no/where: No such"),
        ("perf /a --socket ./none -o out/old", 1, "pmud is not running"),
    ],
)
def test_a_mistake_is_named(arguments, status, said, known_data, old, tmp_path):
    assert said in pmuctl("export", *arguments.split(), status=status, cwd=tmp_path).stderr


@pytest.mark.parametrize("kind", ["perf", "pprof", "bolt", "html"])
def test_memory_does_not_grow_with_the_samples(kind, collatz, tmp_path):
    if b"libasan" in PMUCTL.read_bytes():
        pytest.skip("a sanitizer holds on to freed memory")
    recording = Recording(Event("cycles", "ip tid period callchain branches raw"))
    collatz.map_into(recording)
    branches = [(collatz.at("count_steps", 8), collatz.at("count_steps"), {})] * 8
    recording.sample(**collatz.stack("main", "count_steps"), branches=branches)
    sample = recording.records.pop()

    def peak_kib(samples):
        (path := tmp_path / "in.data").write_bytes(recording.as_pipe() + sample * samples)
        command = [PMUCTL, "export", kind, "--input", path, "--binary", collatz.path]
        # Through a small process, since a child's peak starts from its parent's.
        timed = subprocess.run(
            [tool("time"), "-f", "%M", *command, "-o", "/dev/null"], capture_output=True, check=True
        )
        return int(timed.stderr.split()[-1])

    assert peak_kib(200_000) < peak_kib(20_000) + 4096
