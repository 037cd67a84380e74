"""The readers: the child processes that read mappings and DSOs, so that the daemon never blocks."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import fuse
from support.dsos import FIXED, OTHER, install, renamed, run_and_delete
from support.harness import syscall_number, unavailable, wait_for
from support.processes import process_field, readers, stopped
from support.sampling import (
    SAMPLED,
    SampledProcess,
    events_in,
    notes,
    run_sampled,
    wait_for_readers,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")
TIMED_OUT = "did not answer in time"


# One thread waits for a page of the file with mmap_lock held for reading, and another queues to
# take it for writing, which keeps every later reader out too. An ordinary fault drops the lock for
# such a wait, as does a read of /proc/self/mem in newer kernels. FUTEX_WAKE_OP keeps it.
LOCK_HOLDER = """
import ctypes, mmap, os, sys, threading
page = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 4096, mmap.MAP_PRIVATE)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
libc = ctypes.CDLL(None)
FUTEX_WAKE_OP_PRIVATE = 133
futex = map(ctypes.c_ulong, (int(sys.argv[2]), address, FUTEX_WAKE_OP_PRIVATE, 0, 0, address, 0))
steps = [(libc.syscall, futex), (libc.mprotect, (ctypes.c_ulong(address), 4096, mmap.PROT_READ))]

def step(fd, function, arguments):
    os.read(fd, 1)
    function(*arguments)

for fd, (function, arguments) in zip(map(int, sys.argv[3:]), steps):
    thread = threading.Thread(target=step, args=(fd, function, arguments))
    thread.start()
    print(thread.native_id, flush=True)
while sys.stdin.buffer.raw.read(1):
    os.write(1, b"\\n")
"""


def is_stuck(thread):
    """Whether a thread is blocked on the FUSE server or on a lock. The former may be state S."""
    where = Path(f"/proc/{thread}/wchan").read_text()
    return process_field(thread, "State") == "D" or where == "request_wait_answer"


class TestHung:
    """Nothing is timed. The server stays stopped, so whatever waits for it never answers."""

    @pytest.fixture
    def server(self, daemon):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            unavailable("there is no /dev/fuse")
        made = fuse.Server(daemon.directory / "fuse", FIXED)
        yield made
        made.close()

    def check_that_b_is_served(self, daemon, cgroups, shared_report):
        """Its program is deleted before the report, so the daemon must have read it meanwhile."""
        program = install(daemon.directory / "healthy", renamed(FIXED, "healthy_one"))
        workload = SampledProcess(cgroups, "b", program)
        workload.do("fault", 100)
        assert events_in(shared_report("b"), "healthy_one") == 100
        wait_for_readers(daemon)
        workload.end()
        program.unlink()
        result = shared_report("b")
        assert events_in(result, "healthy_one") == 100 and TIMED_OUT not in notes(result)

    @pytest.mark.parametrize("process", ["runs", "has exited"])
    def test_a_hung_file_system_holds_up_only_its_own_names(
        self, daemon, cgroups, shared_report, server, process
    ):
        daemon.start()
        with stopped(daemon.process):
            workloads = [SampledProcess(cgroups, "a", server.program) for _ in range(6)]
            for workload in workloads:
                workload.do("fault", 100)
                if process == "has exited":
                    workload.end()
            run_sampled(cgroups, "a", "fault", 200, program=OTHER)
            server.process.send_signal(signal.SIGSTOP)

        own = daemon.connect()
        own.send("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
        self.check_that_b_is_served(daemon, cgroups, shared_report)
        hung = own.receive()["parameters"]
        assert (events_in(hung), events_in(hung, "touch_other")) == (0, 200)
        assert f"No symbols for program: its file system or its process {TIMED_OUT}" in notes(hung)

        server.process.send_signal(signal.SIGCONT)
        assert events_in(shared_report()) == 600

    def test_reports_on_a_hung_cgroups_known_files_do_not_wait(
        self, daemon, cgroups, shared_report, server
    ):
        daemon.start()
        SampledProcess(cgroups, "a", server.program).do("fault", 100)
        wait_for_readers(daemon)
        with stopped(server.process):
            assert events_in(shared_report()) == 100

    def test_a_process_that_holds_the_lock_on_its_mappings_holds_up_nobody_else(
        self, daemon, cgroups, shared_report, server
    ):
        pipes = [os.pipe() for _ in range(2)]
        ends = [pipe[0] for pipe in pipes]
        command = [
            sys.executable,
            "-c",
            LOCK_HOLDER,
            server.program,
            *map(str, [syscall_number("futex"), *ends]),
        ]
        holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=ends, bufsize=0
        )
        cgroups.processes.append(holder)
        threads = [int(holder.stdout.readline()) for _ in pipes]
        write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=context-switches\nPeriod=1", "cs")
        daemon.start()

        with stopped(server.process):
            with stopped(daemon.process):
                (cgroups.directory / "a/cgroup.procs").write_text(str(holder.pid))
                holder.stdin.write(b"x")
                holder.stdout.readline()
                for thread, (_, pipe) in zip(threads, pipes):
                    os.write(pipe, b"x")
                    wait_for(lambda: is_stuck(thread))
            self.check_that_b_is_served(daemon, cgroups, shared_report)
            assert process_field(threads[1], "State") == "D"
        for fd in sum(pipes, ()):
            os.close(fd)


def test_a_reader_that_is_killed_is_replaced(daemon, cgroups, shared_report):
    daemon.start()
    (first,) = wait_for(lambda: readers(daemon.process.pid))
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{first}").exists())
    run_and_delete(daemon, cgroups, "a", Path(shutil.copy(SAMPLED, daemon.directory)))
    assert events_in(shared_report()) == 100


def test_a_reader_of_a_daemon_that_is_not_root_has_only_the_capabilities_for_files(
    daemon, cgroups, shared_report
):
    needed = {"dac_read_search": 2, "sys_ptrace": 19, "checkpoint_restore": 40}
    granted = ",".join(f"+{name}" for name in [*needed, "perfmon", "sys_admin", "ipc_lock"])
    os.chown(daemon.directory, 64100, 64100)
    wrapper = ["setpriv", "--reuid=64100", "--regid=64100", "--clear-groups"]
    daemon.start(wrapper=[*wrapper, f"--inh-caps={granted}", f"--ambient-caps={granted}"])
    (daemon.directory / "closed").mkdir(0o700)
    run_and_delete(daemon, cgroups, "a", Path(shutil.copy(SAMPLED, daemon.directory / "closed")))
    assert events_in(shared_report()) == 100

    reader = readers(daemon.process.pid)[0]
    assert int(process_field(reader, "CapPrm"), 16) == sum(1 << bit for bit in needed.values())
    assert "perf_event" not in Path(f"/proc/{reader}/maps").read_text()


def test_a_large_file_is_queued_and_gets_its_names(daemon, cgroups, shared_report):
    names = [f"a/{i}" for i in range(4)]
    cgroups.make(*names)
    daemon.start()
    programs = [
        install(daemon.directory / name[2], renamed(FIXED, f"large_no_{name[2]}_"))
        for name in names
    ]
    for program in programs:
        os.truncate(program, 32 << 20)
    with stopped(daemon.process):
        for name, program in zip(names, programs):
            run_sampled(cgroups, name, "fault", 100, program=program)
    wait_for_readers(daemon)
    for program in programs:
        program.unlink()
    result = shared_report()
    assert [events_in(result, f"large_no_{i}_") for i in range(4)] == [100] * 4
