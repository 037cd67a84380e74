"""perf's event language, searching for names, and both over the socket."""

import json
import os
import re
import subprocess

import pytest

from support.harness import pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES, pmu_files
from support.perfmon import perfmon_directory

IMC = {"event": "config:0-7", "umask": "config:8-15", "thresh": "config:24-31"}
READS = {"reads": "event=0x04,umask=0x03", "reads.scale": "6.103515625e-5", "reads.unit": "MiB"}


@pytest.fixture
def tree(tmp_path):
    files = MACHINES["skylake"][0] | {"devices/system/cpu/online": 0}
    files |= {"bus/event_source/devices/cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
    for number in (0, 1, 10):
        files |= pmu_files(f"uncore_imc_{number}", 20 + number, IMC, READS, cpumask=0)
    files |= pmu_files("uncore_imc_free_running_0", 19, IMC, cpumask=0)
    files |= pmu_files("odd", 18, IMC, {"level": "event=1", "level.snapshot": 1}, cpumask=0)
    for number, name in enumerate(["sched/sched_switch", "sched/sched_waking", "irq/softirq_exit"]):
        files[f"kernel/tracing/events/{name}/id"] = 300 + number
    return write_tree(tmp_path, files | {"kernel/tracing/events/sched/enable": 0})


def encode(tree, text):
    return pmuctl_json("encode", "--sysfs", tree, text)["events"]


def perfs_attr(tree, text):
    """The first attr that perf tries. It prints only what is not 0."""
    environment = dict(os.environ, SYSFS_PATH=str(tree), PERF_CPUID="GenuineIntel-6-55-4")
    command = ["perf", "stat", "-vv", "-e", text, "true"]
    output = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    block = output.split("perf_event_attr:\n")[1].split("----")[0]
    fields = re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(\w+)", block, re.M)
    return {name: int(value, 0) for name, value in fields if value[0].isdigit()}


@x86_only
@pytest.mark.parametrize(
    "text",
    [
        "cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc000001/u",
        "cpu/event=0xc6,umask=1,frontend=0x11/k",
        "cpu/config=0x1c0,config1=5,config2=7/",
        "cpu/event=0xa0,cmask=1,inv,edge,any/",
        "cpu/r1c2/",
        "r1c2:uD",
        "cpu/mem-loads/pp",
        "mem-loads:u",
        "cycles:kh",
        "cycles:G",
        "instructions:I",
        "cpu/event=0xc0,period=100003,name=x/",
        "L1-dcache-load-misses",
        "LLC-stores:u",
        "4:0xc0",
        "1:2:u",
        "mem:0x1000",
        "mem:0x1000:x",
        "mem:4096/8:w:u",
        "mem:0x1000/1:rw",
        "mem:0x1000:k",
        "uncore_imc_1/reads,thresh=2/",
    ],
)
def test_an_event_asks_what_perf_would(tree, text):
    theirs = perfs_attr(tree, text)
    (ours,) = encode(tree, text)
    for key in ("config", "config1", "config2"):
        assert int(ours[key], 16) == theirs.get(key, 0), key
    flags = {"type": "type", "excludeUser": "exclude_user", "excludeKernel": "exclude_kernel"}
    flags |= {"excludeHv": "exclude_hv", "excludeHost": "exclude_host", "pinned": "pinned"}
    flags |= {"excludeIdle": "exclude_idle", "precise": "precise_ip", "breakpointType": "bp_type"}
    assert {a: ours.get(a, 0) for a in flags} == {a: theirs.get(b, 0) for a, b in flags.items()}


@pytest.mark.parametrize(
    "text, source",
    [
        ("cycles", "generic"),
        ("r1c2", "text"),
        ("MEM-LOADS", "sysfs"),
        ("l1d.replacement", "builtIn"),
        pytest.param("BR_INST_RETIRED:NEAR_CALL", "libpfm4", marks=x86_only),
        ("sched:sched_switch", "tracefs"),
    ],
)
def test_encode_says_where_a_name_came_from(tree, text, source):
    assert [event["source"] for event in encode(tree, text)] == [source]


def test_the_tables_come_after_sysfs_and_before_libpfm4(tree):
    write_tree(tree, {"bus/event_source/devices/cpu/events/BACLEARS": "event=0x77"})
    output = pmuctl(
        "encode", "--sysfs", tree, "--tables", perfmon_directory(), "baclears", "BACLEARS.ANY"
    )
    assert [line.split("0x53")[1][4:].strip() for line in output.stdout.splitlines()[1:]] == [
        "sysfs",
        "tables: skylakex_core.json",
    ]


@pytest.mark.parametrize(
    "text", ["uncore_imc/reads/", "imc/reads/", "uncore_imc_?*/reads/", "reads"]
)
def test_an_uncore_event_is_each_instances(tree, text):
    text = text.replace("_?*", "_[0-9]*")
    assert [(e["pmu"], e["type"], e["scale"], e["unit"]) for e in encode(tree, text)] == [
        (f"uncore_imc_{number}", 20 + number, 2**-14, "MiB") for number in (0, 1, 10)
    ]


@x86_only
def test_libpfm4s_uncore_names_find_their_pmus(tree):
    def pmus(text):
        return [(event["pmu"], event["config"]) for event in encode(tree, text)]

    assert pmus("skx_unc_imc1::UNC_M_CAS_COUNT:WR") == [("uncore_imc_1", "0xc04")]
    assert pmus("uncore_imc_0/UNC_M_CAS_COUNT:RD/") == [("uncore_imc_0", "0x304")]
    assert len(pmus("UNC_M_CAS_COUNT:RD")) == 3


def test_a_tracepoint_glob_is_one_event_for_each_match(tree):
    events = encode(tree, "{cs,sched:*:u},*:softirq_e?it")
    assert [(e["name"], e["type"], e["config"], e["group"]) for e in events[1:]] == [
        ("sched:sched_switch:u", 2, hex(300), "cs"),
        ("sched:sched_waking:u", 2, hex(301), "cs"),
        ("irq:softirq_exit", 2, hex(302), None),
    ]


def test_a_glob_of_tracepoints_can_lead_a_group(tree):
    for text, count in ("{sched:*,cs}", 3), ("{sched:*}", 2):
        assert [event["group"] for event in encode(tree, text)] == ["sched:sched_switch"] * count


@pytest.mark.parametrize(
    "text, cause",
    [
        ("sched:sched_swich", "did you mean 'sched:sched_switch'?"),
        ("sched:enable", "unknown event"),
        ("..:events", "unknown event"),
        ("mem:here", "not an address"),
        ("mem:0x10:wx", "not both"),
        ("mem:0x10/0", "not a length"),
        ("uncore_imc/raeds/", "did you mean 'reads'?"),
        ("uncore_icm/reads/", "did you mean 'uncore_imc'?"),
        ("odd/level/", "not a count"),
        ("duration_time", "in a Metric="),
        ("WALK_COMPLETED", "'ITLB_MISSES.WALK_COMPLETED', "),
        ("L1D.REPLACED", "L1D.REPLACEMENT"),
    ],
)
def test_a_wrong_name_gets_the_cause_or_the_nearest_ones(tree, text, cause):
    assert cause in pmuctl("encode", "--sysfs", tree, text, status=1).stderr


def listed(*arguments):
    return {entry["name"]: entry for entry in pmuctl_json("list", *arguments)["events"]}


def test_list_searches_names_and_descriptions():
    options = ["--cpu", "GenuineIntel-6-97", "--tables", perfmon_directory()]
    found = listed(*options, "MISPREDICTED", "conditional")
    assert found["BR_MISP_RETIRED.COND"]["pmus"] == ["cpu_core", "cpu_atom"]
    for entry in found.values():
        text = (entry["name"] + entry["description"]).lower()
        assert "mispredicted" in text and "conditional" in text
    assert {name[:9] for name in listed(*options, "int_misc.*")} == {"INT_MISC."}


def test_every_listed_event_encodes(tree):
    entries = listed("--sysfs", tree).values()
    events = [entry["name"] for entry in entries if entry["countable"] and entry["kind"] == "event"]
    assert {"uncore_imc/reads/", "sched:sched_waking", "mem-loads", "cycles"} <= set(events)
    for start in range(0, len(events), 200):
        pmuctl("encode", "--sysfs", tree, *events[start : start + 200])


def test_list_marks_what_this_host_can_count(hierarchy):
    found = listed()
    perf = subprocess.run("perf stat -x, -e instructions true".split(), capture_output=True)
    assert found["instructions"]["countable"] == perf.stderr[:1].isdigit()
    assert found["page-faults"]["countable"] is True
    foreign = listed("--cpu", "GenuineIntel-6-F", "cycles")["cycles"]
    assert (foreign["countable"], foreign["reason"]) == (False, "it is another processor's")
    assert pmuctl("list", "minor-f").stdout.splitlines()[1].split()[:2] == ["yes", "minor-faults"]


def test_a_search_without_a_match_fails_with_the_nearest_names():
    assert "did you mean 'page-faults'?" in pmuctl("list", "page-fualts", status=1).stderr
    assert "longer than 256" in pmuctl("list", "x" * 257, status=1).stderr


def test_the_socket_gives_what_pmuctl_does(daemon, tree):
    daemon.start("--sysfs", tree, "--tables", perfmon_directory())
    options = ["--sysfs", tree, "--tables", perfmon_directory()]
    text = "{cycles,BACLEARS.ANY}:u,imc/reads/,mem:0x10:w"
    assert daemon.call("io.pmud.events.Encode", events=text) == pmuctl_json(
        "encode", *options, text
    )
    other = {"cpu": "GenuineIntel-6-97", "pattern": "topdown"}
    assert daemon.call("io.pmud.events.List", **other) == json.loads(
        pmuctl(
            "list", "-j", "--tables", perfmon_directory(), "--cpu", other["cpu"], "topdown"
        ).stdout
    )
    client = daemon.connect()
    refusal = client.call("io.pmud.events.Encode", {"events": "BACLAERS.ANY"})
    assert refusal["error"] == "io.pmud.events.InvalidEvent"
    assert "did you mean 'BACLEARS.ANY'?" in refusal["parameters"]["reason"]
    for parameters in ({"cpu": "Pentium"}, {"pattern": "x" * 257}):
        reply = client.call("io.pmud.events.List", parameters)
        assert reply["parameters"] == {"parameter": next(iter(parameters))}


@x86_only
def test_a_whole_config_does_not_erase_the_terms_before_it(tree):
    text = "cpu/event=0xc0,config=0x100/"
    assert int(encode(tree, text)[0]["config"], 16) == perfs_attr(tree, text)["config"] == 0x1C0


@x86_only
@pytest.mark.parametrize("with_tables", [False, True])
def test_a_vendors_modifiers_mean_the_same_from_any_source(tree, with_tables):
    options = ["--tables", perfmon_directory()] if with_tables else []
    names = ["UOPS_ISSUED.ANY" + rest for rest in (":c=1:e", ":e:c1", ":c1:e1:SUP", ":c1:i1:USER")]
    events = pmuctl_json("encode", "--sysfs", tree, *options, *names)["events"]
    assert [e["perfevtsel"] for e in events] == ["0x157010e", "0x157010e", "0x156010e", "0x1d1010e"]
    assert "exclusive" not in pmuctl("encode", "--sysfs", tree, *options, *names).stdout


def test_a_socket_has_no_user_mode(tree):
    done = pmuctl("encode", "--sysfs", tree, "uncore_imc/reads/u", status=1)
    assert "cannot tell user mode" in done.stderr


def test_a_preset_keeps_its_events_beside_restricted_ones_of_their_names(tree, tmp_path):
    lines = ["[Match]", "Unit=a", "[Count]", "Events={cycles,instructions}:u", "Preset=basic"]
    lines += ["Events={page-faults}:k"]
    lines += ['Metric=own = instructions / "cycles:u"']
    (tmp_path / "p.conf").write_text("\n".join(lines))
    done = pmuctl("check", "--sysfs", tree, tmp_path / "p.conf")
    assert done.stderr == ""
    names = re.findall(r"^  ((?:cycles|instructions)\S*)", done.stdout, re.M)
    assert sorted(names) == ["cycles", "cycles:ukh", "instructions", "instructions:ukh"]
    assert "page-faults:ukh" in done.stdout
