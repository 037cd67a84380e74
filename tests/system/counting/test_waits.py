"""run-delay, the stall times, and why tasks waited, against the kernel's own files."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from pytest import approx

from support import harness
from support.harness import BUILD, CPUS, backends, both_backends, counters_of, tool, two_cpus
from support.harness import wait_for
from support.waiting import MS, WAITING, Growth, Waiting, waits_of

FILES = {"cpu-stall": "cpu.pressure", "memory-stall": "memory.pressure", "io-stall": "io.pressure"}
STALLS = ",".join(["cpu-clock", *FILES])
CPU_V1 = Path("/sys/fs/cgroup/cpu")

needs_psi = pytest.mark.skipif(not os.path.exists("/proc/pressure/cpu"), reason="PSI is off")


def start(daemon, cgroups, *names):
    cgroups.make(*names)
    daemon.write("p", f"{cgroups.path('*')}\nCGroup={cgroups.path('pod/*')}", "cpu-clock,run-delay")
    daemon.start()


def measure(daemon, cgroup, workload, member, ns):
    """What pmud and the kernel say that the workload gains, between two moments when it stands."""
    times, waits = workload.stop(), waits_of(daemon, cgroup)
    times = workload.run_until(member, ns).since(times)
    return Growth(waits_of(daemon, cgroup), waits), times


def pressure(cgroups, name, event):
    text = (cgroups.directory / name / FILES[event]).read_text()
    return int(text.split("total=")[1].split()[0]) * 1000


@two_cpus
def test_a_wait_is_shared_among_those_that_had_the_cpu_and_no_others(daemon, cgroups):
    start(daemon, cgroups, "pod/victim", "pod/hog", "hog/uncounted", "innocent")
    with (
        Waiting(cgroups, "pod/victim", "spin", 2) as victim,
        Waiting(cgroups, "pod/hog", "spin", 1) as small,
        Waiting(cgroups, "hog/uncounted", "spin", 3) as large,
        Waiting(cgroups, "innocent", "work", 1, 3000, cpu=CPUS[0]),
    ):
        before = small.times(), large.times()
        gained, times = measure(daemon, cgroups.path("pod/victim"), victim, "running", 150 * MS)
        ran = [hog.stop().since(start).running for hog, start in zip((small, large), before)]

    assert gained["run-delay"] == approx(times.waiting, rel=0.02)
    assert gained["otherCGroups"] + gained["ownThreads"] == approx(times.waiting, rel=0.1)
    # While one of its two threads runs, the other waits. While a hog runs, both do.
    assert gained["ownThreads"] == approx(times.running, rel=0.35)
    assert gained[cgroups.path("hog")] / gained[cgroups.path("pod/hog")] == approx(3, rel=0.4)
    assert gained[cgroups.path("hog")] < 2.2 * ran[1]
    assert cgroups.path("innocent") not in gained
    # To the cgroup above them, one's waiting for the other is its own affair.
    pod = waits_of(daemon, cgroups.path("pod"))
    assert cgroups.path("hog") in pod and cgroups.path("pod/hog") not in pod


@pytest.mark.parametrize("name", ["hide-some", "hide-in"])
def test_run_delay_is_whole_where_switches_are_hidden_and_tasks_migrate(
    daemon, cgroups, monkeypatch, tmp_path, name
):
    monkeypatch.setattr(harness, "PMUD", BUILD / "tests/programs/pmud-hiding")
    start(daemon, cgroups, "a")
    (tmp_path / name).symlink_to(WAITING)
    with Waiting(cgroups, "a", "work", 5, 4000, cpu="any", program=tmp_path / name) as workload:
        # A wait whose end was hidden is counted late, so the run must be of many waits.
        gained, times = measure(daemon, cgroups.path("a"), workload, "running", 1000 * MS)
    assert daemon.status()["hiddenSwitches"] > 0
    assert gained["run-delay"] == approx(times.waiting, rel=0.02)


def test_blocked_time_is_told_from_idle_time(daemon, cgroups):
    causes = {"mutex": "lock", "semaphore": "lock", "flock": "lock", "fsync": "io"}
    start(daemon, cgroups, "pool", "turns", *causes)
    with ExitStack() as stack:
        stack.enter_context(Waiting(cgroups, "pool", "pool", 4, 5000))
        started_ns = time.monotonic_ns()
        turns = stack.enter_context(Waiting(cgroups, "turns", "turns", 4, 20_000))
        workloads = {
            kind: stack.enter_context(Waiting(cgroups, kind, kind, 4, 1000)) for kind in causes
        }

        def once_blocked_for(ns, earlier):
            wait_for(lambda: all(w.times().blocked > earlier[k] + ns for k, w in workloads.items()))
            waits = {kind: waits_of(daemon, cgroups.path(kind)) for kind in causes}
            return waits, {kind: workload.times().blocked for kind, workload in workloads.items()}

        before, blocked_before = once_blocked_for(50 * MS, dict.fromkeys(causes, 0))
        now, blocked = once_blocked_for(300 * MS, blocked_before)
        idle = waits_of(daemon, cgroups.path("pool"))
        # In this order, since the signal that stops it would end each wait for the lock.
        in_turn, turns_times = waits_of(daemon, cgroups.path("turns")), turns.stop()

    for kind, cause in causes.items():
        expected = blocked[kind] - blocked_before[kind]
        assert Growth(now[kind], before[kind])[cause] == approx(expected, rel=0.3), kind
    # Its seven threads have slept all that time.
    assert idle.get("lock", 0) + idle.get("io", 0) < 0.1 * blocked["mutex"]
    # Its lock is in use only while the holder has a request, and so runs or waits for a CPU.
    # Two or three threads wait for it all the time. A hidden switch can have a wait misjudged.
    misjudged = 0.25 * (time.monotonic_ns() - started_ns)
    assert in_turn.get("lock", 0) < 4 * (turns_times.running + turns_times.waiting) + misjudged


JAVA = """
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

class Waits {
    static final Lock lock = new ReentrantLock();
    static final BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(99);
    static final ExecutorService pool = Executors.newFixedThreadPool(4);

    static void nap() { LockSupport.parkNanos(2_000_000); }
    static void step(String kind, int thread) throws Exception {
        if (kind.equals("monitor")) { synchronized (lock) { Thread.sleep(2); } nap(); }
        else if (kind.equals("reentrant")) { lock.lock(); Thread.sleep(2); lock.unlock(); nap(); }
        else if (kind.equals("pool")) pool.submit(Waits::nap).get();
        else if (thread > 0) queue.take();
        else { nap(); queue.offer(1); queue.offer(2); }
    }
    public static void main(String[] kind) {
        for (int i = 0; i < 6; i++) {
            int thread = i;
            new Thread(() -> {
                try { for (;;) step(kind[0], thread); } catch (Exception e) { System.exit(1); }
            }).start();
        }
        System.out.println();
    }
}
"""


@pytest.mark.slow
def test_javas_locks_are_told_from_its_idle_threads(daemon, cgroups, tmp_path):
    """Of six threads, one holds the lock and one naps, so four are blocked."""
    blocked_threads = {"monitor": 4, "reentrant": 4, "pool": 0, "queue": 0}
    (tmp_path / "Waits.java").write_text(JAVA)
    subprocess.run([tool("javac"), tmp_path / "Waits.java"], check=True)
    start(daemon, cgroups, *blocked_threads)
    for kind in blocked_threads:
        join = 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroups.directory / kind
        command = "sh", "-c", *join, tool("java"), "-cp", tmp_path, "Waits", kind
        cgroups.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        with cgroups.processes[-1].stdout as output:
            assert output.readline() == b"\n"

    for kind, threads in blocked_threads.items():
        began_ns, before = time.monotonic_ns(), waits_of(daemon, cgroups.path(kind))
        time.sleep(1)
        gained = Growth(waits_of(daemon, cgroups.path(kind)), before)
        rate = gained["lock"] / (time.monotonic_ns() - began_ns)
        assert rate == approx(threads, rel=0.25, abs=0.1), kind


@pytest.mark.skipif(not (CPU_V1 / "cpu.cfs_quota_us").exists(), reason="the guests have quotas")
def test_an_ancestors_quota_is_no_neighbours_fault(daemon, cgroups):
    start(daemon, cgroups, "a", "neighbour")
    limited = CPU_V1 / cgroups.directory.name
    (limited / "child").mkdir(parents=True)
    try:
        (limited / "cpu.cfs_period_us").write_text("50000")
        (limited / "cpu.cfs_quota_us").write_text("2000")
        with Waiting(cgroups, "a", "spin") as a, Waiting(cgroups, "neighbour", "work", 1, 5000):
            (limited / "child/cgroup.procs").write_text(str(a.process.pid))
            wait_for(lambda: "quota" in waits_of(daemon, cgroups.path("a")))
            gained, times = measure(daemon, cgroups.path("a"), a, "waiting", 400 * MS)
    finally:
        (limited / "child").rmdir()
        limited.rmdir()
    assert gained["run-delay"] == approx(times.waiting, rel=0.02)
    assert gained["quota"] > 0.7 * times.waiting
    assert gained[cgroups.path("neighbour")] < 0.1 * times.waiting


@backends("kernel")
def test_the_kernel_back_end_says_that_it_cannot_count_run_delay(daemon, cgroups):
    start(daemon, cgroups, "a")
    counter = daemon.counter(cgroups.path("a"), "run-delay")
    assert (counter["state"], counter["value"]) == ("unsupported", None)
    assert "shared back end" in counter["reason"]


@needs_psi
@both_backends
def test_stall_times_equal_the_cgroups_files_however_many_are_read(daemon, cgroups):
    names = [f"c{i}" for i in range(20)]
    cgroups.make(*names)
    with Waiting(cgroups, "c0", "spin", 2) as workload:
        workload.run_until("waiting", 10 * MS)
        before = pressure(cgroups, "c0", "cpu-stall")
        daemon.write("p", cgroups.path("*"), STALLS, 'share = "cpu-stall" / "cpu-clock"')
        daemon.start()
        # One Read takes a few cgroups' files at once, and the other has a thread read them all.
        for pattern in "*", "c0", "*":
            daemon.read()
            workload.run_until("waiting", 20 * MS)
            reading = daemon.read(cgroup=cgroups.path(pattern))[0]
            stall = counters_of(reading)["cpu-stall"]
            assert (stall["state"], stall["unit"]) == ("counted", "ns")
            assert stall["value"] == approx(pressure(cgroups, "c0", "cpu-stall") - before, abs=MS)
    assert reading["metrics"][0]["value"] > 0.5
    assert {counters_of(r)["io-stall"]["state"] for r in daemon.read()} == {"counted"}
    assert "whole cgroup" in counters_of(daemon.read(perCpu=True)[0])["cpu-stall"]["reason"]


@needs_psi
def test_a_kill_loses_no_waiting_and_a_removed_cgroup_says_what_it_lacks(daemon, cgroups, manager):
    daemon.write("p", cgroups.path("*"), STALLS + ",run-delay")
    manager.start()
    cgroups.make("a")
    with Waiting(cgroups, "a", "spin", 2) as workload:
        times, before = workload.stop(), waits_of(daemon, cgroups.path("a"))
        manager.end(signal.SIGKILL)
        times = workload.run_until("waiting", 60 * MS).since(times)
        manager.start()
        now = waits_of(daemon, cgroups.path("a"))
        assert Growth(now, before)["run-delay"] == approx(times.waiting, rel=0.02)
        assert now["cpu-stall"] == approx(pressure(cgroups, "a", "cpu-stall"), abs=MS)
        assert now["ownThreads"] > 0
    cgroups.remove("a")
    final = counters_of(daemon.reading(cgroups.path("a")))
    assert (final["cpu-stall"]["state"], final["run-delay"]["state"]) == ("partial", "counted")
    assert final["cpu-stall"]["value"] == now["cpu-stall"]


def test_a_wait_event_cannot_be_sampled_or_split_by_mode(tmp_path):
    for section, error in ("[Count]\nEvents=run-delay:u", "no mode"), (
        "[Stacks]\nEvent=io-stall",
        "only be counted",
    ):
        (tmp_path / "p.conf").write_text(f"[Match]\nCGroup=/a\n{section}\n")
        assert error in harness.pmuctl("check", tmp_path / "p.conf", status=1).stderr
