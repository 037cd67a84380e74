"""What pmud must reach."""

import math
from dataclasses import dataclass

from figures import BETWEEN, CLIENTS, PERF, PERF_BPF, PMUD, Figures, Results, Spread


@dataclass
class Target:
    name: str
    value: float | None
    limit: float
    below: bool = False
    aim: float | None = None

    def outcome(self) -> str:
        if self.value is None:
            return "not measured"
        met = self.value < self.limit if self.below else self.value <= self.limit
        return "met" if met else "MISSED"


def ratio(ours: Spread | float | None, theirs: Spread | float | None) -> float | None:
    """None also where noise has made the divisor zero or less."""
    top, bottom = (x.median if isinstance(x, Spread) else x for x in (ours, theirs))
    return None if top is None or bottom is None or bottom <= 0 else top / bottom


def resident(figures: Figures) -> int | None:
    return figures.footprint.resident if figures.footprint else None


def descriptors(figures: Figures) -> int | None:
    return figures.footprint.descriptors if figures.footprint else None


def uncertainty(spread: Spread | None) -> float | None:
    """Half the range of the runs over the root of their number, which exceeds a standard error."""
    return (spread.most - spread.least) / 2 / math.sqrt(spread.samples) if spread else None


def against_cheaper(results: Results, size: int) -> float | None:
    """pmud's full reading, divided by that of the cheaper of the perf modes that were measured."""
    peers = [x.median for tool in (PERF, PERF_BPF) if (x := results.at(size, tool).reading)]
    return ratio(results.at(size, PMUD).reading, min(peers, default=None))


def targets(results: Results) -> list[Target]:
    pmud, perf, bpf = (results.at(results.reference, tool) for tool in (PMUD, PERF, PERF_BPF))
    small, large = results.at(1000, PMUD), results.at(10000, PMUD)
    counts = [n for size in results.sizes if (n := descriptors(results.at(size, PMUD)))]
    switch = pmud.switch.get(BETWEEN)
    growth = "10,000 cgroups / 1,000"
    return [
        Target(
            "busy reading / the cheaper perf",
            against_cheaper(results, results.reference),
            1 / 10,
            aim=1 / 20,
        ),
        Target("the same at 10 cgroups", against_cheaper(results, 10), 1, below=True),
        Target(f"switch / {PERF}", ratio(switch, perf.switch.get(BETWEEN)), 0.3),
        Target(f"switch / {PERF_BPF}", ratio(switch, bpf.switch.get(BETWEEN)), 1, below=True),
        Target("uncertainty of pmud's switch, us", ratio(uncertainty(switch), 1e3), 0.1),
        Target("growth in descriptors", max(counts) - counts[0] if counts[1:] else None, 0),
        Target("resident memory, MB", ratio(resident(pmud), 1e6), 12),
        Target("% of a CPU with no client", ratio(pmud.idle_share, 0.01), 0.1, below=True),
        Target(f"full reading, {growth}", ratio(large.reading, small.reading), 12),
        Target(f"resident memory, {growth}", ratio(resident(large), resident(small)), 12),
        Target(f"kernel memory, {growth}", ratio(large.kernel_memory, small.kernel_memory), 12),
        # With nothing shared these would be 1 and CLIENTS. Half of that is clear of the noise.
        Target("one cgroup / full reading", ratio(pmud.one_cgroup, pmud.reading), 0.5),
        Target(f"{CLIENTS} clients / one", ratio(pmud.many_clients, pmud.one_client), CLIENTS / 2),
    ]
