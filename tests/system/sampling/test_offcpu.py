"""[OffCPU], on a program that has no frame pointers and measures its own sleeps."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.exports import pprof, read_folded
from support.harness import BUILD, CGroups, Daemon, pmuctl, run, socket_directory, wait_for
from support.history_store import keep_history
from support.sampling import configure, live_report, only_sampler, write_profile
from support.seccomp import refusing
from support.tenants import BOB, connect_as
from support.waiting import Waiting, waits_of

pytestmark = pytest.mark.skipif(
    os.uname().machine not in ("x86_64", "aarch64"), reason="pmud has no tables for this machine"
)

PROGRAM = BUILD / "tests/programs/known-sleeps"
KINDS = {
    "wait_tiny": "sleep",
    "wait_short": "sleep",
    "wait_once": "sleep",
    "wait_often": "sleep",
    "wait_seldom": "sleep",
    "wait_poll": "poll",
    "wait_mutex": "lock",
    "wait_condition": "futex",
}
DEFAULT_FREQUENCY = 499


def sites_of(report):
    return {(row["symbol"], row["kind"]): row["events"] for row in report["sites"]}


def deadlock(cgroups, name):
    cgroups.make(name)
    process = subprocess.Popen([PROGRAM, cgroups.directory / name, "0"], stdout=subprocess.PIPE)
    cgroups.processes.append(process)
    with process.stdout:
        process.stdout.readline()
    wait_for(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text())


@pytest.fixture(scope="module")
def host(hierarchy):
    """One task has been deadlocked since before the daemon, and the sleeps have run once."""
    cgroups = CGroups(hierarchy, f"pmud-test-{os.getpid()}-offcpu.slice")
    synced = BUILD / f"known-sleeps-{os.getpid()}"
    with socket_directory() as directory:
        daemon = Daemon(directory, None)
        try:
            deadlock(cgroups, "stuck")
            deadlock(cgroups, "unsampled")
            configure(daemon)
            sections = f"[OffCPU]\n[Access]\nUser={BOB}"
            write_profile(daemon, cgroups.path("s*"), sections)
            daemon.start()
            cgroups.make("sleeps")
            started = time.monotonic()
            output = run(PROGRAM, cgroups.directory / "sleeps", "2000", synced)
            yield SimpleNamespace(
                daemon=daemon,
                path=cgroups.path,
                processes=cgroups.processes,
                seconds=time.monotonic() - started,
                measured={name: int(ns) for name, ns in map(str.split, output.splitlines())},
                report=live_report(daemon, "OffCPU", cgroups.path("sleeps")),
            )
            (daemon.profiles / "sampled.conf").unlink()
            daemon.reload()
        finally:
            synced.unlink(missing_ok=True)
            daemon.close()
            cgroups.close()


@pytest.mark.parametrize("function", KINDS)
def test_the_time_and_kind_of_each_wait_agree_with_the_program(host, function):
    blocked = sites_of(host.report)[function, KINDS[function]]
    assert blocked == pytest.approx(host.measured[function], rel=0.05)


def test_fsync_is_io(host):
    if run("stat", "--file-system", "--format=%T", BUILD).strip() == "tmpfs":
        pytest.skip("the build directory has no disk to wait for")
    assert sites_of(host.report)["wait_fsync", "io"] > 0


def test_stacks_are_whole_and_their_rate_is_bounded(host):
    report = host.report
    assert report["unwinding"]["wholeShare"] > 0.99
    assert sum(row["events"] for row in report["waits"]) == report["events"]
    assert report["samples"] < DEFAULT_FREQUENCY * os.cpu_count() * (host.seconds + 0.5)
    assert not [row for row in report["totals"] if "bpf" in (row.get("symbol") or "")]


def test_a_sleep_that_never_ends_fills_each_window_exactly(host):
    def ask(**window):
        return live_report(host.daemon, "OffCPU", host.path("stuck"), **window)

    now = time.time_ns()
    for window in {"sinceMs": 700}, {"fromNs": now - 1_500_000_000, "toNs": now - 1_200_000_000}:
        # A report does not wait for ever for a sweep that gets no CPU.
        report = wait_for(lambda: (r := ask(**window))["samples"] and r)
        unswept = 0 if "toNs" in window else 250e6
        assert ("wait_mutex", "lock") in sites_of(report), str(report)
        blocked = sites_of(report)["wait_mutex", "lock"]
        assert 0.99 * report["durationNs"] - unswept < blocked < 1.01 * report["durationNs"]
        assert report["unwinding"]["wholeShare"] == 1


def test_the_text_has_times_kinds_trees_and_threads(host):
    options = "--tree", "--by", "thread"
    text = host.daemon.pmuctl("report", "offcpu", host.path("sleeps"), *options).stdout
    print(text)
    assert "s blocked" in text and "CPU time" not in text
    assert "Kinds of wait" in text and "run_waits" in text


def test_exports_carry_the_kind_of_wait(host):
    def export(kind):
        path = host.daemon.directory / kind
        host.daemon.pmuctl("export", kind, host.path("sleeps"), "--event=offcpu-time", "-o", path)
        return path

    stacks = read_folded(export("folded"))
    locked = sum(ns for frames, ns in stacks.items() if frames[0] == "[lock]")
    assert locked == next(row["events"] for row in host.report["waits"] if row["kind"] == "lock")
    assert "wait_mutex" in str(pprof(export("pprof"), "-top", "-tagfocus=wait=lock", "-cum"))
    assert '"name":"futex","detail":"wait"' in export("html").read_text()
    again = pmuctl("report", "offcpu", "--input", export("perf")).stdout
    assert "wait_condition" in again and "futex" in again


def test_the_exporter_has_the_time_blocked(host, serve):
    scrape = serve(host.daemon).scrape()
    labels = {"cgroup": host.path("sleeps"), "kind": "offcpu"}
    assert scrape.value("pmud_sampled_events_total", **labels) == pytest.approx(
        host.report["events"], rel=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload, cause", [("mutex", "lock"), ("semaphore", "lock"), ("fsync", "io")]
)
def test_why_names_the_function_that_waited(daemon, cgroups, workload, cause):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[OffCPU]")
    daemon.start()
    with Waiting(cgroups, "a", workload, 8, 500):
        answer = json.loads(daemon.pmuctl("--json", "why", cgroups.path("a"), "--for=2s").stdout)
        text = daemon.pmuctl("why", cgroups.path("a"), "--for=1s").stdout
    finding = next(finding for finding in answer["findings"] if finding["cause"] == cause)
    sites = live_report(daemon, "OffCPU", cgroups.path("a"))["sites"]
    assert finding["symbol"] == next(row["symbol"] for row in sites if row["kind"] == cause)
    assert finding["symbol"] in text and "pmuctl report offcpu" in text


PYTHON_LOCK = """
import sys, threading, time
with open(sys.argv[1], "w") as file:
    file.write("0")
lock, end = threading.Lock(), time.monotonic() + 2
def contend():
    while time.monotonic() < end:
        with lock:
            time.sleep(0.002)
        time.sleep(0.0002)
for _ in range(5):
    threading.Thread(target=contend).start()
"""


@pytest.mark.slow
def test_a_futex_is_a_lock_in_the_report_where_it_is_one_in_the_counters(daemon, cgroups):
    cgroups.make("python", "pool")
    write_profile(daemon, cgroups.path("p*"), "[Count]\nEvents=run-delay\n[OffCPU]")
    daemon.start()
    with Waiting(cgroups, "pool", "pool", 4, 5000):
        run(sys.executable, "-c", PYTHON_LOCK, cgroups.directory / "python/cgroup.procs")
        pool = sites_of(live_report(daemon, "OffCPU", cgroups.path("pool")))
    waits = live_report(daemon, "OffCPU", cgroups.path("python"))["waits"]
    locked_ns = next(row["events"] for row in waits if row["kind"] == "lock")
    assert locked_ns == pytest.approx(waits_of(daemon, cgroups.path("python"))["lock"], rel=0.1)
    assert locked_ns > 4e9
    assert pool.get(("take_jobs", "lock"), 0) < 0.05 * pool["take_jobs", "futex"]


@pytest.mark.slow
def test_kept_windows_are_reported_and_compared_after_a_restart(daemon, cgroups):
    keep_history(daemon)
    write_profile(daemon, cgroups.path("a"), "[OffCPU]")
    cgroups.make("a")
    daemon.start()
    moments = [time.time_ns()]
    with Waiting(cgroups, "a", "mutex", 4, 2000):
        time.sleep(3)
    time.sleep(1)
    moments.append(time.time_ns())
    time.sleep(1)
    output = run(PROGRAM, cgroups.directory / "a", "3000")
    time.sleep(1)
    moments.append(time.time_ns())
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    daemon.start()

    kept = live_report(daemon, "OffCPU", cgroups.path("a"), fromNs=moments[1], toNs=moments[2])
    measured = dict(map(str.split, output.splitlines()))
    for site in KINDS.items():
        assert sites_of(kept)[site] == pytest.approx(int(measured[site[0]]), rel=0.05), site
    start, middle, end = (f"@{moment / 1e9:.3f}" for moment in moments)
    ranges = f"--before={start}..{middle}", f"--after={middle}..{end}"
    text = daemon.pmuctl("diff", "offcpu", cgroups.path("a"), *ranges).stdout
    assert "run_waits" in text and "CPU" not in text
    ended = [line for line in text.splitlines() if "keep_blocking" in line]
    assert ended and all("-> 0.0%" in line for line in ended)


def test_a_tenant_gets_the_waits_but_no_kernel_function(host):
    with connect_as(host.daemon, BOB) as client:
        reply = client.call("io.pmud.reports.OffCPU", {"cgroup": host.path("sleeps")})
    report = reply["parameters"]
    assert report["waits"] == host.report["waits"]
    assert any(row.get("symbol") for row in host.report["symbols"])
    assert not any(row.get("symbol") for row in report["symbols"])


def test_for_finds_a_task_that_was_already_deadlocked(host):
    text = host.daemon.pmuctl("report", "offcpu", host.path("unsampled"), "--for=300ms").stdout
    assert "wait_mutex" in text and "lock" in text


@contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.slow
def test_a_daemon_that_stalls_before_it_has_tables_loses_and_cuts_nothing(daemon, cgroups):
    """The threshold reaches a quarter of a second or so, which the run must dwarf."""
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[OffCPU]")
    daemon.start()
    with stopped(daemon):
        command = [PROGRAM, cgroups.directory / "a", "12000"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        time.sleep(1.5)
    measured = dict(map(str.split, process.communicate()[0].splitlines()))
    report = live_report(daemon, "OffCPU", cgroups.path("a"))
    assert report["lost"] == 0 and report["unwinding"]["wholeShare"] > 0.99
    # With so few samples in the stall, two waits that share a thread are right only together.
    shared = ["wait_often", "wait_seldom"]
    for thread in shared, *([name] for name in KINDS if name not in shared):
        blocked = sum(sites_of(report)[name, KINDS[name]] for name in thread)
        assert blocked == pytest.approx(
            sum(int(measured[name]) for name in thread), rel=0.05
        ), thread


MANY_SLEEPERS = """
import sys, threading, time
with open(sys.argv[1], "w") as file:
    file.write("0")
for _ in range(150):
    threading.Thread(target=time.sleep, args=[5]).start()
"""


@pytest.mark.slow
def test_the_time_of_lost_samples_is_in_the_report_though_their_threads_have_gone(daemon, cgroups):
    """Long sleeps end together, and a small ring is not being read."""
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[OffCPU]\nFrequency=30")
    daemon.start()
    with stopped(daemon):
        run(sys.executable, "-c", MANY_SLEEPERS, cgroups.directory / "a/cgroup.procs")

    report = live_report(daemon, "OffCPU", cgroups.path("a"))
    waits = {row["kind"]: row["events"] for row in report["waits"]}
    assert waits["lost"] > 4e9
    assert waits["lost"] + waits.get("sleep", 0) == pytest.approx(150 * 5e9, rel=0.05)
    assert " lost " in daemon.pmuctl("report", "offcpu", cgroups.path("a")).stdout


def test_a_stopped_task_is_not_taken_to_be_in_the_call_that_it_left(host):
    (process,) = [p for p in host.processes if p.args[1].name == "stuck"]
    process.send_signal(signal.SIGSTOP)
    try:
        path = host.path("stuck")
        wait_for(
            lambda: ("wait_mutex", "other") in sites_of(live_report(host.daemon, "OffCPU", path))
        )
    finally:
        process.send_signal(signal.SIGCONT)


def test_without_bpf_it_says_why_it_cannot_run(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[OffCPU]")
    daemon.start(wrapper=refusing("bpf"))
    sampler = only_sampler(daemon)
    assert sampler["state"] == "unsupported" and "allow bpf()" in sampler["reason"]


@pytest.mark.parametrize("key", ["Event=cycles", "Period=1000", "=1"])
def test_the_section_takes_only_a_frequency(tmp_path, key):
    (tmp_path / "a.conf").write_text(f"[Match]\nCGroup=/a\n[OffCPU]\n{key}\n")
    assert "a.conf:" in pmuctl("check", tmp_path / "a.conf", status=1).stderr
