"""Event text, through pmuctl encode. Numbers are those of linux/perf_event.h and of perf."""

import re
import shutil
import subprocess

import pytest

from support.harness import HANG_TIMEOUT_S, pmuctl, pmuctl_json, unavailable, write_tree, x86_only

CORE_2 = "GenuineIntel-6-F"
SKYLAKE = "GenuineIntel-6-55-4"
ZEN_4 = "AuthenticAMD-25-11"
CORTEX_A57 = "0x411fd070"

PMUS = {
    "cpu/type": 4,
    "cpu/format/event": "config:0-7",
    "cpu/format/umask": "config:8-15",
    "cpu/format/inv": "config:23",
    "cpu/format/cmask": "config:24-31",
    "cpu/format/in_tx": "config:32",
    "cpu/format/ldlat": "config1:0-15",
    "cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "box/type": 17,
    "box/format/event": "config:0-3,32-35,60",
    "box/format/port": "config2:8-15",
    "box/format/filter": "config3:0-7",
    "box/events/mem-loads": "event=1",
    "box/events/traffic": "event=2,port=?",
    "box/events/energy": "event=3",
    "box/events/energy.scale": "2.3283064365386962890625e-10",
    "box/events/energy.unit": "Joules",
    "broken/type": "none",
}

GENERIC = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cache-references": (0, 2),
    "cache-misses": (0, 3),
    "branches": (0, 4),
    "branch-misses": (0, 5),
    "bus-cycles": (0, 6),
    "stalled-cycles-frontend": (0, 7),
    "idle-cycles-backend": (0, 8),
    "ref-cycles": (0, 9),
    "cpu-clock": (1, 0),
    "task-clock": (1, 1),
    "page-faults": (1, 2),
    "cs": (1, 3),
    "migrations": (1, 4),
    "minor-faults": (1, 5),
    "major-faults": (1, 6),
    "alignment-faults": (1, 7),
    "emulation-faults": (1, 8),
    "dummy": (1, 9),
    "bpf-output": (1, 10),
    "cgroup-switches": (1, 11),
    "L1-dcache-loads": (3, 0),
    "L1-icache-load-misses": (3, 0x10001),
    "LLC-store-misses": (3, 0x10102),
    "dTLB-prefetches": (3, 0x203),
    "iTLB-misses": (3, 0x10004),
    "branch-load-misses": (3, 0x10005),
    "node-stores": (3, 0x106),
    "l1d-miss-write": (3, 0x10100),
}


class Encoder:
    """On a sysfs of its own, which has no PMU until one is added."""

    def __init__(self, sysfs):
        self.sysfs = sysfs

    def add(self, files):
        write_tree(self.sysfs / "bus/event_source/devices", files)
        return self

    def arguments(self, text, cpu):
        return "encode", "--cpu", cpu, "--sysfs", self.sysfs, text

    def events(self, text, cpu=SKYLAKE):
        return pmuctl_json(*self.arguments(text, cpu))["events"]

    def event(self, text, cpu=SKYLAKE):
        (event,) = self.events(text, cpu)
        return event

    def refusal(self, text, cpu=SKYLAKE):
        done = pmuctl(*self.arguments(text, cpu), status=1)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def encoder(tmp_path):
    return Encoder(tmp_path)


def flags_of(event):
    return {key for key, value in event.items() if value is True}


def code_of(event):
    return event["type"], int(event["config"], 16)


def test_generic_names_have_the_kernels_numbers(encoder):
    assert {e["name"]: code_of(e) for e in encoder.events(",".join(GENERIC))} == GENERIC


def test_letter_case_does_not_matter_in_a_name(encoder):
    assert [code_of(e) for e in encoder.events("Page-Faults,llc-loads")] == [(1, 2), (3, 2)]


@pytest.mark.parametrize("text", ["LLC-prefetch-misses:k", "r1c2:uppD", "r1c2:IG", "cs:He"])
def test_perf_opens_the_same_attr(encoder, text):
    if not shutil.which("perf"):
        unavailable("perf is not installed")
    command = ["perf", "stat", "-vv", "-e", text, "true"]
    log = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S).stderr
    if "perf_event_attr:" not in log:
        pytest.skip("this perf shows no attr")
    shown = log.split("perf_event_attr:")[1].split("sys_perf_event_open")[0]
    attr = {key: int(value, 0) for key, value in re.findall(r"^  (\w+) +(\d\w*)", shown, re.M)}

    event = encoder.event(text)
    # On a hybrid host, perf puts one PMU's type in the upper half.
    assert code_of(event) == (attr.get("type", 0), attr.get("config", 0) & 0xFFFFFFFF)
    assert event["precise"] == attr.get("precise_ip", 0)
    for mode in ("user", "kernel", "hv", "host", "idle"):
        assert event[f"exclude{mode.title()}"] == attr.get(f"exclude_{mode}", 0), mode
    for flag in ("pinned", "exclusive"):
        assert event[flag] == attr.get(flag, 0), flag


@pytest.mark.parametrize("name", ["L1-icache-stores", "iTLB-prefetches", "branch-store-misses"])
def test_a_cache_event_that_perf_lacks_is_refused_and_not_suggested(encoder, name):
    refusal = encoder.refusal(name)
    assert "unknown event" in refusal and f"'{name}'" not in refusal


@pytest.mark.parametrize(
    "text, flags",
    [
        ("cycles", set()),
        ("cycles:u", {"excludeKernel", "excludeHv"}),
        ("cycles:k", {"excludeUser", "excludeHv"}),
        ("cycles:h", {"excludeUser", "excludeKernel"}),
        ("cycles:u:k", {"excludeHv"}),
        ("cycles:G", {"excludeHost"}),
        ("cycles:H", {"excludeGuest"}),
        ("cycles:GH", set()),
        ("cycles:IDe", {"excludeIdle", "pinned", "exclusive"}),
        ("cpu/event=1/u", {"excludeKernel", "excludeHv"}),
        ("{cycles:u}:k", {"excludeHv"}),
        ("perfevtsel/0x5100c0/", {"excludeKernel"}),
        ("perfevtsel/5200c0/", {"excludeUser"}),
        ("perfevtsel/0x5300c0/u", {"excludeKernel", "excludeHv"}),
        ("r5100c0", set()),
    ],
)
def test_modes_become_flags(encoder, text, flags):
    assert flags_of(encoder.event(text)) == flags


def test_each_p_adds_precision(encoder):
    assert [e["precise"] for e in encoder.events("cycles,r1:p,r2:ppp,r3:P")] == [0, 1, 3, 3]


def test_a_group_has_a_leader_and_shares_its_modifiers(encoder):
    events = encoder.events("cs, { cycles, cpu/event=0xc0, name=i/ }:u faults")
    assert [(e["name"], e.get("group"), e["excludeKernel"]) for e in events] == [
        ("cs", None, False),
        ("cycles", "cycles", True),
        ("i", "cycles", True),
        ("faults", None, False),
    ]


def test_one_event_in_two_groups_gets_two_names(encoder):
    for text, names in {
        "{cycles}:u": "cycles",
        "{cycles}:u,{cycles}:k,{cycles}:uk": "cycles:u cycles:k cycles:uk",
        "{cycles}:k,cycles": "cycles:k cycles",
        "cycles,{cycles}:k": "cycles cycles:k",
    }.items():
        assert [e["name"] for e in encoder.events(text)] == names.split()


def test_any_kind_of_event_takes_a_name(encoder):
    events = encoder.events("cs/name=a/,r1c2/name=b/u,perfevtsel/0x5300c0,name='c, d/e'/")
    assert [(e["name"], code_of(e)) for e in events] == [
        ("a", (1, 3)),
        ("b", (4, 0x1C2)),
        ("c, d/e", (4, 0xC0)),
    ]


@pytest.mark.parametrize(
    "cpu, text, config, register",
    [
        (CORE_2, "rc0", "0xc0", "0x5300c0"),
        (CORE_2, "cpu/event=0xa0,cmask=1,inv/u", "0x18000a0", "0x1d100a0"),
        (SKYLAKE, "cpu/event=0xc0,any/", "0x2000c0", "0x7300c0"),
        (ZEN_4, "cpu/event=0x1d0/", "0x1000000d0", "0x1005300d0"),
        (ZEN_4, "rc0:H", "0xc0", "0x200005300c0"),
        (CORTEX_A57, "r8", "0x8", None),
    ],
)
def test_the_register_is_known_without_a_pmu(encoder, cpu, text, config, register):
    event = encoder.event(text, cpu)
    assert (event["config"], event["perfevtsel"], event["warnings"]) == (config, register, [])


@pytest.mark.parametrize(
    "cpu, text, register, warning",
    [
        (CORE_2, "r5100c0", "0x5300c0", "ignores USR and OS"),
        (CORE_2, "perfevtsel/0x5b00c0/", "0x5300c0", "drops sel_pc"),
        (CORE_2, "cpu/event=0xc0,pc/", "0x5300c0", "drops sel_pc"),
        (CORE_2, "perfevtsel/0x7300c0/", "0x7300c0", "lacks AnyThread"),
        (CORE_2, "r1000000c0", "0x5300c0", "drops sel_in_tx "),
        (SKYLAKE, "r2000000c0", "0x2005300c0", "sel_in_txcp unless the processor has TSX"),
        (SKYLAKE, "r4000000c0", "0x5300c0", "drops sel_adaptive_pebs"),
        (SKYLAKE, "r8000000c0", "0x5300c0", "drops sel_branch_counter"),
        (SKYLAKE, "r10000000c0", "0x10005300c0", "sel_eq unless"),
        (SKYLAKE, "r20000000c0", "0x5300c0", "drops sel_rdpmc_user_disable"),
        (SKYLAKE, "r100000000c0", "0x100005300c0", "sel_unit_mask2 unless"),
        (SKYLAKE, "r80000000000000c0", "0x5300c0", "reserved bits 0x8000000000000000"),
        (ZEN_4, "r2000c0", "0x5300c0", "reserved bits 0x200000"),
        (ZEN_4, "r100000000c0", "0x5300c0", "drops sel_guest_only"),
        (ZEN_4, "r200000000c0", "0x5300c0", "drops sel_host_only"),
        (CORE_2, "task-clock:u", None, "user and kernel mode alike"),
        (CORE_2, "cs:u", None, "always read 0"),
        (CORE_2, "page-faults:H", None, "H has no effect"),
        (CORE_2, "page-faults:I", None, "I has no effect"),
        (CORE_2, "page-faults:uh", None, "h has no effect"),
        (CORE_2, "page-faults:h", None, "always read 0"),
        (CORE_2, "cpu/event=0xc0,period=9/", "0x5300c0", "period= is for sampling"),
        (CORE_2, "cycles/freq=99/", None, "freq= is for sampling"),
        (CORE_2, "{cycles}:S", None, "S is for the perf tool"),
    ],
)
def test_what_would_have_no_effect_is_warned_of(encoder, cpu, text, register, warning):
    event = encoder.event(text, cpu)
    assert event["perfevtsel"] == register
    assert [warning in message for message in event["warnings"]] == [True], event["warnings"]


def test_sysfs_decides_which_optional_bits_are_kept(encoder):
    kept, dropped = encoder.add(PMUS).events("r1000000c0,r10000000c0")
    assert (kept["perfevtsel"], kept["warnings"]) == ("0x1005300c0", [])
    assert dropped["perfevtsel"] == "0x5300c0" and "drops sel_eq (" in dropped["warnings"][0]


def test_a_term_is_spread_over_split_bit_ranges(encoder):
    event = encoder.add(PMUS).event("box/event=0x1a5,port=7/")
    assert (event["pmu"], event["type"], event["perfevtsel"]) == ("box", 17, None)
    assert (event["config"], event["config2"]) == ("0x1000000a00000005", "0x700")


@pytest.mark.parametrize(
    "text, latency",
    [("mem-loads", "0x3"), ("cpu/mem-loads,ldlat=30/", "0x1e"), ("cpu/ldlat=4,mem-loads/", "0x4")],
)
def test_a_term_overrides_the_alias_of_the_core_pmu(encoder, text, latency):
    event = encoder.add(PMUS).event(text)
    assert (event["pmu"], event["config"], event["config1"]) == ("cpu", "0x1cd", latency)


def test_an_alias_brings_its_scale_and_unit(encoder):
    event = encoder.add(PMUS).event("energy")
    assert (code_of(event), event["scale"], event["unit"]) == ((17, 3), 2**-32, "Joules")


def test_an_alias_may_demand_a_term(encoder):
    assert "needs a value for port=" in encoder.add(PMUS).refusal("box/traffic/")
    assert encoder.event("box/traffic,port=1/")["config2"] == "0x100"


@x86_only
@pytest.mark.parametrize(
    "cpu, text, register, second",
    [
        (CORE_2, "RS_UOPS_DISPATCHED:c=1:i=1:u", "0x1d100a0", "0x0"),
        (SKYLAKE, "inst_retired.any_p", "0x5300c0", "0x0"),
        (CORE_2, "spr::MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30", "0x5301cd", "0x1e"),
        (ZEN_4, "RETIRED_FUSED_INSTRUCTIONS", "0x1005300d0", "0x0"),
    ],
)
def test_a_libpfm4_name_is_encoded_for_the_model_asked(encoder, cpu, text, register, second):
    event = encoder.event(text, cpu)
    assert (event["perfevtsel"], event["config1"]) == (register, second)


@x86_only
def test_a_libpfm4_event_counts_guests_unless_told_otherwise(encoder):
    events = encoder.events(",".join(f"INST_RETIRED:ANY_P{end}" for end in ("", ":H", ":mh=1")))
    assert [e["excludeGuest"] for e in events] == [False, True, True]


@x86_only
@pytest.mark.parametrize(
    "text, meant",
    [
        ("INST_RETRIED:ANY_P", "INST_RETIRED:ANY_P"),
        ("INST_RETIRED:ANYP", "ANY_P"),
        ("croe::INST_RETIRED", "core"),
        ("core::RS_UOPS_DISPACHED", "RS_UOPS_DISPATCHED"),
    ],
)
def test_a_typo_in_a_libpfm4_name_gets_a_suggestion(encoder, text, meant):
    assert f"did you mean '{meant}'?" in encoder.refusal(text)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("cylces", "did you mean 'cycles'?"),
        ("LLC-load-mises", "did you mean 'LLC-load-misses'?"),
        ("mem-laods", "did you mean 'mem-loads'?"),
        ("cpu/evnet=1/", "did you mean 'event'?"),
        ("perfevsel/1/", "did you mean 'perfevtsel'?"),
        ("gpu_mesh/event=1/", "no PMU 'gpu_mesh'"),
        ("cycles/cmask=1/", "an event, not a PMU"),
        ("cpu/event=256/", "8 bits"),
        ("box/event=0x200/", "9 bits"),
        ("cpu/event=c0/", "write hexadecimal with 0x"),
        ("box/filter=1/", "needs config3"),
        ("box/energy,mem-loads/", "two events"),
        ("broken/event=1/", "cannot read the PMU"),
        ("cpu//", "no event is named"),
        ("cpu/event=1,name=/", "name= needs a value"),
        ("perfevtsel/0x10000000000000000/", "64-bit hexadecimal"),
        ("perfevtsel/0xc0/", "neither user nor kernel"),
        ("perfevtsel/0x5100c0/k", "neither user nor kernel"),
        ("page-faults:G", "leave out G"),
        ("{cycles,cs}:G", "cs: the kernel cannot tell guests"),
        ("cpu-clock:h", "leave out h"),
        ("cycles:z", "not a modifier"),
        ("cycles:pppp", "ppp"),
        ("cpu/event=1", "closing '/'"),
        ("cpu/name='x/", "closing quote"),
        ("{cycles", "without a '}'"),
        ("cycles}", "without a '{'"),
        ("{cs,{cycles}}", "do not nest"),
        ("{}", "empty"),
        (" , ", "no event is given"),
    ],
)
def test_a_refusal_names_its_cause(encoder, text, cause):
    assert cause in encoder.add(PMUS).refusal(text)


def test_every_bad_event_is_reported(encoder):
    done = pmuctl(*encoder.arguments("cycles", SKYLAKE), "cylces", "instrctions", status=1)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == ["cylces", "instrctions"]
    assert done.stdout == ""


def test_a_list_has_limits(encoder):
    assert len(encoder.events("cs," * 256)) == 256
    assert "more than 256 events" in encoder.refusal("cs," * 257)
    assert "more than 32 terms" in encoder.refusal(f"cpu/{'inv,' * 33}/")
    assert "longer than 1024 bytes" in encoder.refusal("x" * 1025)
