"""The options, and the order in which things are measured."""

import argparse
import importlib
import json
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

from cgroups import CPUS, CGroups
from daemon import Daemon
from figures import PERF, PERF_BPF, PMUD, Figures, Results
from peer import Perf
from report import print_report, print_targets
from switch import measure_switches
from targets import Target, targets
from tool import Cannot, Tool

PARTS = ("reading", "switch", "idle", "clients")
# A file section_NAME.py is the part NAME. Its measure(build) prints its tables and returns targets.
SECTIONS = sorted(path.stem.split("_", 1)[1] for path in Path(__file__).parent.glob("section_*.py"))
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

T = TypeVar("T", bound=Tool)


def sizes(text: str) -> list[int]:
    values = sorted({int(word) for word in text.split(",")})
    if values[0] < 2:
        raise argparse.ArgumentTypeError("a size is at least 2")
    return values


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Compare the cost of pmud and of perf.")
    parser.add_argument("build", type=Path, metavar="BUILD-DIR")
    parser.add_argument("--perf-bpf", metavar="PATH", help="a perf that has --bpf-counters")
    parser.add_argument(
        "--sizes", type=sizes, default="10,100,1000,10000", help="cgroups (default: %(default)s)"
    )
    parser.add_argument("--backend", default="shared", help="for pmud (default: %(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--only", choices=[*PARTS, *SECTIONS], help="just this; soak only so")
    return parser.parse_args()


def progress(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr)


def attempt(
    part: str, start: Callable[[], T], measure: Callable[[T, Figures], None], figures: Figures
) -> None:
    try:
        with closing(start()) as tool:
            tool.wait_until_counting()
            measure(tool, figures)
    except (Cannot, OSError) as error:
        figures.cannot[part] = str(error)


def measure_reading(tool: Tool, figures: Figures) -> None:
    tool.measure_empty_reading(figures)
    tool.measure_reading(figures)


def measure_size(options: argparse.Namespace, cgroups: CGroups, results: Results) -> None:
    daemon = partial(Daemon, cgroups, options.build / "pmud", options.backend)
    tools: dict[str, Callable[[], Tool]] = {PMUD: daemon, PERF: partial(Perf, cgroups, "perf")}
    if options.perf_bpf:
        tools[PERF_BPF] = partial(Perf, cgroups, options.perf_bpf, "--bpf-counters")
    figures = results.sizes[cgroups.size] = {name: Figures() for name in tools}
    results.interval_seconds[cgroups.size] = cgroups.interval

    if options.only in (None, "reading"):
        for name, start in tools.items():
            progress(f"{cgroups.size:,} cgroups: reading, {name}")
            attempt("reading", start, measure_reading, figures[name])
    if cgroups.size != results.reference:
        return
    if options.only in (None, "switch"):
        progress(f"{cgroups.size:,} cgroups: switch")
        measure_switches(options.build / "tests/bench/ping-pong", cgroups, tools, figures)
    for part, measure in (("idle", Daemon.measure_idle), ("clients", Daemon.measure_clients)):
        if options.only in (None, part):
            progress(f"{cgroups.size:,} cgroups: {part}")
            attempt(part, daemon, measure, figures[PMUD])


def ignore_signals() -> None:
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def interrupt(number: int, _frame: object) -> None:
    # A second Ctrl-C would cut the clean-up short.
    ignore_signals()
    raise SystemExit(128 + number)


def catch_signals() -> None:
    for number in SIGNALS:
        signal.signal(number, interrupt)


def measure_counting(options: argparse.Namespace) -> Results:
    reference = max((size for size in options.sizes if size <= 1000), default=options.sizes[0])
    results = Results(os.uname().release, len(CPUS), options.backend, reference)
    cgroups = CGroups()
    try:
        for size in options.sizes if options.only in (None, "reading") else [reference]:
            cgroups.grow(size)
            measure_size(options, cgroups, results)
    finally:
        ignore_signals()
        cgroups.close()
    catch_signals()
    return results


def main() -> None:
    options = parse_options()
    if os.geteuid() != 0:
        raise SystemExit("bench: making cgroups and counting them needs root")
    catch_signals()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # perf writes numbers in the manner of the locale.
    os.environ["LC_ALL"] = "C"

    figures: dict[str, object] = {}
    checked: list[Target] = []
    if options.only not in SECTIONS:
        results = measure_counting(options)
        print_report(results)
        figures, checked = asdict(results), targets(results)
    for name in SECTIONS:
        if options.only == name or (options.only is None and name != "soak"):
            progress(name)
            found = importlib.import_module(f"section_{name}").measure(options.build.resolve())
            print_targets(f"Targets for {name}", found)
            checked += found
    if options.json:
        verdicts = [{**asdict(target), "verdict": target.outcome()} for target in checked]
        options.json.write_text(json.dumps({**figures, "targets": verdicts}, indent=2))
