"""Reports of the daemon's own samples: multiplexing, and what IBS can tell."""

import os
import signal
import subprocess
import sys

import pytest

from support import recordings
from support.harness import wait_for
from support.memory_samples import IBS_DRAM, IBS_L1, LOAD
from support.mock_sampling_pmu import MADE_UP_PID, MODELS, PROCESSORS, MockSamplingPmu
from support.processes import process_field
from support.sampling import (
    EVERY_FAULT,
    cgroup_id,
    configure,
    live_report,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

MS = 1000000
# Words of struct perf_event_mmap_page.
TIME_ENABLED, TIME_RUNNING = 3, 4


@pytest.fixture
def start(daemon, cgroups):
    def on(processor, sections, **event):
        cgroups.make("a")
        write_profile(daemon, cgroups.path("a"), sections)
        return MockSamplingPmu(daemon, processor).ring(**event), (
            cgroup_id(cgroups, "a"),
            MADE_UP_PID,
            1,
        )

    return on


def pass_time(daemon, ring, waited_ms, ran_ms):
    """As the kernel tells of it, with the daemon held so that it sees both times change at once."""
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_field(daemon.process.pid, "State") == "T")
    ring.control[TIME_ENABLED] += int((waited_ms + ran_ms) * MS)
    ring.control[TIME_RUNNING] += int(ran_ms * MS)
    daemon.process.send_signal(signal.SIGCONT)
    sampling_status(daemon)


@pytest.mark.parametrize("rate", ["Period=1000", "Frequency=100"])
def test_each_sample_is_scaled_by_the_multiplexing_of_its_own_time(start, daemon, cgroups, rate):
    ring, place = start("skylake", f"[Stacks]\n{rate}", config=0)
    expected = 0
    # The last wait is not multiplexing, but an hour in which nothing is known.
    for waited_ms, factor in (0, 1), (60, 4), (20, 2), (0, 1), (3600000, 1):
        pass_time(daemon, ring, waited_ms, 20)
        ring.sample(*place, period=1000)
        made = live_report(daemon, "Stacks", cgroups.path("a"))
        expected += 1000 * factor
        assert made["events"] == expected
        assert any("scaled" in note for note in made["notes"]) == (expected > 1000)
    (total,) = daemon.call("io.pmud.reports.GetTotals")["totals"]
    assert total["sections"][0]["events"] == expected


def test_the_moment_that_an_event_takes_to_start_is_not_multiplexing(start, daemon, cgroups):
    ring, place = start("skylake", "[Stacks]", config=0)
    pass_time(daemon, ring, 0.05, 0.1)
    ring.sample(*place, period=1000)
    made = live_report(daemon, "Stacks", cgroups.path("a"))
    assert made["events"] == 1000 and not any("scaled" in note for note in made["notes"])


def test_a_single_wait_for_a_counter_is_scaled_for_without_a_note(start, daemon, cgroups):
    ring, place = start("skylake", "[Stacks]", config=0)
    pass_time(daemon, ring, 1, 20)
    ring.sample(*place, period=1000)
    made = live_report(daemon, "Stacks", cgroups.path("a"))
    assert made["events"] == 1050 and not any("scaled" in note for note in made["notes"])


@pytest.mark.parametrize("processor, can_tell", [("zen3", False), ("genoa", True)])
def test_a_live_report_and_its_export_say_that_zen_3_cannot_report_hitm(
    start, daemon, cgroups, tmp_path, monkeypatch, processor, can_tell
):
    monkeypatch.setitem(PROCESSORS, "genoa", PROCESSORS["zen4"])
    monkeypatch.setitem(MODELS, "genoa", "AuthenticAMD-25-11")
    ring, place = start(processor, "[Memory]", config=1 << 19)
    ring.sample(*place, data_src=LOAD | IBS_L1, period=16)
    path = tmp_path / "data"
    daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path)
    for made in live_report(daemon, "Memory", cgroups.path("a")), recordings.file_report(
        "memory", path
    ):
        assert (made["contended"] is not None) == can_tell
        assert any(note.startswith("Zen 3 cannot") for note in made["notes"]) != can_tell


def test_a_threshold_that_pmud_applies_to_ibs_is_stated(start, daemon, cgroups):
    ring, place = start("zen4", "[Memory]\nMinLatency=50", config=1 << 19)
    ring.sample(*place, data_src=LOAD | IBS_DRAM, weight=300, period=16)
    assert live_report(daemon, "Memory", cgroups.path("a"))["scope"]["minLatency"] == 50


# Reads one file, and then moves untouched memory to where another one was, and touches that.
MOVER = """
import ctypes, mmap, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = libc.mremap.restype = pointer = ctypes.c_void_p
MREMAP_MAYMOVE, MREMAP_FIXED = 1, 2
size = int(sys.argv[1]) * mmap.PAGESIZE
open(sys.argv[2], "w").write("0")
files = [open(path) for path in sys.argv[3:]]
kept, gone, memory = (
    pointer(libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, fd, 0))
    for flags, fd in [(mmap.MAP_PRIVATE, file.fileno()) for file in files]
    + [(mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)]
)
libc.madvise(memory, size, mmap.MADV_NOHUGEPAGE)
libc.munmap(gone, size)
assert libc.mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, gone) == gone.value
for start in kept.value, gone.value:
    for offset in range(0, size, mmap.PAGESIZE):
        ctypes.memset(start + offset, 1, 1)
print(flush=True)
input()
"""


def test_memory_moved_to_where_a_file_was_is_not_attributed_to_the_file(daemon, cgroups, tmp_path):
    pages = 500
    files = [tmp_path / "kept", tmp_path / "gone"]
    for path in files:
        path.write_bytes(bytes(pages * os.sysconf("SC_PAGESIZE")))
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT)
    daemon.start()
    command = [
        sys.executable,
        "-c",
        MOVER,
        str(pages),
        cgroups.directory / "a/cgroup.procs",
        *files,
    ]
    mover = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    cgroups.processes.append(mover)
    assert mover.stdout.readline() == b"\n"

    rows = live_report(daemon, "Memory", cgroups.path("a"))["mappings"]
    samples = {row["mapping"]: row["samples"] for row in rows}
    assert str(files[1]) not in samples
    assert samples[str(files[0])] == samples["[file or moved memory]"] == pages
