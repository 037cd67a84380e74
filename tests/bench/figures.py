"""The results. Times are in nanoseconds and memory is in bytes, here and in the JSON file."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

PMUD = "pmud"
PERF = "perf stat"
PERF_BPF = "perf --bpf-counters"
BARE = "no tool"
BETWEEN = "between two cgroups"
INSIDE = "inside one cgroup"
CLIENTS = 20


@dataclass
class Spread:
    median: float
    least: float
    most: float
    samples: int

    @staticmethod
    def of(samples: Sequence[float]) -> "Spread":
        return Spread(statistics.median(samples), min(samples), max(samples), len(samples))


@dataclass
class Footprint:
    descriptors: int
    resident: int
    peak: int
    memlock: int


@dataclass
class Figures:
    """One tool at one size. What has not been measured is None."""

    # The reason for each part of the benchmark that the tool could not do.
    cannot: dict[str, str] = field(default_factory=dict)
    # With every cgroup having run since the last reading, and with none ever having run.
    reading: Spread | None = None
    empty_reading: Spread | None = None
    footprint: Footprint | None = None
    # What the tool adds to a switch; for BARE, the whole switch.
    switch: dict[str, Spread] = field(default_factory=dict)
    watch: Spread | None = None
    one_cgroup: Spread | None = None
    kernel_memory: int | None = None
    kernel_memory_max: int | None = None
    idle_share: float | None = None
    one_client: Spread | None = None
    many_clients: Spread | None = None


@dataclass
class Results:
    kernel: str
    cpus: int
    backend: str
    # The size at which switches, idleness and clients are measured, and targets are checked.
    reference: int
    interval_seconds: dict[int, int] = field(default_factory=dict)
    sizes: dict[int, dict[str, Figures]] = field(default_factory=dict)

    def at(self, size: int, tool: str) -> Figures:
        return self.sizes.get(size, {}).get(tool, Figures())
