"""The time that each tool adds to a context switch."""

import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from cgroups import CPUS, CGroups
from figures import BARE, BETWEEN, INSIDE, Figures, Spread
from tool import Cannot, Tool

ROUNDS = 9
# Where a process's memory happens to lie changes its speed. So there are several pairs of
# processes, and the same ones serve for every run, with a tool and without.
PAIRS = 9
# The cgroups of a pair's two processes.
CASES = {BETWEEN: ("0", "1"), INSIDE: ("0", "0")}
# The kernel takes its perf hooks out of the scheduler a second after the last event has closed.
SETTLE_SECONDS = 1.3

# For each case, the switch of each pair, in units of ping-pong's reference.
Run = dict[str, list[float]]


class Pairs:
    """Processes of ping-pong.c, which sleep between runs."""

    def __init__(self, program: Path, cgroups: CGroups, stack: ExitStack) -> None:
        self.references: list[float] = []
        self.processes: dict[str, list[subprocess.Popen[str]]] = {case: [] for case in CASES}
        for case, names in list(CASES.items()) * PAIRS:
            command = [str(program), str(CPUS[-1]), *(str(cgroups.directory / x) for x in names)]
            process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            self._result(process)
            self.processes[case].append(process)

    def _result(self, process: subprocess.Popen[str]) -> float:
        assert process.stdout
        ratio, reference_ns = map(float, process.stdout.readline().split())
        self.references.append(reference_ns)
        return ratio

    def _again(self, process: subprocess.Popen[str]) -> float:
        print(file=process.stdin, flush=True)
        return self._result(process)

    def run(self) -> Run:
        return {case: [self._again(process) for process in self.processes[case]] for case in CASES}


def run_with(start: Callable[[], Tool], pairs: Pairs) -> Run:
    with closing(start()) as tool:
        tool.wait_until_counting()
        tool.check_counting()
        run = pairs.run()
        if tool.process.poll() is not None:
            raise tool.last_words()
        return run


def added(before: list[float], during: list[float], after: list[float]) -> float:
    """Each pair is set against its own bare runs on either side, which cancels slow drift."""
    return statistics.median(x - (a + b) / 2 for a, x, b in zip(before, during, after))


def measure_switches(
    program: Path,
    cgroups: CGroups,
    tools: Mapping[str, Callable[[], Tool]],
    figures: dict[str, Figures],
) -> None:
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)

    def run_bare() -> Run:
        time.sleep(SETTLE_SECONDS)
        run = pairs.run()
        for case in CASES:
            samples[BARE, case].append(statistics.median(run[case]))
        return run

    with ExitStack() as stack:
        pairs = Pairs(program, cgroups, stack)
        before = run_bare()
        for name, start in list(tools.items()) * ROUNDS:
            if "switch" in figures[name].cannot:
                continue
            try:
                during = run_with(start, pairs)
            except (Cannot, OSError) as error:
                figures[name].cannot["switch"] = str(error)
                continue
            after = run_bare()
            for case in CASES:
                samples[name, case].append(added(before[case], during[case], after[case]))
            before = after

    for (name, case), values in samples.items():
        figures.setdefault(name, Figures()).switch[case] = Spread.of(
            [value * statistics.median(pairs.references) for value in values]
        )
