"""The daemon leaves samples in their rings, unless a process has files that must be fetched."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from support.harness import wait_for
from support.sampling import (
    SAMPLED,
    SampledProcess,
    configure,
    events_in,
    live_report,
    sampling_status,
    wait_for_readers,
    write_profile,
)

pytestmark = [
    pytest.mark.usefixtures("drop_samples"),
    pytest.mark.skipif(os.uname().machine not in ("x86_64", "aarch64"), reason="needs the walker"),
]


def sleeps(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.MULTILINE)[1])


@pytest.fixture
def known(daemon, cgroups, tmp_path):
    """A sampled process whose tables the walker has, with the path of its program."""
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nEvent=cpu-clock\nFrequency=199\n")
    cgroups.make("a")
    daemon.start()
    program = shutil.copy(SAMPLED, tmp_path)
    process = SampledProcess(cgroups, "a", program)
    for _ in range(3):
        process.do("spin", 40)
        wait_for_readers(daemon)
        wait_for(lambda: sampling_status(daemon)["history"]["pendingStacks"] == 0)
    return process, program


def test_known_processes_do_not_wake_the_daemon_and_a_new_one_does(daemon, cgroups, known):
    old, program = known

    def is_left_asleep():
        before = sleeps(daemon)
        old.do("spin", 20)
        time.sleep(0.4)
        return sleeps(daemon) - before <= 1

    wait_for(is_left_asleep)
    before = events_in(live_report(daemon, "Stacks", cgroups.path("a")), "hot_loop")

    # Nothing asks the daemon while this one lives, and then its file cannot be found.
    new = SampledProcess(cgroups, "a", program)
    new.do("spin", 200)
    time.sleep(0.3)
    new.end()
    old.end()
    os.unlink(program)
    after = events_in(live_report(daemon, "Stacks", cgroups.path("a")), "hot_loop")
    assert after - before > 150e6
