"""Runs the built programs: the daemon, pmuctl, a workload in cgroups, and a varlink client."""

import contextlib
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PMUD_BUILD", SOURCE / "build/host"))
PMUD = BUILD / "pmud"
PMUCTL = BUILD / "pmuctl"
WORKLOAD = BUILD / "tests/programs/workload"
CPUS = sorted(os.sched_getaffinity(0))
# For an answer or a change of state in the daemon. Tests of promptness rely on this bound.
TIMEOUT_S = 30
# For a program to end. This only guards against a hang, so it allows for emulation under load.
HANG_TIMEOUT_S = 300
# How the links in /proc/PID/fd begin. The mock PMUs give memfds in place of perf events.
PERF_EVENT_LINKS = "anon_inode:[perf_event]", "/memfd:perf_event "
BPF_LINK = "anon_inode:bpf"

READ = "io.pmud.counters.Read"
WATCH = "io.pmud.counters.Watch"
PING = "io.systemd.service.Ping"
INSTALL = "io.pmud.profiles.Install"


def backends(*names):
    """Marks a test to run once with each of these back ends. Without it, pmud chooses."""
    return pytest.mark.parametrize("backend", names)


def unavailable(reason):
    """Skips the test for a missing tool. CI must have every tool, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def wait_for(probe):
    """Calls probe until it gives a true result, and returns that."""
    deadline = time.monotonic() + TIMEOUT_S
    pause = 0.002
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.02)
    return result


def wait_for_exit(process):
    """Returns its status as soon as it ends. Popen.wait() with a timeout polls, every 50 ms."""
    if process.poll() is None:
        pidfd = os.pidfd_open(process.pid)
        poller = select.poll()
        poller.register(pidfd, select.POLLIN)
        poller.poll(HANG_TIMEOUT_S * 1000)
        os.close(pidfd)
    return process.wait(1)


def pmuctl(*arguments, status=0, **options):
    """Runs pmuctl, and demands that exit status."""
    done = subprocess.run(
        [PMUCTL, *arguments], capture_output=True, text=True, timeout=HANG_TIMEOUT_S, **options
    )
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def pmuctl_json(*arguments, **options):
    return json.loads(pmuctl("--json", *arguments, **options).stdout)


def write_tree(root, files):
    """Makes a tree of small files, such as a sysfs, from {path: text}."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def counters_of(reading):
    return {counter["event"]: counter for counter in reading["counters"]}


def metrics_of(reading):
    return {metric["name"]: metric["value"] for metric in reading["metrics"]}


class CGroups:
    """A cgroup of the test's own, and the workloads in it. Names are relative to that cgroup."""

    def __init__(self, mount, name):
        self.root = f"/{name}"
        self.directory = Path(mount) / name
        self.processes = []
        self.before_work = lambda: None
        self.directory.mkdir()

    def path(self, name):
        return f"{self.root}/{name}"

    def make(self, *names):
        for name in names:
            (self.directory / name).mkdir(parents=True)

    def remove(self, *names):
        for name in names:
            (self.directory / name).rmdir()

    def start(self, name, kind, amount, cpu=None):
        """Starts tests/programs/workload in a cgroup, and returns its process."""
        self.before_work()
        pin = [] if cpu is None else [str(cpu)]
        self.processes.append(
            subprocess.Popen([WORKLOAD, self.directory / name, kind, str(amount), *pin])
        )
        return self.processes[-1]

    def run(self, *arguments, **options):
        assert wait_for_exit(self.start(*arguments, **options)) == 0

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        # A daemon kills its workers and does not wait for them, so they may still be exiting.
        wait_for(lambda: "populated 0" in (self.directory / "cgroup.events").read_text())
        for directory, _, _ in os.walk(self.directory, topdown=False):
            os.rmdir(directory)


class Client:
    """A varlink client that shares no code with pmud."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT_S)
        self.socket.connect(str(path))
        self.pending = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, method, parameters=None, **flags):
        message = {"method": method, "parameters": parameters or {}, **flags}
        self.socket.sendall(encode_message(message))

    def receive(self):
        """The next reply, or None if the daemon has hung up."""
        while (end := self.pending.find(0)) < 0:
            try:
                chunk = self.socket.recv(1 << 20)
            except ConnectionResetError:
                return None
            if not chunk:
                return None
            self.pending += chunk
        reply = json.loads(self.pending[:end].decode(), parse_constant=pytest.fail)
        del self.pending[: end + 1]
        assert set(reply) <= {"parameters", "continues", "error"}
        assert isinstance(reply["parameters"], dict)
        return reply

    def call(self, method, parameters=None, **flags):
        self.send(method, parameters, **flags)
        return self.receive()

    def watch(self, **parameters):
        """Starts a stream, and returns once its first interval has ended."""
        return self.call("io.pmud.counters.Watch", {"intervalMs": 50, **parameters}, more=True)

    def interval(self):
        reply = self.receive()
        assert reply["continues"], reply
        return reply["parameters"]


class Daemon:
    """A pmud process with its own settings, profiles, socket and log in one directory."""

    def __init__(self, directory, backend):
        self.directory = directory
        self.backend = backend
        self.profiles = directory / "profiles.d"
        self.config = directory / "pmud.conf"
        self.socket = directory / "io.pmud"
        self.environment = dict(os.environ)
        self.process = None
        self.clients = []
        self.profiles.mkdir()
        self.config.write_text("")

    def write(self, name, cgroup, events, *metrics):
        """Writes a profile that counts events in the cgroups that match."""
        lines = ["[Match]", f"CGroup={cgroup}", "[Count]", f"Events={events}"]
        lines += [f"Metric={metric}" for metric in metrics]
        (self.profiles / f"{name}.conf").write_text("\n".join(lines) + "\n")

    def command(self, *arguments):
        places = ["--config", self.config, "--profiles", self.profiles, "--socket", self.socket]
        choice = ["--backend", self.backend] if self.backend else []
        return [PMUD, *places, *choice, *arguments]

    def spawn(self, *arguments, wrapper=(), **options):
        with open(self.directory / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, *self.command(*arguments)],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=self.environment,
                **options,
            )

    def start(self, *arguments, **options):
        self.spawn(*arguments, **options)
        wait_for(self.answers)
        self.idle_descriptors = self.other_descriptors()
        if self.backend:
            assert {p.get("backend", self.backend) for p in self.status()["profiles"]} <= {
                self.backend
            }
        return self

    def answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.call("io.systemd.service.Ping") == {}
        except (FileNotFoundError, ConnectionRefusedError):
            return False

    def catch_up(self):
        """Has the kernel back end open its events for new cgroups before a workload starts."""
        if self.backend == "kernel" and self.process and self.process.poll() is None:
            self.read(cgroup="/nothing")

    def log(self):
        return (self.directory / "log").read_text()

    def connect(self):
        self.clients.append(Client(self.socket))
        return self.clients[-1]

    def call(self, method, **parameters):
        with Client(self.socket) as client:
            reply = client.call(method, parameters)
            # Once it has hung up too, the descriptor no longer shows in its table.
            client.socket.shutdown(socket.SHUT_WR)
            assert client.receive() is None
        assert "error" not in reply, reply
        return reply["parameters"]

    def read(self, **parameters):
        return self.call("io.pmud.counters.Read", **parameters)["readings"]

    def reading(self, cgroup, **parameters):
        (reading,) = self.read(cgroup=cgroup, **parameters)
        return reading

    def counter(self, cgroup, event="page-faults", **parameters):
        return counters_of(self.reading(cgroup, **parameters))[event]

    def status(self):
        return self.call("io.pmud.status.GetStatus")

    def profile_status(self, name):
        return next(p for p in self.status()["profiles"] if p["name"] == name)

    def reload(self):
        self.call("io.systemd.service.Reload")

    def pmuctl(self, *arguments, **options):
        return pmuctl("--socket", self.socket, *arguments, **options)

    def descriptors(self):
        links = []
        for entry in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                links.append(os.readlink(entry))
            except FileNotFoundError:
                pass
        return links

    def anonymous_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0])

    def is_sanitized(self):
        """Whether it runs under ASan, which holds on to freed memory."""
        return "libasan" in Path(f"/proc/{self.process.pid}/maps").read_text()

    def perf_descriptors(self):
        return sum(link.startswith(PERF_EVENT_LINKS) for link in self.descriptors())

    def has_name_reader(self):
        """It has a socket for as long as the daemon follows some container's name."""
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if re.search(rf" \(pmud-names\) \w {self.process.pid} ", path.read_text()):
                    return True
        return False

    def other_descriptors(self):
        return sum(
            not link.startswith((*PERF_EVENT_LINKS, BPF_LINK)) for link in self.descriptors()
        )

    def check_for_leaks(self):
        """Removes all clients and profiles. Only the descriptors of the start may be left."""
        for client in self.clients:
            client.socket.close()
        wait_for(
            lambda: (extra := self.other_descriptors() - self.idle_descriptors) <= 0
            or (extra == 1 and self.has_name_reader())
        )
        if self.profiles.is_dir():
            self.profiles.rename(self.directory / f"profiles-{time.monotonic_ns()}")
        self.profiles.unlink(missing_ok=True)
        self.profiles.mkdir()
        self.reload()
        wait_for(lambda: self.other_descriptors() <= self.idle_descriptors)
        # Two sentinels for each CPU.
        assert self.perf_descriptors() <= 2 * os.cpu_count()
        assert not [link for link in self.descriptors() if link.startswith(BPF_LINK)]
        assert self.status()["descriptors"]["used"] == 0

    def close(self):
        if not self.process:
            return
        try:
            self.process.send_signal(signal.SIGCONT)
            self.check_for_leaks()
            self.process.terminate()
            # A sanitizer's report makes the status non-zero.
            assert wait_for_exit(self.process) == 0, self.log()
        finally:
            self.process.kill()
            self.process.wait()
            self.process = None
            print(self.log())


@pytest.fixture
def varlinkctl():
    """The command for varlinkctl: from the Debian 13 that ./dev unpacks, or else the host's."""
    root = Path(os.environ.get("VARLINKCTL_ROOT", SOURCE / "build/debian-13"))
    for loader in root.glob("usr/lib/*-linux-gnu/ld-linux*"):
        libraries = f"{loader.parent}:{loader.parent}/systemd"
        return [loader, "--library-path", libraries, root / "usr/bin/varlinkctl", "--no-pager"]
    return [shutil.which("varlinkctl") or unavailable("no varlinkctl; ./dev test fetches one")]


def tool(name):
    """The path of an installed program that a test needs."""
    return shutil.which(name) or unavailable(f"{name} is not installed")


def run(program, *arguments, **options):
    """Runs a program, given by name or by Path, which must succeed. Returns its standard output."""
    command = [tool(program) if isinstance(program, str) else program, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, errors="surrogateescape", timeout=HANG_TIMEOUT_S, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shared_data(name):
    """The path of a file of test data under ../shared, which lies beside the checkout."""
    for directory in SOURCE.parents:
        if (directory / "shared" / name).exists():
            return directory / "shared" / name
    unavailable(f"../shared/{name} is absent")


two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has x86 only on x86")


both_backends = backends("kernel", "shared")
either_signal = pytest.mark.parametrize(
    "end", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"]
)


def perf_event_paranoid():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def syscall_number(name):
    """Skips the test on an architecture that is not listed here."""
    numbers = {
        "x86_64": {"bpf": 321, "futex": 202, "perf_event_open": 298},
        "aarch64": {"bpf": 280, "futex": 98, "perf_event_open": 241},
    }
    if os.uname().machine not in numbers:
        pytest.skip("the numbers of this machine's system calls are not listed")
    return numbers[os.uname().machine][name]


def pmuctl_verbs():
    """As pmuctl --help lists them."""
    return re.findall(r"^  ([a-z][a-z-]*) ", pmuctl("--help").stdout, re.M)


@contextlib.contextmanager
def socket_directory():
    """A temporary directory whose path is short enough for a socket, and which all users reach."""
    with tempfile.TemporaryDirectory(prefix="pmud-") as made:
        os.chmod(made, 0o755)
        yield Path(made)


@pytest.fixture
def directory():
    with socket_directory() as made:
        yield made


def encode_message(message):
    return json.dumps(message).encode() + b"\0"


def live_names(daemon):
    return [p["name"] for p in daemon.status()["profiles"] if p["state"] == "live"]
