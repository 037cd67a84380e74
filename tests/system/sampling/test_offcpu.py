"""[OffCPU], on a program that has no frame pointers and measures its own sleeps."""

import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.exports import pprof, read_folded
from support.harness import BUILD, CGroups, Daemon, pmuctl, run, socket_directory, wait_for
from support.sampling import configure, live_report, only_sampler, write_profile
from support.seccomp import refusing
from support.tenants import BOB, connect_as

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
FREQUENCY = 1999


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
            sections = f"[OffCPU]\nFrequency={FREQUENCY}\n[Access]\nUser={BOB}"
            write_profile(daemon, cgroups.path("s*"), sections)
            daemon.start()
            cgroups.make("sleeps")
            started = time.monotonic()
            output = run(PROGRAM, cgroups.directory / "sleeps", "2000", synced)
            yield SimpleNamespace(
                daemon=daemon,
                path=cgroups.path,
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
    assert report["samples"] < FREQUENCY * os.cpu_count() * (host.seconds + 0.5)
    assert not [row for row in report["totals"] if "bpf" in (row.get("symbol") or "")]


def test_a_sleep_that_never_ends_fills_each_window_exactly(host):
    now = time.time_ns()
    for window in {"sinceMs": 700}, {"fromNs": now - 1_500_000_000, "toNs": now - 1_200_000_000}:
        report = live_report(host.daemon, "OffCPU", host.path("stuck"), **window)
        unswept = 0 if "toNs" in window else 250e6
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


def test_without_bpf_it_says_why_it_cannot_run(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[OffCPU]")
    daemon.start(wrapper=refusing("bpf"))
    sampler = only_sampler(daemon)
    assert sampler["state"] == "unsupported" and "allow bpf()" in sampler["reason"]


@pytest.mark.parametrize("key", ["Event=cycles", "Period=1000", "=1"])
def test_the_section_takes_only_a_frequency(tmp_path, key):
    (tmp_path / "a.conf").write_text(f"[Match]\nCGroup=/a\n[OffCPU]\n{key}\n")
    assert "a.conf:" in pmuctl("check", tmp_path / "a.conf", status=1).stderr
