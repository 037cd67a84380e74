"""For the tests of how the daemon reads and keeps DSOs: the files that sampled processes map."""

import pytest

from support.harness import BUILD
from support.sampling import (
    EVERY_FAULT,
    SampledProcess,
    configure,
    live_report,
    wait_for_readers,
    write_profile,
)
from support.tenants import ALICE

# Two builds of sampled.c. Where the first has touch_pages, the second has touch_other.
FIXED, OTHER = BUILD / "tests/programs/sampled-fixed", BUILD / "tests/programs/sampled-other"


@pytest.fixture
def shared_report(daemon, cgroups):
    """Sets up sampling of each page fault in a and b, for ALICE too. The daemon is not started.

    Returns a function that gives a cgroup's memory report.
    """
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), f"{EVERY_FAULT}[Access]\nUser={ALICE}")
    cgroups.make("a", "b")
    return lambda name="a": live_report(daemon, "Memory", cgroups.path(name), limit=1000)


def run_and_delete(daemon, cgroups, name, program, pages=100):
    """Runs a program and deletes it, so that its names can only come from the symbol cache."""
    workload = SampledProcess(cgroups, name, program)
    workload.do("fault", pages)
    wait_for_readers(daemon)
    workload.end()
    program.unlink()


def renamed(program, symbol):
    """The program's bytes, with the same build-id and another name for touch_pages."""
    assert len(symbol) == len("touch_pages")
    return program.read_bytes().replace(b"touch_pages\0", symbol.encode() + b"\0")


def install(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path
