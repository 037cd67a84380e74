"""A Prometheus scrape of 1,000 cgroups, daemon and exporter together, beside perf stat."""

import gzip
import http.client
import re
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cgroups import CGroups
from daemon import Daemon
from figures import PERF, Spread
from peer import Perf
from report import MS, number, spread, table
from targets import Target, ratio
from tool import EVENTS, PATIENCE, Cannot, Counted, Tool

SIZE = 1000
TOTAL = re.compile(r'^pmud_events_total{.*cgroup="([^"]*)".*event="([^"]*)"} (\d+)$', re.MULTILINE)


class Exporter(Tool):
    """Its CPU time includes the daemon's. It is scraped as Prometheus does it, with gzip."""

    def __init__(self, daemon: Daemon, binary: Path) -> None:
        command = [str(binary), "serve", "--socket", str(daemon.socket), "--listen", "127.0.0.1:0"]
        super().__init__(daemon.cgroups, command)
        self.daemon = daemon
        self.connection: http.client.HTTPConnection | None = None
        self.sizes = (0, 0)

    def wait_until_counting(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            if found := re.search(rb"http://(.*)/", (self.proc / "fd/2").read_bytes()):
                self.connection = http.client.HTTPConnection(found[1].decode(), timeout=PATIENCE)
                self.read()
                return
            time.sleep(0.02)
        raise Cannot("the exporter does not listen")

    def read(self) -> Counted:
        assert self.connection
        self.connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise Cannot(body.decode())
        text = gzip.decompress(body).decode()
        self.sizes = (len(text), len(body))
        totals = TOTAL.findall(text)
        events = Counter(cgroup for cgroup, _, _ in totals)
        ran = {cgroup for cgroup, event, value in totals if event == "cpu-clock" and int(value)}
        if len(events) != self.cgroups.size:
            raise Cannot(f"a scrape has {len(events)} cgroups in place of {self.cgroups.size}")
        return {cgroup for cgroup in ran if events[cgroup] >= len(EVENTS)}

    def paced_read(self) -> Counted:
        time.sleep(self.cgroups.interval)
        return self.read()

    def cpu_ns(self) -> int:
        return super().cpu_ns() + self.daemon.cpu_ns()

    def measure_reading(self, figures: object) -> None:
        raise Cannot("only whole scrapes are measured")


@dataclass
class Cost:
    scrape: Spread
    perf: Spread
    daemon_share: float
    sizes: tuple[int, int]


def measure_case(build: Path, cgroups: CGroups, busy: bool) -> Cost:
    expected = cgroups.paths() if busy else set()
    with closing(Daemon(cgroups, build / "pmud", "shared")) as daemon:
        daemon.wait_until_counting()
        with closing(Exporter(daemon, build / "pmuctl")) as exporter:
            exporter.wait_until_counting()
            own, both = daemon.cpu_ns(), exporter.cpu_ns()
            scrape = exporter.cost_of(exporter.paced_read, expected, visit=busy)
            share = (daemon.cpu_ns() - own) / (exporter.cpu_ns() - both)
    with closing(Perf(cgroups, "perf")) as perf:
        perf.wait_until_counting()
        return Cost(scrape, perf.cost_of(perf.read, expected, visit=busy), share, exporter.sizes)


def measure(build: Path) -> list[Target]:
    with closing(CGroups()) as cgroups:
        cgroups.grow(SIZE)
        costs = {"empty": measure_case(build, cgroups, False)}
        costs["busy"] = measure_case(build, cgroups, True)

    rows = [
        [name, spread(cost.scrape, MS), f"{cost.daemon_share:.0%}", spread(cost.perf, MS)]
        + [number(size, 1000) for size in cost.sizes]
        for name, cost in costs.items()
    ]
    heads = ["cgroups", "a scrape", "of it the daemon", PERF, "text, kB", "sent, kB"]
    table(f"A scrape of {SIZE:,} cgroups, and an interval of perf: CPU ms", heads, rows)
    return [
        Target(f"{name} scrape / {PERF}", ratio(cost.scrape, cost.perf), 1 / 5, aim=1 / 10)
        for name, cost in costs.items()
    ]
