"""Sampling hardware that the x86 guest lacks, and failures and records that it cannot produce.

The processors are made up: see mock-sampling-pmu.c. The expected codes are those of the kernel's sysfs.
"""

import signal
import struct
import subprocess

import pytest

from support.harness import BUILD, CPUS, pmuctl, write_tree
from support.machines import two_cpus
from support.sampling import (
    EXIT,
    FORK,
    IBS,
    KERNEL,
    LOST,
    LOST_SAMPLES,
    MADE_UP_PID,
    SAMPLE,
    THROTTLE,
    USER,
    Processor,
    cgroup_id,
    events_in,
    notes,
    refusal,
    report,
    sampler,
    status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

B_USER, B_KERNEL, B_ANY, B_ANY_CALL, B_ANY_RETURN, B_TYPE_SAVE = (
    1 << bit for bit in (0, 1, 3, 4, 5, 16)
)
B_ABORT_TX, B_IN_TX, B_NO_TX, B_CALL = (1 << bit for bit in (7, 8, 9, 13))
TSX = {"format/in_tx": "config:32"}
OP_NONE, OP_LOAD, OP_STORE = 1, 2, 4


@pytest.fixture
def start(daemon, cgroups):
    cgroups.make("a")

    def on(processor, *profiles, more=""):
        for number, sections in enumerate(profiles):
            write_profile(daemon, cgroups.path("a"), sections, f"p{number}")
        return Processor(daemon, processor, more)

    return on


def brief(events, *keys):
    return [tuple(event.get(key) for key in keys) for event in events]


@pytest.mark.parametrize(
    "sections",
    [
        "Event=cpu/mem-loads,ldlat=64/,cpu/mem-stores/",
        "Event={cpu/mem-loads-aux/,cpu/mem-loads,ldlat=64/}:P,cpu/mem-stores/P",
    ],
)
def test_named_loads_of_sapphire_rapids_follow_the_auxiliary_event(start, sections):
    events = start("sapphire-rapids", f"[Memory]\n{sections}").events(cpu=0)
    assert brief(events, "config", "config1", "leader") == [(0x1CD, 64, 0x8203), (0x2CD, 0, 0)]


def test_a_guest_without_pebs_or_lbr_falls_back_where_it_can_and_says_why(start, daemon, cgroups):
    start("skylake-guest", "[Memory]\n[Branches]\n[Stacks]\nCallGraph=lbr")
    memory, branches, stacks = status(daemon)["samplers"]
    assert memory["name"] == "page-faults" and "no precise sampling (PEBS)" in notes(memory)
    assert (stacks["name"], stacks["description"]) == ("cycles", "frame pointers")
    assert "no branch records (LBR)" in notes(stacks)
    assert branches["state"] == "unsupported"
    assert "no branch records (LBR)" in refusal(daemon, "Branches", cgroups.path("a"))


@pytest.mark.parametrize(
    "files, filters, branches, note",
    [
        (TSX, ["in_tx"], B_ANY | B_IN_TX, ""),
        (TSX, ["any_call,no_tx", "any_ret,no_tx"], B_ANY_CALL | B_ANY_RETURN | B_NO_TX, "share"),
        (TSX, ["any_call,in_tx", "any_ret"], B_ANY_CALL | B_ANY_RETURN, "share"),
        (TSX, ["abort_tx"], B_ANY | B_ABORT_TX, "no filter for aborts"),
        ({"caps/pmu_name": "westmere"}, ["call"], B_ANY_CALL | B_CALL, "all calls"),
    ],
)
def test_a_filter_is_widened_only_as_far_as_it_must_be(
    start, daemon, files, filters, branches, note
):
    write_tree(daemon.folder / "sys/bus/event_source/devices/cpu", files)
    processor = start("skylake", *(f"[Branches]\nFilter={text}" for text in filters))
    assert brief(processor.events(cpu=0), "branches") == [(branches | B_TYPE_SAVE,)]
    said = notes(sampler(daemon))
    assert note in said and bool(said) == bool(note)


def test_zen_3_gets_the_one_event_and_filter_that_brs_takes(start, daemon):
    (event,) = start("zen3", "[Branches]\nFilter=cond,u").events(cpu=0)
    assert (event["config"], event["branches"]) == (0xC4, B_ANY | B_USER)
    assert event["period"] > 16
    assert "cannot filter" in notes(sampler(daemon)) and "no frequency" in notes(sampler(daemon))


def test_profiles_share_at_the_highest_rate_the_lowest_latency_and_the_widest_filter(start):
    processor = start(
        "skylake",
        "[Memory]\nFrequency=200\nMinLatency=100\n[Branches]\nFilter=any_call,u",
        "[Memory]\nFrequency=50\nMinLatency=40\n[Branches]\nFilter=any_ret,k",
    )
    branches, loads, _ = processor.events(cpu=0)
    assert (loads["frequency"], loads["config1"]) == (200, 40)
    assert branches["branches"] == B_ANY_CALL | B_ANY_RETURN | B_USER | B_KERNEL | B_TYPE_SAVE
    assert not branches["exclude_kernel"]


def test_ibs_gets_a_period_that_it_takes_and_only_loads_and_stores_are_kept(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nPeriod=100001\nMinLatency=50").ring(type=IBS)
    assert (ring.event["config"], ring.event["period"]) == (1 << 19, 100016)
    for operation, weight in (OP_NONE, 0), (OP_LOAD, 49), (OP_LOAD, 50), (OP_STORE, 0):
        ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, data_src=operation, weight=weight)

    result = report(daemon, "Memory", cgroups.path("a"))
    assert sorted(row["operation"] for row in result["levels"]) == ["load", "store"]
    assert result["events"] == 100016 and "IBS" in result["source"]


def test_a_least_latency_takes_no_ibs_load_from_a_profile_that_sets_none(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nMinLatency=10", "[Memory]").ring(type=IBS)
    ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, data_src=OP_LOAD, weight=0)
    assert report(daemon, "Memory", cgroups.path("a"))["samples"] == 1


def test_before_linux_6_1_ibs_has_no_addresses_and_is_used_only_if_named(start, daemon):
    start("zen3", "[Memory]", "[Memory]\nEvent=ibs_op/cnt_ctl=0/", more="old")
    chosen, named = status(daemon)["samplers"]
    assert (chosen["name"], named["name"]) == ("page-faults", "ibs_op/cnt_ctl=0/")
    assert named["state"] == "sampling"
    assert "Linux 6.1" in notes(chosen) and "Linux 6.1" in notes(named)


def test_ibs_takes_no_modifier_so_pmud_applies_it(start, daemon, cgroups):
    ring = start("zen4", "[Memory]\nEvent=ibs_op/cnt_ctl=1/u").ring(type=IBS)
    for mode, period in (USER, 10), (KERNEL, 20):
        ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1, mode, data_src=OP_LOAD, period=period)
    assert report(daemon, "Memory", cgroups.path("a"))["events"] == 10


def test_an_event_that_gets_no_counter_is_not_passed_off_as_an_idle_cgroup(start, daemon, cgroups):
    start("skylake", "[Stacks]", more="starved")
    assert (sampler(daemon)["state"], sampler(daemon)["running"]) == ("notScheduled", 0)
    assert "no hardware counter" in notes(report(daemon, "Stacks", cgroups.path("a")))


def test_an_event_that_starves_after_a_long_run_is_noticed_and_remembered(start, daemon, cgroups):
    processor = start("skylake", "[Stacks]")
    days = 10 * 86400
    processor.set_times(days, days)
    assert "it was idle" in notes(report(daemon, "Stacks", cgroups.path("a")))

    processor.set_times(days + 3600, days)
    assert (sampler(daemon)["state"], sampler(daemon)["running"]) == ("notScheduled", 0)

    processor.set_times(days + 3601, days + 1)
    assert (sampler(daemon)["state"], sampler(daemon)["running"]) == ("sampling", 1)
    said = notes(report(daemon, "Stacks", cgroups.path("a")))
    assert "off the hardware" in said and "idle" not in said


def test_a_pinned_event_that_lost_its_counter_is_opened_again(start, daemon):
    processor = start("skylake", "[Stacks]\nEvent=cycles:D")
    processor.set_times()
    assert sampler(daemon)["state"] == "notScheduled"
    processor.set_times(1, 1)
    daemon.reload()
    assert sampler(daemon)["state"] == "sampling"


def test_a_hierarchy_that_perf_cannot_see_yet_is_not_passed_off_as_idle(start, daemon, cgroups):
    start("skylake", "[Stacks]", more="fresh")
    assert "cgroup.subtree_control" in status(daemon)["problems"][0]
    assert "cgroup.subtree_control" in notes(report(daemon, "Stacks", cgroups.path("a")))


def test_where_not_even_the_smallest_ring_fits_the_limit_is_named(start, daemon, cgroups):
    assert start("skylake", "[Stacks]", more="locked").events() == []
    assert sampler(daemon)["state"] == "unsupported"
    assert "LimitMEMLOCK=" in refusal(daemon, "Stacks", cgroups.path("a"))


def test_lost_and_throttled_samples_are_shown(start, daemon, cgroups):
    ring = start("skylake", "[Stacks]").ring()
    ring.tell(LOST, struct.pack("QQ", 0, 40))
    ring.tell(LOST_SAMPLES, struct.pack("Q", 2))
    ring.tell(THROTTLE, bytes(24))
    result = report(daemon, "Stacks", cgroups.path("a"))
    assert (result["lost"], result["throttled"]) == (42, 1) and "throttled" in notes(result)


@pytest.mark.parametrize("size", [0, 12, 16, 4096])
def test_a_damaged_record_counts_as_lost_and_the_ring_goes_on(start, daemon, cgroups, size):
    ring = start("skylake", "[Stacks]").ring()
    ring.write(struct.pack("IHHQ", SAMPLE, USER, size, 0))
    status(daemon)
    ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, 1)
    result = report(daemon, "Stacks", cgroups.path("a"))
    assert (result["samples"], result["lost"]) == (1, 1)


class TestProcesses:
    """Made-up processes that run real files, whose functions are at the same address."""

    PID = MADE_UP_PID

    @pytest.fixture(autouse=True)
    def machine(self, start, daemon, cgroups):
        self.processor = start("skylake", "[Stacks]\nPeriod=1000000", more="sideband")
        self.sidebands = [self.processor.sideband(cpu) for cpu in CPUS[:2]]
        self.rings = [self.processor.ring(cpu, type=0) for cpu in CPUS[:2]]
        self.cgroup = cgroup_id(cgroups, "a")
        names = subprocess.check_output(
            ["nm", BUILD / "tests/programs/sampled-fixed"], text=True
        ).split()
        self.address = int(names[names.index("touch_pages") - 2], 16)
        lines = subprocess.check_output(
            ["readelf", "-lW", BUILD / "tests/programs/sampled-fixed"], text=True
        )
        (code,) = (line.split() for line in lines.splitlines() if " R E " in line)
        self.offset, self.start = int(code[1], 16), int(code[2], 16)

        def counts():
            result = report(daemon, "Stacks", cgroups.path("a"))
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

    def test_after_lost_records_a_process_s_old_mappings_are_not_trusted(self, daemon, cgroups):
        self.run(self.sidebands[0], self.PID, "sampled-fixed")
        self.sample(self.PID, 1)
        self.sidebands[0].tell(LOST, struct.pack("QQ", 0, 5))
        self.sample(self.PID, 2)
        assert self.counts() == (1, 0, 2)
        assert "5 records about processes" in notes(report(daemon, "Stacks", cgroups.path("a")))

    def test_a_build_id_flag_that_another_tool_left_is_ignored(self):
        self.run(self.sidebands[0], self.PID, "sampled-fixed", USER | 1 << 14)
        self.sample(self.PID)
        assert self.counts() == (1, 0, 0)

    def test_the_processes_of_other_cgroups_take_a_bounded_amount_of_memory(self, daemon):
        before = daemon.anonymous_kib()
        for pid in range(self.PID, self.PID + 5000):
            self.sidebands[0].comm(pid, b"bystander")
            self.sidebands[0].map(pid, 4096, 4096, 0, b"/" + b"x" * 4000, inode=1)
        status(daemon)
        assert daemon.is_sanitized() or daemon.anonymous_kib() - before < 8 * 1024


@pytest.mark.parametrize(
    "lines, message",
    [
        ("[Memory]\nFrequency=0", ":4: error: Frequency=: '0' is not a whole number from 1 to"),
        ("[Memory]\nFrequency=9\nPeriod=9", ":3: error: [Memory] has both Frequency= and Period="),
        ("[Memory]\nMinLatency=65536", "from 1 to 65535"),
        ("[Branches]\nFilter=any_cal", "did you mean 'any_call'"),
        ("[Branches]\nFilter=any,hv", "x86 has no hypervisor level"),
        (
            "[Memory]\nEvent=L1-dcache-load-misses",
            ":4: error: samples of L1-dcache-load-misses have no",
        ),
        ("[Stacks]\nEvent=topdown-retiring", "can only be counted"),
        ("[Stacks]\nFilter=any", "Filter= belongs under [Branches]"),
        ("[Stacks]\nCallGraph=dwarf", "neither fp nor lbr"),
        ("[Stacks]\nEvent=cpu-clok", "did you mean 'cpu-clock'"),
        ("[Stacks]\nEvent={cycles", ":4: error: Event=:"),
    ],
)
def test_check_names_a_section_s_fault_and_its_line(tmp_path, lines, message):
    (tmp_path / "p.conf").write_text(f"[Match]\nCGroup=/\n{lines}\n")
    assert (
        message
        in pmuctl("check", "--cpu", "GenuineIntel-6-8F", tmp_path / "p.conf", status=1).stderr
    )
