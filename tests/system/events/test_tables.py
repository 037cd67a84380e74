"""Intel's tables: every event against perf and libpfm4, and the forms that other models use."""

import json
import os
import re
import subprocess
import sys

import pytest

from support.built import find_strings
from support.harness import BUILD, PMUCTL, pmuctl, pmuctl_json, write_tree
from support.machines import CORE_2, MACHINES, pmu_files, tables, x86
from support.perfmon import ADL_BIG, ADL_SMALL, SKX, SPR, built_in, encode, published, words

# Where libpfm4 4.13 and Intel's tables disagree. pmud follows the tables, as perf does.
LIBPFM_DIFFERS = {
    "skx": {
        "UOPS_RETIRED.STALL_CYCLES": "it has the unit mask of an older table",
        "UOPS_RETIRED.TOTAL_CYCLES": "it has the unit mask and the threshold of an older table",
    },
    "spr": {
        "INST_RETIRED.ANY": "it has 0x01c0, for which Linux does not use the fixed counter",
        "CPU_CLK_UNHALTED.THREAD": "it has the pseudo-code 0x0200, which Linux does not map",
        "TOPDOWN.BACKEND_BOUND_SLOTS": "it has event 0 in place of 0xa4",
        "TOPDOWN.BAD_SPEC_SLOTS": "it has event 0 in place of 0xa4, which makes it slots",
        "TOPDOWN.BR_MISPREDICT_SLOTS": "it has event 0 in place of 0xa4",
        "TOPDOWN.MEMORY_BOUND_SLOTS": "it has event 0 in place of 0xa4",
        "INT_MISC.UNKNOWN_BRANCH_CYCLES": "it has the MSR's value as the unit mask",
        "UOPS_RETIRED.MS": "it has the MSR's value as the unit mask",
        "ARITH.IDIV_ACTIVE": "it lacks the threshold",
        "ARITH.INT_DIVIDER_ACTIVE": "it lacks the threshold",
        "EXE.AMX_BUSY": "it takes the code 0xb7 for an offcore response, and adds an MSR value",
        "MEM_TRANS_RETIRED.STORE_SAMPLE": "it adds the unit mask of the loads",
    },
}

ASK_LIBPFM = """
import ctypes as c, json, sys
class Argument(c.Structure):
    _fields_ = [("codes", c.POINTER(c.c_uint64)), ("text", c.c_void_p), ("size", c.c_size_t),
                ("count", c.c_int), ("index", c.c_int)]
pfm, found = c.CDLL("libpfm.so.4"), {}
pfm.pfm_initialize()
for name in sys.argv[2:]:
    codes = (c.c_uint64 * 4)()
    argument = Argument(codes, None, c.sizeof(Argument), 4, 0)
    text = f"{sys.argv[1]}::{name}".encode()
    if not pfm.pfm_get_os_event_encoding(text, 9, 0, c.byref(argument)):
        found[name] = codes[:2]
print(json.dumps(found))
"""


def ask_libpfm(model, names):
    """The register and the MSR value of each name that it has."""
    environment = dict(os.environ, LIBPFM_ENCODE_INACTIVE="1")
    command = [sys.executable, "-c", ASK_LIBPFM, model, *names]
    return json.loads(subprocess.check_output(command, env=environment))


def encode_table(table):
    return encode(table[0], published(table), "--tables", tables(), pmu=table[2])


@pytest.mark.parametrize("table", [SKX, SPR, ADL_BIG, ADL_SMALL], ids=lambda table: table[1][:24])
def test_every_published_event_encodes_from_its_own_table(table):
    ours = encode_table(table)
    assert set(ours) == set(published(table))
    for name, event in published(table).items():
        assert ours[name]["origin"].endswith(table[1])
        if "Fixed" not in event["Counter"]:
            code, mask = (int(event[key].split(",")[0], 16) for key in ("EventCode", "UMask"))
            assert words(ours[name])[0] & 0xFFFF == mask << 8 | code, name
            assert words(ours[name])[1] == int(event["MSRValue"], 16), name


@x86
def test_skylake_servers_events_are_what_perf_opens(tmp_path):
    tree = write_tree(tmp_path, MACHINES["skylake"][0] | {"devices/system/cpu/online": 0})
    environment = dict(os.environ, SYSFS_PATH=str(tree), PERF_CPUID=SKX[0])
    known = subprocess.check_output(["perf", "list", "--raw-dump", "--deprecated"], env=environment)
    names = [name for name in published(SKX) if name.lower().encode() in known.split()]
    environment.update(
        LD_PRELOAD=str(BUILD / "tests/programs/mock-counting-pmu.so"),
        STAND_IN_SCRIPT=os.devnull,
        STAND_IN_LOG=str(tmp_path / "log"),
    )
    subprocess.run(["perf", "stat", "-e", ",".join(names), "true"], env=environment, stderr=-3)
    opened = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    ours = encode(SKX[0], names, "--tables", tables(), "--sysfs", tree)
    assert len(opened) == len(names) > 450
    assert [words(ours[name]) for name in names] == [[a["config"], a["config1"]] for a in opened]


@x86
@pytest.mark.parametrize("table, model", [(SKX, "skx"), (SPR, "spr"), (ADL_BIG, "spr")])
def test_libpfm4_agrees_but_where_it_is_known_not_to(table, model):
    ours = encode_table(table)
    theirs = ask_libpfm(model, ours)
    assert len(theirs) > 250
    # An event of a fixed counter has no such register, so there the code alone is compared.
    registers = {n: e["perfevtsel"] or hex(words(e)[0] | 0x530000) for n, e in ours.items()}
    differing = {n for n in theirs if theirs[n] != [int(registers[n], 16), words(ours[n])[1]]}
    assert differing == set(LIBPFM_DIFFERS[model]) & set(ours)


@x86
def test_libpfm4s_wrong_codes_are_mended_without_the_tables():
    ours = encode_table(SPR)
    for spelling in (".", ":"):
        names = {name.replace(".", spelling): name for name in LIBPFM_DIFFERS["spr"]}
        mended = encode(SPR[0], names)
        assert {names[n]: words(e) for n, e in mended.items()} == {
            name: words(ours[name]) for name in names.values()
        }


@pytest.mark.parametrize("table", [SKX, SPR, ADL_BIG, ADL_SMALL], ids=lambda table: table[1][:24])
def test_the_presets_events_are_intels(table):
    ours = {
        name: words(event) for name, event in built_in(table[0], table[2]).items() if "." in name
    }
    theirs = encode_table(table)
    assert len(ours) > 8
    assert ours == {name: words(theirs[name]) for name in ours}


@x86
@pytest.mark.parametrize(
    "cpu",
    [f"GenuineIntel-6-{model}" for model in "1A 2A 3A 3C 3D 6A 7E 1C 37 5C 96 BE".split()]
    + ["AuthenticAMD-23-1", "AuthenticAMD-23-31", "AuthenticAMD-25-1"],
)
def test_the_presets_events_are_what_perf_opens(cpu, tmp_path):
    tree = MACHINES["zen4" if "AMD" in cpu else "skylake"][0] | {"devices/system/cpu/online": 0}
    ours = built_in(cpu, "cpu")
    environment = dict(os.environ, SYSFS_PATH=str(write_tree(tmp_path, tree)))
    environment.update(PERF_CPUID=f"{cpu}-0" if "Intel" in cpu else cpu)
    known = subprocess.check_output(["perf", "list", "--raw-dump"], env=environment).split()
    names = [name for name in ours if name.lower().encode() in known and re.search("[._]", name)]
    if not names:
        pytest.skip("this perf does not know the model")
    environment.update(
        LD_PRELOAD=str(BUILD / "tests/programs/mock-counting-pmu.so"),
        STAND_IN_SCRIPT=os.devnull,
        STAND_IN_LOG=str(tmp_path / "log"),
    )
    subprocess.run(["perf", "stat", "-e", ",".join(names), "true"], env=environment, stderr=-3)
    opened = [json.loads(line)["config"] for line in (tmp_path / "log").read_text().splitlines()]
    assert dict(zip(names, opened)) == {name: words(ours[name])[0] for name in names}


# The glob by which a row of pmuctl's built-in table names its processors.
CPU_PATTERN = (
    r"^(?:(?:@\()?(?:GenuineIntel|AuthenticAMD)[\w|)-]*-[\w@(|)?*\[\]-]+|0x(?:\*|0{8}41\S+))$"
)


def test_the_presets_of_every_known_type_of_core_compile():
    patterns = find_strings(CPU_PATTERN, PMUCTL)
    assert len(patterns) > 25
    for pattern in patterns:
        cpu = re.sub(r"@\(([^|)]*)[^)]*\)", r"\1", pattern)
        cpu = re.sub(r"\[(.)[^]]*\]|[?*]", lambda m: m[1] or "1", cpu)
        cpu += "-1" * (cpu.count("-") == 1)
        presets = pmuctl_json("list", "--cpu", cpu, "preset")["events"]
        assert [entry["name"] for entry in presets if entry["kind"] == "preset"] == [
            *("basic", "cache", "branch", "tlb", "topdown")
        ]
        reasons = {entry["name"]: entry["reason"] for entry in presets}
        assert "no events" not in reasons["basic"] + reasons["branch"], cpu


HEADER = "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name"
NEWER = "GenuineIntel-6-C5"


def event(name, code="0x00", mask="0x00", counter="0,1,2,3", **more):
    return {"EventName": name, "EventCode": code, "UMask": mask, "Counter": counter, **more}


@pytest.fixture
def made(tmp_path):
    """A checkout in the forms of the oldest and the newest models."""
    rows = [
        HEADER,
        "GenuineIntel-6-55-[01234],V1,/A/early.json,core,,,",
        "GenuineIntel-6-55-[56789ABCDEF],V1,/A/late.json,core,,,",
        "GenuineIntel-6-55-[56789ABCDEF],V1,/A/uncore.json,uncore,,,",
        "GenuineIntel-6-1C,V1,/A/old.json,core,,,",
        "GenuineIntel-6-2A,V1,/A/missing.json,core,,,",
        f"{NEWER},V1,/B/small.json,hybridcore,0x20,0x000003,Atom",
        f"{NEWER},V1,/B/early.json,hybridcore,0x20,0x000002,LowPower_Atom",
        f"{NEWER},V1,/B/big.json,hybridcore,0x40,0x000003,Core",
        "GenuineIntel-18-1,V1,/B/small.json,hybridcore,0x20,0x000005,Atom",
        "GenuineIntel-18-1,V1,/B/big.json,hybridcore,0x40,0x000005,Core",
    ]
    offcore = "OFFCORE_RESPONSE:request=READS:response=ANY"
    files = {
        "A/early.json": [event("SAME.NAME", "0x11", "0x01")],
        "A/late.json": [
            event("SAME.NAME", "0x22", "0x02"),
            event(offcore, "0xB7, 0xBB", "0x01", MSRIndex="0x1a6,0x1a7", MSRValue="0x3FFFC00001 "),
        ],
        "A/uncore.json": [
            event("UNC_M_READS.ALL", "0x04", "0x03", Unit="iMC"),
            event("UNC_M_WIDE", "0x35", "0x01", Unit="iMC", UMaskExt="0xC816"),
            event("UNC_M_CLOCK", counter="FIXED", Unit="iMC", CounterType="FIXED"),
            event("UNC_M_FREE", Unit="iMC", CounterType="FREERUN"),
            event("UNC_UPI_FLITS", "0x02", "0x0f", Unit="UPI LL"),
        ],
        "B/early.json": [event("SAME.NAME", "0x11", "0x01")],
        "B/big.json": [
            event("SAME.NAME", "0xc4", "0x01", UMaskExt="0x01"),
            event("EXACTLY.TWO", "0xb1", "0x01", CounterMask="2", Equal="1"),
        ],
        "B/small.json": [
            event("SAME.NAME", "0xc4", "0x7e"),
            event("TOPDOWN_BAD_SPECULATION.ALL", mask="0x05", counter="36"),
            event("TOPDOWN_FE_BOUND.ALL", mask="0x06", counter="37"),
            event("TOPDOWN_RETIRING.ALL", mask="0x07", counter="Fixed counter 6"),
        ],
    }
    texts = {name: json.dumps({"Header": {}, "Events": events}) for name, events in files.items()}
    texts["A/old.json"] = json.dumps(
        [
            event(name, "0xA", "0x0", f"Fixed counter {number + 1}")
            for number, name in enumerate(
                ["INST_RETIRED.ANY", "CPU_CLK_UNHALTED.CORE", "CPU_CLK_UNHALTED.REF"]
            )
        ]
    )
    return write_tree(tmp_path / "perfmon", texts | {"mapfile.csv": "\n".join(rows)})


def parts(made, cpu, text, *options):
    events = pmuctl_json("encode", "--cpu", cpu, "--tables", made, *options, text)["events"]
    return {event["pmu"]: int(event["config"], 16) for event in events}


@pytest.mark.parametrize(
    "cpu, text, expected",
    [
        ("GenuineIntel-6-55-4", "SAME.NAME", {"cpu": 0x0111}),
        ("GenuineIntel-6-55", "same.name", {"cpu": 0x0111}),
        ("GenuineIntel-6-55-B", "SAME.NAME", {"cpu": 0x0222}),
        ("GenuineIntel-6-55-7", "SAME.NAME:c4:i1:e1", {"cpu": 0x04840222}),
        ("GenuineIntel-6-55-7", "SAME:NAME:c=4:i=1", {"cpu": 0x04800222}),
        ("GenuineIntel-6-55-7", "cpu/SAME.NAME,cmask=4/", {"cpu": 0x04000222}),
        ("GenuineIntel-6-55-7", "SAME.NAME/umask=0xf0/", {"cpu": 0xF022}),
        ("GenuineIntel-6-55-7", "OFFCORE_RESPONSE:request=READS:response=ANY", {"cpu": 0x01B7}),
        ("GenuineIntel-6-55-7", "offcore_response.reads.any:u", {"cpu": 0x01B7}),
        ("GenuineIntel-6-1C", "INST_RETIRED.ANY", {"cpu": 0x00C0}),
        ("GenuineIntel-6-1C", "CPU_CLK_UNHALTED.CORE", {"cpu": 0x003C}),
        ("GenuineIntel-6-1C", "CPU_CLK_UNHALTED.REF", {"cpu": 0x0300}),
        (
            NEWER,
            "SAME.NAME",
            {"cpu_core": 1 << 40 | 0x01C4, "cpu_atom": 0x7EC4, "cpu_lowpower": 0x111},
        ),
        (NEWER, "EXACTLY.TWO", {"cpu_core": 1 << 36 | 0x020001B1}),
        (NEWER, "cpu_atom/TOPDOWN_BAD_SPECULATION.ALL/", {"cpu_atom": 0x0073}),
        (NEWER, "cpu_atom/TOPDOWN_FE_BOUND.ALL/", {"cpu_atom": 0x019C}),
        (NEWER, "cpu_atom/TOPDOWN_RETIRING.ALL/", {"cpu_atom": 0x02C2}),
        ("GenuineIntel-18-1", "SAME.NAME", {"cpu_core": 1 << 40 | 0x01C4, "cpu_atom": 0x7EC4}),
    ],
)
def test_each_form_of_the_tables_is_read(made, cpu, text, expected):
    assert parts(made, cpu, text) == expected


def test_a_kernel_that_would_drop_the_second_unit_mask_refuses_the_event(made, tmp_path):
    def tree(name, umask):
        files = pmu_files("cpu", 4, CORE_2 | {"umask": umask})
        return "--sysfs", write_tree(tmp_path / name, files)

    assert parts(made, NEWER, "SAME.NAME", *tree("new", "config:8-15,40-47")) == {
        "cpu": 1 << 40 | 0x01C4
    }
    options = ["--cpu", NEWER, "--tables", made, *tree("old", "config:8-15")]
    assert "second unit mask" in pmuctl("encode", *options, "SAME.NAME", status=1).stderr


def test_an_uncore_name_goes_to_each_instance_of_its_unit(made, tmp_path):
    formats = {"event": "config:0-7", "umask": "config:8-15,32-57"}
    files = pmu_files("uncore_imc_free_running_0", 22, formats, cpumask=0)
    for number in (0, 1):
        files |= pmu_files(f"uncore_imc_{number}", 20 + number, formats, cpumask=0)
    where = [made, "GenuineIntel-6-55-7"]
    options = ["--sysfs", write_tree(tmp_path / "sys", files)]
    both = ["uncore_imc_0", "uncore_imc_1"]
    assert parts(*where, "UNC_M_READS.ALL", *options) == dict.fromkeys(both, 0x0304)
    assert parts(*where, "imc_1/UNC_M_WIDE/", *options) == {both[1]: 0xC816 << 32 | 0x0135}
    assert parts(*where, "unc_m_clock", *options) == dict.fromkeys(both, 0xFF)
    for name, cause in [("UNC_M_FREE", "free-running"), ("UNC_UPI_FLITS", "uncore_upi PMU")]:
        done = pmuctl("encode", "--tables", made, "--cpu", where[1], *options, name, status=1)
        assert cause in done.stderr


def test_tables_work_as_windows_saves_them(made):
    for name in ("mapfile.csv", "A/early.json"):
        text = (made / name).read_text().rstrip().replace(",V1,", " , V1 , ")
        (made / name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert parts(made, "genuineintel-6-55-4", "SAME.NAME") == {"cpu": 0x0111}


@pytest.mark.parametrize(
    "file, text, cause",
    [
        ("A/early.json", '{"Events": [\n{"EventName": }]}', "A/early.json:2: "),
        ("A/early.json", "{}", "no array of Events"),
        ("A/early.json", json.dumps([event("X.Y", "zz")]), "event 1: EventCode 'zz' is not a"),
        ("A/early.json", json.dumps([event("X.Y", "0x100")]), "does not fit"),
        ("A/early.json", "[" * 100000, "A/early.json:1: "),
        ("mapfile.csv", f"{HEADER}\nnonsense", "mapfile.csv:2: expected a model"),
    ],
    ids=range(6),
)
def test_a_damaged_table_is_named_with_the_place(made, file, text, cause):
    (made / file).write_text(text)
    assert (
        cause in pmuctl("encode", "--cpu", SKX[0], "--tables", made, "SAME.NAME", status=1).stderr
    )


@x86
def test_a_missing_table_hides_no_other_name_and_is_named(made):
    assert parts(made, "GenuineIntel-6-2A", "BR_INST_RETIRED.ALL_BRANCHES") == {"cpu": 0x04C4}
    done = pmuctl("encode", "--cpu", "GenuineIntel-6-2A", "--tables", made, "NO.SUCH", status=1)
    assert "A/missing.json: No such file" in done.stderr


def test_the_daemon_takes_its_tables_from_its_settings_at_each_reload(daemon, made):
    def encoded():
        with daemon.connect() as client:
            return client.call("io.pmud.events.Encode", {"events": "SAME.NAME"})

    daemon.start("--cpu", "GenuineIntel-6-55-7")
    assert "tables are not installed" in encoded()["parameters"]["reason"]
    daemon.config.write_text(f"[Daemon]\nTables={made}\n")
    daemon.reload()
    assert encoded()["parameters"]["events"][0]["config"] == "0x222"
    assert daemon.status()["host"]["tables"] == str(made)

    daemon.config.write_text(f"[Daemon]\nTables={made}/typo\n")
    daemon.reload()
    assert encoded()["parameters"]["events"][0]["config"] == "0x222"
    assert "typo/mapfile.csv" in daemon.status()["problems"][0]["message"]
    assert "typo/mapfile.csv" in pmuctl("check", daemon.config, status=1).stderr


def by_perf(cpu, folder, names):
    """The configs in perf's own tables, which it shows for any model that it is told it has."""
    environment = dict(os.environ, SYSFS_PATH=str(folder), PERF_CPUID=cpu)
    configs = {}
    for name in names:
        command = ["perf", "stat", "-vv", "-e", name, "true"]
        output = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
        configs[name] = int(re.search(r"^  config +(\w+)", output, re.M)[1], 16)
    return configs


@x86
@pytest.mark.parametrize(
    "cpu, names",
    [
        ("GenuineIntel-6-1A-0", "MACRO_INSTS.FUSIONS_DECODED"),
        ("GenuineIntel-6-3A-0", "MOVE_ELIMINATION.INT_ELIMINATED"),
        ("GenuineIntel-6-3E-0", "MEM_LOAD_UOPS_LLC_MISS_RETIRED.LOCAL_DRAM"),
        ("GenuineIntel-6-3F-0", "L2_RQSTS.DEMAND_DATA_RD_HIT L2_RQSTS.L2_PF_MISS"),
        ("GenuineIntel-6-1C-0", "BUS_TRANS_MEM.SELF L1D_CACHE.LD CYCLES_DIV_BUSY"),
        ("GenuineIntel-6-5C-0", "CPU_CLK_UNHALTED.CORE_P"),
        ("GenuineIntel-6-6A-0", "TOPDOWN.BACKEND_BOUND_SLOTS MEM_LOAD_MISC_RETIRED.UC"),
        ("AuthenticAMD-25-1-0", "ex_ret_instr ex_ret_brn_misp"),
    ],
)
def test_built_in_names_of_other_models_are_perfs(cpu, names, tmp_path):
    tree = write_tree(tmp_path, MACHINES["skylake"][0] | {"devices/system/cpu/online": 0})
    ours = {name: words(event)[0] for name, event in encode(cpu, names.split()).items()}
    assert ours == by_perf(cpu, tree, names.split())


def test_linuxs_folders_give_perfs_names_for_amd(tmp_path):
    events = [
        {"EventName": "wide.code", "EventCode": "0x1a0", "UMask": "0x1e"},
        {"EventName": "in_the_cache", "EventCode": "0x4", "Unit": "L3PMC"},
        {"MetricName": "ratio", "MetricExpr": "1"},
    ]
    write_tree(tmp_path, {"amdzen4/core.json": json.dumps(events), "amdzen3/core.json": "[]"})
    zen4 = ["AuthenticAMD-25-11", "--tables", tmp_path]
    assert words(encode(zen4[0], ["WIDE.code:c=2"], *zen4[1:])["WIDE.code:c=2"])[0] == 0x102001EA0
    assert encode(zen4[0], ["in_the_cache"], *zen4[1:])["in_the_cache"]["pmu"] == "amd_l3"
    pmuctl("encode", "--cpu", "AuthenticAMD-25-1", *zen4[1:], "wide.code", status=1)
    done = pmuctl("encode", "--cpu", zen4[0], "ls_int_taken", status=1)
    assert "need Linux's tables" in done.stderr
