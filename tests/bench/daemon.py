"""pmud, and the measurements that only it can take part in."""

import os
import signal
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from cgroups import CGroups
from figures import CLIENTS, Figures, Spread
from tool import EVENTS, PATIENCE, Cannot, Counted, Tool
from varlink import Client, Object

READ = "io.pmud.counters.Read"
WATCH = "io.pmud.counters.Watch"
PING = "io.systemd.service.Ping"
IDLE_SECONDS = 10
# Where the kernel hides switches from BPF, a cgroup that hardly runs is soon no longer "counted".
COUNTING = {"counted", "estimated", "partial"}


def counted_in(reply: Object) -> Counted:
    counted = set()
    for reading in reply["parameters"]["readings"]:
        values = {c["event"]: c.get("value") for c in reading["counters"] if c["state"] in COUNTING}
        if values.keys() >= set(EVENTS) and values["cpu-clock"]:
            counted.add(reading["cgroup"])
    return counted


def answer_to_read(client: Client) -> Counted:
    counted = counted_in(reply := client.receive())
    while reply.get("continues"):
        counted |= counted_in(reply := client.receive())
    return counted


def next_interval(client: Client) -> Counted:
    counted = counted_in(reply := client.receive())
    while reply["parameters"].get("incomplete"):
        counted |= counted_in(reply := client.receive())
    return counted


class Daemon(Tool):
    def __init__(self, cgroups: CGroups, binary: Path, backend: str) -> None:
        self.directory = tempfile.TemporaryDirectory(prefix="pmud-bench-")
        directory = Path(self.directory.name)
        # The exporter does not stay root, and must reach the socket.
        directory.chmod(0o755)
        self.socket = directory / "io.pmud"
        config = directory / "pmud.conf"
        profiles = directory / "profiles.d"
        config.touch()
        profiles.mkdir()
        (directory / "state").mkdir()
        # run-delay, stacks and the history, which perf has no match for, are on by default.
        (profiles / "bench.conf").write_text(
            f"[Match]\nCGroup=/{cgroups.name}/*\n[Count]\nEvents={','.join(EVENTS)},run-delay\n"
            "[Stacks]\nEvent=cpu-clock\nFrequency=19\n"
        )
        command = [str(binary), "--config", str(config), "--profiles", str(profiles)]
        command += ["--state", str(directory / "state")]
        super().__init__(cgroups, [*command, "--socket", str(self.socket), "--backend", backend])

    def close(self) -> None:
        super().close()
        self.directory.cleanup()

    def read(self) -> Counted:
        with self._connect() as client:
            client.send(READ, more=True)
            return answer_to_read(client)

    def wait_until_counting(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None:
            try:
                self.read()
                return
            except (FileNotFoundError, ConnectionError):
                if time.monotonic() > deadline:
                    raise Cannot(f"not listening after {PATIENCE} s") from None
                time.sleep(0.02)
        raise self.last_words()

    def paced_read(self) -> Counted:
        time.sleep(self.cgroups.interval)
        return self.read()

    def measure_reading(self, figures: Figures) -> None:
        everything = self.cgroups.paths()
        one = min(everything)
        with self._connect() as client:
            client.call(PING)
            due = time.monotonic() + self.cgroups.interval

            def read_everything() -> Counted:
                nonlocal due
                time.sleep(max(0, due - time.monotonic()))
                due = time.monotonic() + self.cgroups.interval
                client.send(READ, more=True)
                return answer_to_read(client)

            def read_one() -> Counted:
                client.send(READ, more=True, cgroup=one)
                return answer_to_read(client)

            figures.reading = self.cost_of(read_everything, everything)
            figures.footprint = self.footprint()
            memory = client.call("io.pmud.status.GetStatus").get("kernelMemory") or {}
            figures.kernel_memory = memory.get("bytes")
            figures.kernel_memory_max = memory.get("maximum")
            figures.one_cgroup = self.cost_of(read_one, {one})

            client.send(WATCH, more=True, intervalMs=self.cgroups.interval * 1000)
            next_interval(client)
            figures.watch = self.cost_of(lambda: next_interval(client), everything)

    def measure_idle(self, figures: Figures) -> None:
        self.cgroups.visit()
        before = self.cpu_ns()
        start = time.monotonic_ns()
        time.sleep(IDLE_SECONDS)
        figures.idle_share = (self.cpu_ns() - before) / (time.monotonic_ns() - start)

    def measure_clients(self, figures: Figures) -> None:
        figures.one_client = self._cost_of_clients(1)
        figures.many_clients = self._cost_of_clients(CLIENTS)

    def _cost_of_clients(self, count: int) -> Spread:
        with ExitStack() as stack:
            clients = [stack.enter_context(self._connect()) for _ in range(count)]
            for client in clients:
                client.call(PING)
            cost = self.cost_of(lambda: self._read_together(clients), self.cgroups.paths())
        return cost

    def _read_together(self, clients: list[Client]) -> Counted:
        # A running daemon would answer the first before the last had asked.
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        for client in clients:
            client.send(READ, more=True)
        self.process.send_signal(signal.SIGCONT)
        return set.intersection(*map(answer_to_read, clients))

    def _connect(self) -> "closing[Client]":
        return closing(Client(self.socket))
