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
# Where a process's memory happens to lie changes its speed, so a run is many short processes.
PROCESSES = 15
BUDGET_SECONDS = 50
# The kernel takes its perf hooks out of the scheduler a second after the last event has closed.
SETTLE_SECONDS = 1.3


def ping_pong(program: Path, cgroups: CGroups, references: list[float]) -> dict[str, float]:
    """A switch, in units of the program's reference, whose times are added to the list."""

    def run(first: str, second: str) -> float:
        directories = [str(cgroups.directory / name) for name in (first, second)]
        output = subprocess.check_output([str(program), str(CPUS[-1]), *directories])
        ratio, reference_ns = map(float, output.split())
        references.append(reference_ns)
        return ratio

    between, inside = zip(*((run("0", "1"), run("0", "0")) for _ in range(PROCESSES)))
    return {BETWEEN: statistics.median(between), INSIDE: statistics.median(inside)}


def measure_switches(
    program: Path,
    cgroups: CGroups,
    tools: Mapping[str, Callable[[], Tool]],
    figures: dict[str, Figures],
) -> None:
    """Each run is set against the bare runs on either side of it, which cancels slow drift."""
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    references: list[float] = []

    def bare() -> dict[str, float]:
        time.sleep(SETTLE_SECONDS)
        times = ping_pong(program, cgroups, references)
        for case, units in times.items():
            samples[BARE, case].append(units)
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
                    times = ping_pong(program, cgroups, references)
                    if tool.process.poll() is not None:
                        raise tool.last_words()
            except (Cannot, OSError) as error:
                figures[name].cannot["switch"] = str(error)
                continue
            after = bare()
            for case, units in times.items():
                samples[name, case].append(units - statistics.mean([before[case], after[case]]))
            before = after

    for (name, case), values in samples.items():
        figures.setdefault(name, Figures()).switch[case] = Spread.of(
            [value * statistics.median(references) for value in values]
        )
