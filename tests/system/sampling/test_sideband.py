"""How the daemon follows processes through COMM, MMAP2, FORK and EXIT records."""

import signal
import struct
import subprocess

import pytest

from support.dsos import FIXED
from support.harness import BUILD, CPUS, two_cpus
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.perfdata import EXIT, FORK, LOST, USER
from support.sampling import (
    cgroup_id,
    events_in,
    live_report,
    notes,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


class TestProcesses:
    """Made-up processes that run real files, whose functions are at the same address."""

    PID = MADE_UP_PID

    @pytest.fixture(autouse=True)
    def machine(self, daemon, cgroups):
        cgroups.make("a")
        write_profile(daemon, cgroups.path("a"), "[Stacks]\nPeriod=1000000")
        self.processor = MockSamplingPmu(daemon, "skylake", "sideband")
        self.sidebands = [self.processor.sideband(cpu) for cpu in CPUS[:2]]
        self.rings = [self.processor.ring(cpu, type=0) for cpu in CPUS[:2]]
        self.cgroup = cgroup_id(cgroups, "a")
        names = subprocess.check_output(["nm", FIXED], text=True).split()
        self.address = int(names[names.index("touch_pages") - 2], 16)
        lines = subprocess.check_output(["readelf", "-lW", FIXED], text=True)
        (code,) = (line.split() for line in lines.splitlines() if " R E " in line)
        self.offset, self.start = int(code[1], 16), int(code[2], 16)

        def counts():
            result = live_report(daemon, "Stacks", cgroups.path("a"))
            known = [events_in(result, name) // 10**6 for name in ("touch_pages", "touch_other")]
            return (*known, result["samples"] - sum(known))

        self.counts = counts

    def run(self, ring, pid, program, misc=USER):
        path = BUILD / "tests/programs" / program
        ring.comm(pid, b"program")
        status = path.stat()
        ring.map(
            pid, self.start, 1 << 16, self.offset, bytes(path), status.st_dev, status.st_ino, misc
        )

    def sample(self, pid, times=1, ring=0):
        for _ in range(times):
            self.rings[ring].sample(self.cgroup, pid, self.address)

    def test_a_pid_that_is_used_again_is_another_process(self):
        sideband = self.sidebands[0]
        self.run(sideband, self.PID + 1, "sampled-other")
        self.run(sideband, self.PID, "sampled-fixed")
        self.sample(self.PID, 1)
        sideband.task(EXIT, self.PID, 1)
        self.sample(self.PID, 2)
        sideband.task(FORK, self.PID, self.PID + 1)
        self.sample(self.PID, 4)
        sideband.task(FORK, self.PID, self.PID + 2)
        self.sample(self.PID, 8)
        assert self.counts() == (3, 4, 8)

    @two_cpus
    def test_records_are_taken_in_time_order_across_cpus(self, daemon):
        daemon.process.send_signal(signal.SIGSTOP)
        for turn in range(20):
            cpu = turn % 2
            self.run(self.sidebands[cpu], self.PID, ["sampled-fixed", "sampled-other"][cpu])
            self.sidebands[1 - cpu].task(FORK, self.PID + 1, self.PID)
            self.sample(self.PID + 1, 1 + cpu, ring=turn // 2 % 2)
        daemon.process.send_signal(signal.SIGCONT)
        assert self.counts() == (10, 20, 0)

    def test_after_lost_records_a_process_old_mappings_are_not_trusted(self, daemon, cgroups):
        self.run(self.sidebands[0], self.PID, "sampled-fixed")
        self.sample(self.PID, 1)
        self.sidebands[0].write_with_sample_id(LOST, struct.pack("QQ", 0, 5))
        self.sample(self.PID, 2)
        assert self.counts() == (1, 0, 2)
        assert "5 records about processes" in notes(
            live_report(daemon, "Stacks", cgroups.path("a"))
        )

    def test_a_build_id_flag_that_another_tool_left_is_ignored(self):
        self.run(self.sidebands[0], self.PID, "sampled-fixed", USER | 1 << 14)
        self.sample(self.PID)
        assert self.counts() == (1, 0, 0)

    def test_the_processes_of_other_cgroups_take_a_bounded_amount_of_memory(self, daemon):
        before = daemon.anonymous_kib()
        for pid in range(self.PID, self.PID + 5000):
            self.sidebands[0].comm(pid, b"bystander")
            self.sidebands[0].map(pid, 4096, 4096, 0, b"/" + b"x" * 4000, inode=1)
        sampling_status(daemon)
        assert daemon.is_sanitized() or daemon.anonymous_kib() - before < 8 * 1024
