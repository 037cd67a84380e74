"""Event tables in the formats of other models and vendors, and damaged ones."""

import json

import pytest

from support.harness import pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import CORE_2, pmu_files
from support.perfmon import SKX, config_words, encode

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


@x86_only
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


def test_linuxs_directories_give_perfs_names_for_amd(tmp_path):
    events = [
        {"EventName": "wide.code", "EventCode": "0x1a0", "UMask": "0x1e"},
        {"EventName": "in_the_cache", "EventCode": "0x4", "Unit": "L3PMC"},
        {"MetricName": "ratio", "MetricExpr": "1"},
    ]
    write_tree(tmp_path, {"amdzen4/core.json": json.dumps(events), "amdzen3/core.json": "[]"})
    zen4 = ["AuthenticAMD-25-11", "--tables", tmp_path]
    assert (
        config_words(encode(zen4[0], ["WIDE.code:c=2"], *zen4[1:])["WIDE.code:c=2"])[0]
        == 0x102001EA0
    )
    assert encode(zen4[0], ["in_the_cache"], *zen4[1:])["in_the_cache"]["pmu"] == "amd_l3"
    pmuctl("encode", "--cpu", "AuthenticAMD-25-1", *zen4[1:], "wide.code", status=1)
    done = pmuctl("encode", "--cpu", zen4[0], "ls_int_taken", status=1)
    assert "need Linux's tables" in done.stderr
