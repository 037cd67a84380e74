"""The time that each tool adds to a context switch."""

import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from cgroups import CPUS, CGroups
from figures import BARE, BETWEEN, INSIDE, Figures, Spread
from tool import Cannot, Tool

LEAST_ROUNDS = 3
MOST_ROUNDS = 7
BUDGET_SECONDS = 50
# The kernel takes its perf hooks out of the scheduler a second after the last event has closed.
SETTLE_SECONDS = 1.3


def ping_pong(program: Path, cgroups: CGroups) -> dict[str, float]:
    def run(first: str, second: str) -> float:
        directories = [str(cgroups.directory / name) for name in (first, second)]
        return float(subprocess.check_output([str(program), str(CPUS[-1]), *directories]))

    return {BETWEEN: run("0", "1"), INSIDE: run("0", "0")}


def measure_switches(
    program: Path,
    cgroups: CGroups,
    tools: Mapping[str, Callable[[], Tool]],
    figures: dict[str, Figures],
) -> None:
    """Each run is set against the bare runs on either side of it, which cancels slow drift."""
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)

    def bare() -> dict[str, float]:
        time.sleep(SETTLE_SECONDS)
        times = ping_pong(program, cgroups)
        for case, ns in times.items():
            samples[BARE, case].append(ns)
        return times

    deadline = time.monotonic() + BUDGET_SECONDS
    before = bare()
    for done in range(MOST_ROUNDS):
        if done >= LEAST_ROUNDS and time.monotonic() > deadline:
            break
        for name, start in tools.items():
            if "switch" in figures[name].cannot:
                continue
            try:
                with closing(start()) as tool:
                    tool.wait_until_counting()
                    tool.check_counting()
                    times = ping_pong(program, cgroups)
                    if tool.process.poll() is not None:
                        raise tool.last_words()
            except (Cannot, OSError) as error:
                figures[name].cannot["switch"] = str(error)
                continue
            after = bare()
            for case, ns in times.items():
                samples[name, case].append(ns - statistics.mean([before[case], after[case]]))
            before = after

    for (name, case), values in samples.items():
        figures.setdefault(name, Figures()).switch[case] = Spread.of(values)
