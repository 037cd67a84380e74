"""Looks at processes through /proc."""

import signal
from contextlib import contextmanager
from pathlib import Path

from support.harness import wait_for


def process_field(pid, name):
    """The first word of a field of /proc/PID/status."""
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0]


def named_children(pid):
    """{PID: comm} of the children of a process."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            start, _, rest = path.read_text().rpartition(")")
        except OSError:
            continue
        if rest and int(rest.split()[1]) == pid:
            found[int(path.parent.name)] = start.partition("(")[2]
    return found


def readers(pid):
    return [child for child, name in named_children(pid).items() if name == "pmud-reader"]


def children(pid):
    """The children of a process, but for readers. A reader is named "exe" until it has started."""
    names = named_children(pid)
    return [child for child in names if names[child] not in ("pmud-reader", "pmud-names", "exe")]


@contextmanager
def stopped(process):
    """Keeps a process stopped within the block."""
    process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: process_field(process.pid, "State") == "T")
        yield
    finally:
        process.send_signal(signal.SIGCONT)
