"""Live stacks of a program that has no frame pointers, and whose arguments spell out its stack."""

import os
import shutil
import signal

import pytest

from support.harness import BUILD, CGroups, Daemon, run, socket_directory, wait_for_exit
from support.known_stack import (
    KNOWN_STACK,
    expected_frames,
    own_stacks,
    run_known_stack,
    start_known_stack,
)
from support.sampling import (
    configure,
    events_in,
    live_report,
    only_sampler,
    run_sampled,
    sampling_status,
    write_profile,
)
from support.seccomp import refusing

pytestmark = pytest.mark.skipif(
    os.uname().machine not in ("x86_64", "aarch64"), reason="pmud has no tables for this machine"
)

STACKS = "[Stacks]\nEvent=cpu-clock\nFrequency=997\n"
SOURCES = {
    "auto": "cpu-clock, with unwind tables in BPF",
    "dwarf": "cpu-clock, with unwind tables and copies of the stack",
}
LIBRARIES = [BUILD / f"tests/programs/known-stack-{size}.so" for size in (200, 600)]
DEEP = ["large"] * 200 + ["spin"]


class Host:
    """A daemon that samples the stacks of every cgroup of the test."""

    def __init__(self, daemon, cgroups, call_graph):
        self.daemon, self.cgroups, self.call_graph = daemon, cgroups, call_graph

    def start(self, wrapper=(), **settings):
        configure(self.daemon, **settings)
        sections = f"{STACKS}CallGraph={self.call_graph}"
        write_profile(self.daemon, self.cgroups.path("*"), sections)
        self.daemon.start(wrapper=wrapper)
        return self

    def run(self, name, *chains, milliseconds=25, **options):
        (self.cgroups.directory / name).mkdir(exist_ok=True)
        steps = [step for chain in chains for step in [*chain, "then"]][:-1]
        return run_known_stack(self.cgroups, name, milliseconds, steps, **options)

    def report(self, name):
        return live_report(self.daemon, "Stacks", self.cgroups.path(name))

    def cut(self, name):
        return {row["reason"]: row["samples"] for row in self.report(name)["unwinding"]["cut"]}

    def stacks(self, name):
        return own_stacks(self.daemon, self.cgroups.path(name), self.daemon.directory)

    def has_exactly(self, name, *chains):
        return self.stacks(name).keys() == set(map(expected_frames, chains))


@pytest.fixture(scope="module", params=SOURCES)
def host(request, hierarchy):
    cgroups = CGroups(hierarchy, f"pmud-test-{os.getpid()}-unwinding.slice")
    with socket_directory() as directory:
        daemon = Daemon(directory, None)
        try:
            yield Host(daemon, cgroups, request.param).start()
            (daemon.profiles / "sampled.conf").unlink()
            daemon.reload()
        finally:
            daemon.close()
            cgroups.close()


only_in_bpf = pytest.mark.parametrize("host", ["auto"], indirect=True)
only_by_copies = pytest.mark.parametrize("host", ["dwarf"], indirect=True)


def test_every_kind_of_frame_agrees_with_the_program(host):
    chains = [
        ["small", "large", "dynamic", "aligned", "small", "spin"],
        ["sort", "large", "signal", "dynamic", "spin"],
        ["small", "jit", "large", "jit", "spin"],
        ["large", "syscall"],
        ["small", "clock"],
        ["thread", "large", "spin"],
        ["large", "fork", "small", "spin"],
    ]
    # The second time, the walker has every table.
    for _ in range(2):
        host.run("kinds", *chains)
        report = host.report("kinds")
    assert host.has_exactly("kinds", *chains)
    assert report["source"] == SOURCES[host.call_graph]
    assert report["unwinding"]["wholeShare"] > 0.95


def test_a_library_in_place_of_another_has_its_own_rules_despite_its_build_id(host):
    steps = ["small", "large"]
    chains = [[step, "library", path, step, "spin"] for step, path in zip(steps, LIBRARIES)]
    for _ in range(2):
        first, second = host.run("replaced", *chains).split()
        assert first == second, "the libraries were not at one address"
        host.report("replaced")
    assert host.has_exactly("replaced", *chains)


@only_in_bpf
def test_a_library_that_is_overwritten_in_place_gets_new_rules(host, tmp_path):
    chains = [[step, "library", tmp_path / "one.so", "spin"] for step in ("small", "large")]
    for chain, library in zip(chains, LIBRARIES):
        shutil.copyfile(library, tmp_path / "one.so")
        os.utime(tmp_path / "one.so", (0, 0))
        host.run("overwritten", chain)
        host.report("overwritten")
    assert host.has_exactly("overwritten", *chains)


@only_in_bpf
def test_stacks_that_no_copy_could_hold_are_whole_in_a_pid_namespace(host):
    other_stack = ["large", "altstack", "signal", "large", "spin"]
    host.cgroups.make("deep")
    # Once the walker has the tables for the cgroup, it needs nothing for a new process.
    host.run("deep", ["signal", "spin"])
    host.report("deep")
    host.run("deep", DEEP, other_stack, wrapper=["unshare", "--pid", "--fork"])
    assert host.has_exactly("deep", ["signal", "spin"], DEEP, other_stack)


@only_in_bpf
def test_a_stack_of_more_than_1024_frames_says_that_it_is_too_deep(host):
    host.run("deeper", ["small"] * 1100 + ["spin"])
    assert host.cut("deeper")["tooDeep"] >= 5


@only_by_copies
def test_a_stack_that_outgrows_its_copy_says_so(host):
    host.run("outgrown", DEEP)
    assert host.cut("outgrown")["copyTooShort"] >= 5


def test_no_byte_of_a_stack_is_exported(host, tmp_path):
    secret = "a secret in the environment"
    host.run("secret", ["spin"], wrapper=["env", "--ignore-environment", f"SECRET={secret}"])
    host.daemon.pmuctl("export", "perf", host.cgroups.path("secret"), "-o", tmp_path / "data")
    assert secret.encode() not in (tmp_path / "data").read_bytes()
    fields = run("perf", "evlist", "-v", "-i", tmp_path / "data")
    assert "CALLCHAIN" in fields and "_USER" not in fields and "RAW" not in fields
    assert sampling_status(host.daemon)["history"]["pendingStacks"] == 0


@pytest.mark.slow
def test_of_40_processes_that_live_50_ms_nine_stacks_in_ten_are_whole(host, tmp_path):
    program = shutil.copy(KNOWN_STACK, tmp_path)
    for _ in range(40):
        host.run("brief", ["large", "sort", "spin"], milliseconds=50, program=program)
    report = host.report("brief")
    assert report["samples"] > 1500 and report["unwinding"]["wholeShare"] >= 0.98


@pytest.mark.usefixtures("drop_samples")
def test_without_bpf_stacks_are_copied_and_the_cause_is_named(daemon, cgroups):
    host = Host(daemon, cgroups, "auto").start(wrapper=refusing("bpf"))
    host.run("a", ["large", "sort", "spin"])
    assert host.has_exactly("a", ["large", "sort", "spin"])
    assert only_sampler(daemon)["description"] in SOURCES["dwarf"]
    assert "allow bpf()" in host.report("a")["sources"][0]["fallback"]


@pytest.mark.usefixtures("drop_samples")
def test_a_table_over_the_limit_costs_only_the_frames_beyond_its_file(daemon, cgroups):
    host = Host(daemon, cgroups, "auto").start(UnwindMemoryMax="256K")
    host.run("a", ["large", "small", "spin"])
    assert host.stacks("a").keys() == {("main", "step_large", "step_small", "step_spin")}
    assert host.cut("a")["tableTooLarge"] >= 5, "the C library's table is larger than 64K"
    assert 0 < sampling_status(daemon)["history"]["unwindBytes"] <= 256 * 1024


@pytest.mark.usefixtures("drop_samples")
def test_the_kernel_drops_the_samples_of_other_cgroups_until_a_profile_wants_them(daemon, cgroups):
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("a"), STACKS)
    daemon.start()
    run_known_stack(cgroups, "b", 10, ["spin"])
    before = only_sampler(daemon)["received"]
    run_known_stack(cgroups, "b", 200, ["spin"])
    assert only_sampler(daemon)["received"] - before < 100

    write_profile(daemon, cgroups.path("b"), STACKS, name="other")
    daemon.reload()
    run_known_stack(cgroups, "b", 25, ["spin"])
    assert own_stacks(daemon, cgroups.path("b"), daemon.directory) == {expected_frames(["spin"]): 1}


@pytest.mark.usefixtures("drop_samples")
def test_no_event_is_missed_or_doubled_when_a_reload_changes_the_way(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    daemon.start()
    total = 0
    for call_graph in "auto", "fp", "auto", "dwarf":
        sections = f"[Stacks]\nEvent=page-faults\nPeriod=1\nCallGraph={call_graph}"
        write_profile(daemon, cgroups.path("a"), sections)
        daemon.reload()
        run_sampled(cgroups, "a", "fault", 20)
        total += 20
        report = live_report(daemon, "Stacks", cgroups.path("a"))
        # The kernel copies the stack at every page fault of the host, which can overflow the rings.
        may_be_lost = report["lost"] if call_graph == "dwarf" else 0
        assert total - may_be_lost <= events_in(report) <= total


@only_in_bpf
def test_while_the_daemon_is_stopped_copies_give_way_to_samples(host, tmp_path):
    program = shutil.copy(KNOWN_STACK, tmp_path)
    host.daemon.process.send_signal(signal.SIGSTOP)
    try:
        # A ring has room for 200 copies of this stack.
        host.run("stopped", DEEP, milliseconds=300, program=program)
    finally:
        host.daemon.process.send_signal(signal.SIGCONT)
    report = host.report("stopped")
    assert report["lost"] == 0 and report["samples"] > 200


@pytest.mark.slow
@only_in_bpf
def test_a_deep_stack_of_a_new_program_is_whole_once_its_table_is_made(host, tmp_path):
    host.cgroups.make("new")
    program = shutil.copy(KNOWN_STACK, tmp_path)
    process = start_known_stack(host.cgroups, "new", 3000, DEEP, program=program)
    assert wait_for_exit(process) == 0
    assert host.stacks("new")[expected_frames(DEEP)] > 0.9
