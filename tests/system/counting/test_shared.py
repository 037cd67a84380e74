"""What the shared back end promises beyond the kernel one."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from support.harness import (
    CPUS,
    WORKLOAD,
    backends,
    counters_of,
    perf_event_paranoid,
    wait_for,
    write_tree,
)

N = 5000
EVENTS = "page-faults,context-switches,cpu-clock,cpu-migrations"


def values(daemon, cgroup, **parameters):
    return {c["event"]: c["value"] for c in daemon.reading(cgroup, **parameters)["counters"]}


def entries(daemon):
    return daemon.status()["kernelMemory"]["entries"]


def hardware_tree(directory):
    return write_tree(directory, {"bus/event_source/devices/cpu/type": 4})


def test_the_two_back_ends_agree(daemon, cgroups, tmp_path):
    cgroups.make("a/child")
    daemon.write("wide", cgroups.path("*"), f"{EVENTS},r1")
    daemon.write("narrow", cgroups.path("a"), f"{EVENTS},r2")
    daemon.start("--sysfs", hardware_tree(tmp_path))
    chosen = {p["name"]: p["backend"] for p in daemon.status()["profiles"]}
    assert chosen == {"wide": "shared", "narrow": "kernel"}
    assert "few cgroups" in daemon.pmuctl("status").stdout

    cgroups.run("a/child", "faults", 4 * N)
    cgroups.run("a", "sleepy", 500)
    cgroups.run("a", "compute", 300)
    wide, narrow = (values(daemon, cgroups.path("a"), profile=name) for name in ("wide", "narrow"))
    assert wide["page-faults"] == approx(narrow["page-faults"], rel=0.001)
    assert wide["context-switches"] == approx(narrow["context-switches"], rel=0.02)
    assert wide["cpu-clock"] == approx(narrow["cpu-clock"], rel=0.03)
    assert wide["cpu-migrations"] == approx(narrow["cpu-migrations"], abs=5)


def test_auto_falls_back_where_bpf_is_not_allowed_and_says_why(daemon, cgroups):
    if perf_event_paranoid() >= 3:
        pytest.skip("here perf events need CAP_SYS_ADMIN, which allows BPF too")
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start(wrapper=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    status = daemon.profile_status("p")
    assert status["backend"] == "kernel" and "CAP_BPF" in status["backendReason"]
    cgroups.run("a", "faults", N)
    assert values(daemon, cgroups.path("a")) == {"page-faults": approx(N, rel=0.01)}


def test_totals_go_on_when_a_reload_changes_the_back_end(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    since = daemon.start().counter(cgroups.path("a"))["sinceNs"]
    for runs, backend in enumerate(["kernel", "shared", "kernel", "shared"], 1):
        cgroups.run("a", "faults", N)
        daemon.config.write_text(f"[Daemon]\nBackend={backend}\n")
        daemon.reload()
        assert daemon.profile_status("p")["backend"] == backend
        counter = daemon.counter(cgroups.path("a"))
        assert (counter["state"], counter["sinceNs"]) == ("counted", since)
        assert counter["value"] == approx(runs * N, rel=0.01)


def test_changing_the_back_end_in_mid_run_loses_next_to_nothing(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    work = cgroups.start("a", "faults", 100 * N)
    rounds = 0
    while work.poll() is None:
        daemon.config.write_text(f"[Daemon]\nBackend={['kernel', 'shared'][rounds % 2]}\n")
        daemon.reload()
        rounds += 1
    assert values(daemon, cgroups.path("a"))["page-faults"] == approx(100 * N, rel=0.01)


@backends("kernel")
def test_the_kernel_back_end_does_not_pass_off_a_late_start_as_zero(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    cgroups.make("a")
    cgroups.before_work = lambda: None
    cgroups.run("a", "faults", N)
    daemon.process.send_signal(signal.SIGCONT)
    counter = daemon.counter(cgroups.path("a"))
    assert (counter["state"], counter["value"]) == ("partial", None)
    assert "before its counters were open" in counter["reason"]


@backends("shared")
def test_a_cgroup_that_the_daemon_never_saw_alive_gets_its_totals(daemon, cgroups):
    daemon.write("p", cgroups.path("**"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    made = time.time_ns()
    cgroups.make("brief/inner")
    cgroups.run("brief/inner", "faults", N)
    cgroups.remove("brief/inner", "brief")
    ended = time.time_ns()
    daemon.process.send_signal(signal.SIGCONT)

    for name in "brief", "brief/inner":
        reading = daemon.reading(cgroups.path(name))
        (counter,) = reading["counters"]
        assert reading["gone"] and made < counter["sinceNs"] < ended
        assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.01))
    assert daemon.counter(cgroups.root)["value"] == approx(N, rel=0.01)


@backends("shared")
def test_no_time_slice_is_lost_among_many_short_workloads(daemon, cgroups):
    # Some kernels skip the hook at a few switches in every thousand.
    names = [f"c{i}" for i in range(150)]
    cgroups.make(*names)
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    for name in names:
        cgroups.run(name, "faults", N)
    assert [r["counters"][0]["value"] for r in daemon.read()] == approx([N] * 150, rel=0.01)


def stolen_ns():
    """What interrupts and a hypervisor have taken: it is on the clock, but not in cpu.stat."""
    with open("/proc/stat") as lines:
        ticks = sum(map(int, next(lines).split()[6:9]))
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


@backends("shared")
def test_a_running_task_that_another_moves_is_attributed_to_its_new_cgroup(daemon, cgroups):
    cgroups.make("a", "b")
    daemon.write("p", cgroups.path("*"), "cpu-clock")
    daemon.start()
    stolen = -stolen_ns()
    work = cgroups.start("a", "compute", 600)
    wait_for(lambda: (cgroups.directory / "a/cgroup.procs").read_text())
    (cgroups.directory / "b/cgroup.procs").write_text(str(work.pid))
    work.wait()
    used = int((cgroups.directory / "b/cpu.stat").read_text().split()[1]) * 1000
    stolen += stolen_ns()
    assert 0.9 * used < values(daemon, cgroups.path("b"))["cpu-clock"] < 1.1 * used + stolen


@backends("shared")
def test_a_time_slice_is_divided_at_a_move_without_the_daemon(daemon, cgroups):
    if len(CPUS) < 2:
        pytest.skip("the task must run while another moves it")
    cgroups.make("a", "b")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    command = [WORKLOAD, cgroups.directory / "a", "twice", str(N), str(CPUS[-1])]
    os.sched_setaffinity(0, CPUS[:-1])
    try:
        work = subprocess.Popen(command, stdout=subprocess.PIPE)
        cgroups.processes.append(work)
        work.stdout.readline()
        (cgroups.directory / "b/cgroup.procs").write_text(str(work.pid))
        work.send_signal(signal.SIGUSR1)
        work.communicate()
    finally:
        os.sched_setaffinity(0, CPUS)
    daemon.process.send_signal(signal.SIGCONT)
    counters = [reading["counters"][0] for reading in daemon.read()]
    assert [(c["state"], c["value"]) for c in counters] == [("counted", approx(N, rel=0.01))] * 2


@backends("shared")
def test_descriptors_do_not_grow_with_cgroups_or_with_profiles_that_agree(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), EVENTS)
    before = len(daemon.start().descriptors())
    daemon.write("q", cgroups.path("*"), "page-faults")
    daemon.reload()
    cgroups.make(*(f"c{i}" for i in range(500)))
    assert len(daemon.read()) == 1000
    assert len(daemon.descriptors()) == before


@backends("shared")
def test_churn_loses_nothing_and_leaves_nothing(daemon, cgroups):
    count, faults = 20000, 20
    daemon.config.write_text("[Daemon]\nKeepGone=0\n")
    cgroups.make("parent")
    daemon.write("p", cgroups.path("parent/**"), "page-faults")
    daemon.start()

    work = [WORKLOAD, cgroups.directory / "parent", "churn", "2000"]

    def churn(count):
        # The workload has a real-time priority, and may keep the daemon off the CPU throughout. So
        # each run is short enough for the ring buffer, which must then be emptied for the next.
        for _ in range(count // 2000):
            subprocess.run(work, check=True, timeout=600)
            wait_for(lambda: len(daemon.read()) == 1)

    # The heap is at its largest when the daemon meets a whole run at once.
    daemon.process.send_signal(signal.SIGSTOP)
    subprocess.run(work, check=True, timeout=600)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(daemon.read()) == 1)
    churn(count // 10)
    time.sleep(1.5)
    before = len(daemon.descriptors()), entries(daemon), daemon.anonymous_kib()
    start = daemon.counter(cgroups.path("parent"))["value"]
    churn(count)
    counter = daemon.counter(cgroups.path("parent"))
    assert (counter["state"], counter["value"] - start) == ("counted", approx(count * faults, 1e-3))

    # Others on the host may leave an entry or two.
    wait_for(lambda: entries(daemon) <= before[1] + 2 * len(CPUS))
    assert len(daemon.descriptors()) == before[0]
    if not daemon.is_sanitized():
        wait_for(lambda: daemon.anonymous_kib() < before[2] + 1024)


@pytest.fixture
def cramped(daemon, cgroups):
    """A map with a few hundred entries. Gives their number."""
    daemon.config.write_text(f"[Daemon]\nKernelMemoryMax={680 + 3 * os.cpu_count()}K\n")
    cgroups.make("parent")
    daemon.write("p", cgroups.path("parent/**"), "page-faults")
    memory = daemon.start().status()["kernelMemory"]
    assert memory["bytes"] <= memory["maximum"] and memory["entriesMaximum"] < 1000
    return memory["entriesMaximum"]


@backends("shared")
def test_a_full_map_is_partial_and_never_silent(daemon, cgroups, cramped):
    names = [f"parent/c{i}" for i in range(cramped + 20)]
    cgroups.make(*names, "parent/idle")
    daemon.process.send_signal(signal.SIGSTOP)
    for name in names:
        cgroups.run(name, "faults", 100)
    daemon.process.send_signal(signal.SIGCONT)

    counters = {r["cgroup"]: r["counters"][0] for r in daemon.read()}
    short = [c for c in map(counters.get, map(cgroups.path, names)) if (c["value"] or 0) < 100]
    assert len(short) >= 20
    for counter in *short, counters[cgroups.path("parent")]:
        assert counter["state"] == "partial" and "KernelMemoryMax=" in counter["reason"]
        assert counter["missedNs"] > 0
    assert counters[cgroups.path(names[0])]["value"] == approx(100, abs=10)
    assert "has been full" in daemon.pmuctl("status").stdout and "is full" in daemon.log()


@backends("shared")
def test_entries_of_live_cgroups_make_way_and_their_totals_go_on(daemon, cgroups, cramped):
    names = [f"parent/c{i}" for i in range(cramped // 2 + 5)]
    cgroups.make(*names)
    for _ in range(2):
        for name in names:
            cgroups.run(name, "faults", 1000, cpu=CPUS[0])
        wait_for(lambda: entries(daemon) < cramped // 4)
    for name in names:
        counter = daemon.counter(cgroups.path(name))
        assert (counter["state"], counter["value"]) == ("counted", approx(2000, rel=0.01))


@backends("shared")
def test_the_stated_kernel_memory_covers_what_the_kernel_reports(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), EVENTS)
    stated = daemon.start().status()["kernelMemory"]["bytes"]
    infos = [info.read_text() for info in Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir()]
    actual = sum(int(info.split("memlock:")[1].split()[0]) for info in infos if "memlock:" in info)
    assert stated / 4 < actual <= stated


def test_a_cap_that_is_too_low_is_named(daemon, cgroups):
    daemon.config.write_text("[Daemon]\nBackend=shared\nKernelMemoryMax=100K\n")
    daemon.write("p", cgroups.path("*"), "page-faults")
    (problem,) = [p for p in daemon.start().status()["problems"] if p["severity"] == "error"]
    assert "KernelMemoryMax=" in problem["message"] and "kernel back end" in problem["message"]
    assert problem["message"] in daemon.pmuctl("reload").stderr


@backends("shared")
def test_lost_cgroup_records_make_totals_partial_and_a_rescan_finds_what_lives(daemon, cgroups):
    cgroups.make("old")
    daemon.write("p", cgroups.path("**"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    for _ in range(2000):
        cgroups.make("x" * 250)
        cgroups.remove("x" * 250)
    for _ in range(10):
        cgroups.make("x")
        cgroups.remove("x")
    cgroups.make("unnoticed", "new")
    cgroups.run("unnoticed", "faults", N)
    cgroups.run("new", "faults", N)
    cgroups.remove("unnoticed", "old")
    daemon.process.send_signal(signal.SIGCONT)

    assert daemon.reading(cgroups.path("old"))["gone"]
    assert daemon.counter(cgroups.path("new"))["value"] == approx(N, rel=0.01)
    top = daemon.counter(cgroups.root)
    assert top["state"] == "partial" and "faster than" in top["reason"]
    # The ring hears the whole host, so another's cgroup may be lost while it is being emptied.
    assert 1 <= daemon.status()["cgroups"]["overflows"] < 10


@backends("shared")
def test_work_in_a_directory_that_cannot_be_listed_makes_its_ancestors_partial(daemon, cgroups):
    cgroups.make("a/closed/hidden", "b")
    os.chown(cgroups.directory / "a/closed", 65534, 65534)
    os.chmod(cgroups.directory / "a/closed", 0o700)
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start(wrapper=["setpriv", "--bounding-set=-dac_override,-dac_read_search"])
    cgroups.run("a/closed/hidden", "faults", N)
    assert "cannot be listed" in daemon.counter(cgroups.path("a"))["reason"]
    assert daemon.counter(cgroups.path("b"))["state"] == "counted"


@backends("shared")
def test_an_event_of_another_pmu_is_counted_by_its_own_times(daemon, cgroups):
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this host has no msr PMU")
    cgroups.make("a", "b")
    daemon.write("p", cgroups.path("*"), "msr/tsc,name=tsc/,cpu-clock")
    daemon.start()
    cgroups.run("a", "compute", 100)
    cgroups.run("b", "compute", 300)
    a, b = (counters_of(daemon.reading(cgroups.path(name))) for name in "ab")
    states = [c[event]["state"] for c in (a, b) for event in ("tsc", "cpu-clock")]
    # Only hidden switches may make a value an estimate, and each is then within a tenth.
    allowed = {"counted", "estimated"} if daemon.status()["hiddenSwitches"] > 0 else {"counted"}
    assert set(states) <= allowed
    assert [c["tsc"]["runningNs"] for c in (a, b)] == [c["tsc"]["enabledNs"] for c in (a, b)]
    rates = [c["tsc"]["value"] / c["cpu-clock"]["value"] for c in (a, b)]
    assert rates[0] == approx(rates[1], rel=0.01 + 0.1 * states.count("estimated"))
    assert 0.5 < rates[0] < 6
