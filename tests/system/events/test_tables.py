"""Intel's tables and the built-in ones: every event against perf and libpfm4."""

import json
import os
import re
import subprocess
import sys

import pytest

from support.built import find_strings
from support.harness import BUILD, PMUCTL, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES
from support.perfmon import (
    ADL_BIG,
    ADL_SMALL,
    SKX,
    SPR,
    built_in,
    config_words,
    encode,
    perfmon_directory,
    published,
)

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
    return encode(table[0], published(table), "--tables", perfmon_directory(), pmu=table[2])


@pytest.mark.parametrize("table", [SKX, SPR, ADL_BIG, ADL_SMALL], ids=lambda table: table[1][:24])
def test_every_published_event_encodes_from_its_own_table(table):
    ours = encode_table(table)
    assert set(ours) == set(published(table))
    for name, event in published(table).items():
        assert ours[name]["origin"].endswith(table[1])
        if "Fixed" not in event["Counter"]:
            code, mask = (int(event[key].split(",")[0], 16) for key in ("EventCode", "UMask"))
            assert config_words(ours[name])[0] & 0xFFFF == mask << 8 | code, name
            assert config_words(ours[name])[1] == int(event["MSRValue"], 16), name


@x86_only
def test_skylake_servers_events_are_what_perf_opens(tmp_path):
    tree = write_tree(tmp_path, MACHINES["skylake"][0] | {"devices/system/cpu/online": 0})
    environment = dict(os.environ, SYSFS_PATH=str(tree), PERF_CPUID=SKX[0])
    known = subprocess.check_output(["perf", "list", "--raw-dump", "--deprecated"], env=environment)
    names = [name for name in published(SKX) if name.lower().encode() in known.split()]
    environment.update(
        LD_PRELOAD=str(BUILD / "tests/programs/mock-counting-pmu.so"),
        COUNTING_PMU_SCRIPT=os.devnull,
        COUNTING_PMU_LOG=str(tmp_path / "log"),
    )
    subprocess.run(["perf", "stat", "-e", ",".join(names), "true"], env=environment, stderr=-3)
    opened = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    ours = encode(SKX[0], names, "--tables", perfmon_directory(), "--sysfs", tree)
    assert len(opened) == len(names) > 450
    assert [config_words(ours[name]) for name in names] == [
        [a["config"], a["config1"]] for a in opened
    ]


@x86_only
@pytest.mark.parametrize("table, model", [(SKX, "skx"), (SPR, "spr"), (ADL_BIG, "spr")])
def test_libpfm4_agrees_but_where_it_is_known_not_to(table, model):
    ours = encode_table(table)
    theirs = ask_libpfm(model, ours)
    assert len(theirs) > 250
    # An event of a fixed counter has no such register, so there the code alone is compared.
    registers = {n: e["perfevtsel"] or hex(config_words(e)[0] | 0x530000) for n, e in ours.items()}
    differing = {
        n for n in theirs if theirs[n] != [int(registers[n], 16), config_words(ours[n])[1]]
    }
    assert differing == set(LIBPFM_DIFFERS[model]) & set(ours)


@x86_only
def test_libpfm4s_wrong_codes_are_corrected_without_the_tables():
    ours = encode_table(SPR)
    for spelling in (".", ":"):
        names = {name.replace(".", spelling): name for name in LIBPFM_DIFFERS["spr"]}
        corrected = encode(SPR[0], names)
        assert {names[n]: config_words(e) for n, e in corrected.items()} == {
            name: config_words(ours[name]) for name in names.values()
        }


@pytest.mark.parametrize("table", [SKX, SPR, ADL_BIG, ADL_SMALL], ids=lambda table: table[1][:24])
def test_the_presets_events_are_intels(table):
    ours = {
        name: config_words(event)
        for name, event in built_in(table[0], table[2]).items()
        if "." in name
    }
    theirs = encode_table(table)
    assert len(ours) > 8
    assert ours == {name: config_words(theirs[name]) for name in ours}


@x86_only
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
        COUNTING_PMU_SCRIPT=os.devnull,
        COUNTING_PMU_LOG=str(tmp_path / "log"),
    )
    subprocess.run(["perf", "stat", "-e", ",".join(names), "true"], env=environment, stderr=-3)
    opened = [json.loads(line)["config"] for line in (tmp_path / "log").read_text().splitlines()]
    assert dict(zip(names, opened)) == {name: config_words(ours[name])[0] for name in names}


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
        assert {entry["name"] for entry in presets if entry["kind"] == "preset"} >= {
            *("basic", "cache", "branch", "tlb", "topdown", "topdown-l2", "bandwidth")
        }
        reasons = {entry["name"]: entry["reason"] for entry in presets}
        assert "no events" not in reasons["basic"] + reasons["branch"], cpu


def by_perf(cpu, directory, names):
    """The configs in perf's own tables, which it shows for any model that it is told it has."""
    environment = dict(os.environ, SYSFS_PATH=str(directory), PERF_CPUID=cpu)
    configs = {}
    for name in names:
        command = ["perf", "stat", "-vv", "-e", name, "true"]
        output = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
        configs[name] = int(re.search(r"^  config +(\w+)", output, re.M)[1], 16)
    return configs


@x86_only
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
    ours = {name: config_words(event)[0] for name, event in encode(cpu, names.split()).items()}
    assert ours == by_perf(cpu, tree, names.split())
