"""The results as tables."""

from collections.abc import Sequence

from figures import BARE, BETWEEN, CLIENTS, INSIDE, PERF, PERF_BPF, PMUD, Results, Spread
from targets import Target, descriptors, ratio, resident, targets

MS = MB = 1e6
US = 1e3


def number(value: float | None, unit: float = 1) -> str:
    if value is None:
        return "-"
    return f"{value / unit:,.0f}" if abs(value / unit) >= 100 else f"{value / unit:.3g}"


def spread(value: Spread | None, unit: float) -> str:
    if value is None:
        return "-"
    median, least, most = (number(x, unit) for x in (value.median, value.least, value.most))
    return f"{median} ({least} to {most})"


def table(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(heads, *rows)]
    print(f"\n{title}")
    for first, *rest in [heads, *rows]:
        print("  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def print_readings(results: Results) -> None:
    rows = []
    for size, tools in results.sizes.items():
        for name, figures in tools.items():
            row = [name, f"{size:,}", f"{results.interval_seconds[size]} s"]
            if held := figures.footprint:
                row += [spread(x, MS) for x in (figures.reading, figures.empty_reading)]
                row += [f"{held.descriptors:,}"]
                rows.append(row + [number(x, MB) for x in (held.resident, held.peak, held.memlock)])
            elif "reading" in figures.cannot:
                rows.append(row + ["cannot", "-", "-", "-", "-", "-"])
    heads = ["tool", "cgroups", "every", "busy, ms", "empty, ms", "descriptors"]
    table("One full reading", heads + ["VmRSS, MB", "VmHWM, MB", "memlock, MB"], rows)


def print_daemon(results: Results) -> None:
    rows = []
    for size in results.sizes:
        pmud = results.at(size, PMUD)
        if pmud.footprint:
            times = [spread(x, MS) for x in (pmud.watch, pmud.one_cgroup)]
            memory = (pmud.kernel_memory, pmud.kernel_memory_max, pmud.footprint.memlock)
            rows.append([f"{size:,}", *times, *(number(x, MB) for x in memory)])
    heads = ["cgroups", "Watch interval, ms", "Read of one, ms"]
    table("pmud alone", heads + ["kernel memory, MB", "its cap, MB", "memlock, MB"], rows)

    pmud = results.at(results.reference, PMUD)
    rows = []
    if pmud.idle_share is not None:
        rows.append(["0", f"{number(pmud.idle_share, 0.01)}% of one"])
    for clients, cost in ((1, pmud.one_client), (CLIENTS, pmud.many_clients)):
        if cost:
            rows.append([str(clients), f"{spread(cost, MS)} ms"])
    table(f"Clients that read {results.reference:,} cgroups at once", ["clients", "CPU"], rows)


def print_switches(results: Results) -> None:
    rows = []
    for name in (BARE, PMUD, PERF, PERF_BPF):
        figures = results.at(results.reference, name)
        label = name if name == BARE else f"added by {name}"
        if "switch" in figures.cannot:
            rows.append([label, "cannot", "cannot", "-"])
        elif figures.switch:
            times = [spread(figures.switch[case], US) for case in (BETWEEN, INSIDE)]
            rows.append([label, *times, str(figures.switch[BETWEEN].samples)])
    title = f"One context switch at {results.reference:,} cgroups, us"
    table(title, ["", BETWEEN, INSIDE, "runs"], rows)


def print_ratios(results: Results) -> None:
    rows = []
    for name in (PERF, PERF_BPF):
        for size in results.sizes:
            pmud, peer = results.at(size, PMUD), results.at(size, name)
            ratios = [
                ratio(pmud.reading, peer.reading),
                ratio(pmud.empty_reading, peer.empty_reading),
                ratio(pmud.watch, peer.reading),
                *(ratio(pmud.switch.get(c), peer.switch.get(c)) for c in (BETWEEN, INSIDE)),
                ratio(descriptors(pmud), descriptors(peer)),
                ratio(resident(pmud), resident(peer)),
            ]
            if any(x is not None for x in ratios):
                rows.append([name, f"{size:,}", *map(number, ratios)])
    heads = ["peer", "cgroups", "Read", "empty", "Watch", "switch between", "switch inside"]
    table("pmud divided by each peer", heads + ["descriptors", "VmRSS"], rows)


def print_targets(title: str, checked: Sequence[Target]) -> None:
    rows = []
    for target in checked:
        limit = f"{'<' if target.below else '<='} {target.limit:g}"
        rows.append(
            [target.name, number(target.value), limit, number(target.aim), target.outcome()]
        )
    table(title, ["", "measured", "must be", "aim", "verdict"], rows)


def print_report(results: Results) -> None:
    print(f"Linux {results.kernel}, {results.cpus} CPUs, pmud --backend {results.backend}")
    print("Empty: no task has run in the cgroups while the tool counted.")
    print("Busy, and all other readings: before each, a task ran in every cgroup on every CPU.")
    print("Where that takes too long for a reading each second, the interval is longer for all.")
    print("Times are medians, with the least and the most in brackets.")
    print_readings(results)
    print_daemon(results)
    print_switches(results)
    print_ratios(results)
    title = f"Targets, set for 1,000 cgroups and checked at {results.reference:,}"
    print_targets(title, targets(results))
    for size, tools in results.sizes.items():
        for name, figures in tools.items():
            for part, reason in figures.cannot.items():
                print(f"\n{name} cannot at {size:,} cgroups ({part}): {reason}")
