"""check and encode for a host that is only a model's name."""

import json

import pytest

from support.harness import pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES, cpu_files, pmu_files
from support.perfmon import perfmon_directory

SPR = "GenuineIntel-6-8F"
ZEN4 = "AuthenticAMD-25-11"


def check(directory, lines, *options, status=0):
    (directory / "p.conf").write_text("\n".join(["[Match]", "CGroup=/a", *lines]))
    (profile,) = pmuctl_json("check", *options, directory / "p.conf", status=status)["profiles"]
    return profile


def problems(profile):
    return [(problem["severity"], problem["message"]) for problem in profile["problems"]]


@pytest.mark.parametrize("cpu", [SPR, ZEN4])
def test_a_name_that_a_later_model_lacks_is_an_error_that_names_it(tmp_path, cpu):
    """Core 2 has L1D_REPL, and no L1D.REPLACEMENT."""
    lines = [f"CPU={SPR} GenuineIntel-6-6A GenuineIntel-6-F", "[Count]", "Events=L1D.REPLACEMENT"]
    ((severity, message),) = problems(check(tmp_path, lines, "--cpu", cpu, status=1))
    assert severity == "error" and message.startswith("on GenuineIntel-6-F: L1D.REPLACEMENT: ")


def test_each_model_gets_its_own_codes_and_predicted_fit(tmp_path):
    """Core 2 has two general counters."""
    lines = [f"CPU={SPR} GenuineIntel-6-F", "[Count]", "Events={r1,r2,r3}"]
    models = check(tmp_path, lines, "--cpu", ZEN4)["models"]
    fits = {m["cpu"]: [c["fit"] for c in m["plan"]["counters"]] for m in models}
    assert fits[SPR] == ["fits"] * 3 and fits["GenuineIntel-6-F"][2] == "never"
    text = pmuctl("check", "--cpu", ZEN4, tmp_path / "p.conf").stdout
    assert f"On {SPR}: events that fit: 3," in text and f"As encoded for {SPR}" in text


def test_a_glob_is_checked_on_the_models_that_it_takes_in(tmp_path):
    """Top-down came with Zen 4."""
    profile = check(
        tmp_path, ["CPU=AuthenticAMD-2[56]-*", "[Count]", "Preset=topdown"], "--cpu", SPR
    )
    has_it = {model["cpu"]: len(model["metrics"]) == 4 for model in profile["models"]}
    assert has_it["AuthenticAMD-25-0"] is False
    assert has_it["AuthenticAMD-25-10"] and has_it["AuthenticAMD-26-0"]
    assert has_it["AuthenticAMD-26-30"]


def test_models_that_have_the_same_problem_share_one_message(tmp_path):
    lines = ["CPU=GenuineIntel-6-1[ADEF]", f"CPU={SPR}", "[Count]", "Preset=topdown"]
    ((severity, message),) = problems(check(tmp_path, lines, "--cpu", SPR))
    assert severity == "warning" and message.startswith("on GenuineIntel-6-1A, GenuineIntel-6-1D, ")


@pytest.mark.parametrize(
    "line, status, cause",
    [("Preset=topdown", 0, "this CPU has no events"), ("Events=NO.SUCH", 1, "on these models")],
)
def test_a_shared_message_singles_out_none_of_its_models(tmp_path, line, status, cause):
    (tmp_path / "p.conf").write_text(
        f"[Match]\nCGroup=/a\nCPU=GenuineIntel-6-1E GenuineIntel-6-1F\n[Count]\n{line}\n"
    )
    said = pmuctl("check", "--cpu", SPR, tmp_path / "p.conf", status=status).stderr
    _, rest = said.split("on GenuineIntel-6-1E, GenuineIntel-6-1F: ")
    assert cause in rest and "GenuineIntel" not in rest


def test_a_glob_that_matches_no_known_model_says_that_nothing_was_checked(tmp_path):
    profile = check(tmp_path, ["CPU=GenuineIntel-77-*", "[Count]", "Events=cs"], "--cpu", SPR)
    assert "nothing was checked" in problems(profile)[0][1]


def test_skylake_servers_number_stands_for_cascade_lake_too(tmp_path):
    profile = check(tmp_path, ["CPU=GenuineIntel-6-55", "[Count]", "Events=cs"], "--cpu", SPR)
    assert [model["cpu"] for model in profile["models"]] == [
        "GenuineIntel-6-55",
        "GenuineIntel-6-55-5",
    ]


def test_smt_is_assumed_and_said_unless_the_tree_has_it(tmp_path):
    def topdown(*options):
        profile = check(tmp_path, ["[Count]", "Preset=topdown"], *options)
        names = {event["name"] for event in profile["events"]}
        return "INT_MISC.RECOVERY_CYCLES_ANY" in names, "#smt_on is 1" in profile["assumptions"]

    assert topdown("--cpu", "GenuineIntel-6-55") == (True, True)
    assert (
        "#smt_on is 1" in pmuctl("check", "--cpu", "GenuineIntel-6-55", tmp_path / "p.conf").stdout
    )
    tree = write_tree(tmp_path / "sys", MACHINES["skylake"][0] | cpu_files(0, 6, 0x55, smt=0))
    assert topdown("--sysfs", tree) == (False, False)
    (tree / "devices/system/cpu/smt/active").unlink()
    assert topdown("--sysfs", tree) == (True, True)


def test_offline_nothing_is_read_from_this_machines_sysfs(tmp_path):
    lines = ["[Count]", "Events=cs,msr/tsc/", "Metric=a = cs / #num_cpus * #system_tsc_freq"]
    profile = check(tmp_path, [*lines, "[RDMA]", "Port=*"], "--cpu", SPR)
    assert profile["events"][1]["type"] is None and problems(profile) == []
    said = " ".join(profile["assumptions"])
    assert all(word in said for word in ("#num_cpus", "#system_tsc_freq", "msr PMU", "RDMA"))


def test_a_check_of_this_host_assumes_nothing(tmp_path):
    assert check(tmp_path, ["[Count]", "Preset=basic"])["assumptions"] == []


def test_an_uncore_section_is_checked_offline(tmp_path):
    """The codes are those of spr_uncore_imc_events and of RAPL in Linux."""
    lines = ["[Uncore]", "Events=uncore_imc/cas_count_read,name=reads/,power/energy-pkg/"]
    profile = check(tmp_path, [*lines, "Metric=rate = reads / duration_time"], "--cpu", SPR)
    assert problems(profile) == []
    assert {
        d["device"]: (d["events"][0]["config"], d["events"][0]["unit"]) for d in profile["devices"]
    } == {"uncore_imc": ("0xcf05", "MiB"), "power": ("0x2", "Joules")}
    for wrong in ("uncore_imc/cas_count_raed/", "uncore_imc/event=0x100/", "uncore_imk/event=1/"):
        check(tmp_path, ["[Uncore]", f"Events={wrong}"], "--cpu", SPR, status=1)


@pytest.mark.parametrize("pmu", ["imc", "uncore_imc", "uncore_imc_3", "uncore_imc_*"])
def test_offline_one_pmu_stands_for_each_of_its_instances(pmu):
    (event,) = pmuctl_json("encode", "--cpu", SPR, f"{pmu}/event=5,umask=0xcf/")["events"]
    assert (event["pmu"], event["config"], event["type"]) == ("uncore_imc", "0xcf05", None)


def test_every_uncore_event_of_sapphire_rapids_has_the_bits_of_its_table():
    published = json.loads(
        (perfmon_directory() / "SPR/events/sapphirerapids_uncore.json").read_text()
    )["Events"]
    # Linux has no PMU for M2HBM.
    wanted = [e for e in published if e["Unit"] != "M2HBM" and e["CounterType"] == "PGMABLE"]
    ours = []
    for start in range(0, len(wanted), 200):
        names = [event["EventName"] for event in wanted[start : start + 200]]
        ours += pmuctl_json("encode", "--cpu", SPR, "--tables", perfmon_directory(), *names)[
            "events"
        ]
    assert len(ours) == len(wanted) > 250
    for event, encoding in zip(wanted, ours):
        field = {
            key: int(event[key], 16)
            for key in ("EventCode", "UMask", "UMaskExt", "PortMask", "FCMask")
        }
        upper = field["PortMask"] << 36 | field["FCMask"] << 48 or field["UMaskExt"] << 32
        assert (
            int(encoding["config"], 16) == upper | field["UMask"] << 8 | field["EventCode"]
        ), event


def uncore_table(directory, cpu, **fields):
    event = {"EventName": "UNC_X", "EventCode": "0x05", "UMask": "0x00"} | fields
    files = {"mapfile.csv": f"{cpu},V1,/u.json,uncore", "u.json": json.dumps([event])}
    return ["--cpu", cpu, "--tables", write_tree(directory, files), event["EventName"]]


# The PMUs' names and formats are those of arch/x86/events/intel/uncore_snb*.c.
@pytest.mark.parametrize(
    "model, fields, pmu, config",
    [
        ("8F", {"Unit": "MCHBM", "UMask": "0xcf"}, "hbm", 0xCF05),
        ("8F", {"Unit": "MDF"}, "mdf", 5),
        ("AD", {"Unit": "MDF"}, "mdf_sbo", 5),
        ("57", {"Unit": "iMC_DCLK"}, "imc", 5),
        ("AA", {"Unit": "HAC_CBO", "CounterMask": "1"}, "hac_cbox", 0x1000005),
        ("55", {"Unit": "CHA", "CounterMask": "1"}, "cha", 0x1000005),
        ("3F", {"Unit": "PCU", "EventCode": "0x80", "UMask": "0xc0"}, "pcu", 0xC080),
        ("3F", {"Unit": "QPI LL", "ExtSel": "1"}, "qpi", 0x200005),
        ("97", {"Unit": "iMC", "UMask": "0x02"}, "imc", 0x205),
        ("5E", {"Unit": "NCU", "Counter": "FIXED"}, "cbox", 0xFF),
        ("97", {"Unit": "NCU", "Counter": "FIXED"}, "clock", 0xFF),
        ("AA", {"Unit": "NCU", "Counter": "FIXED"}, "cncu", 0xFF),
    ],
)
def test_each_of_intels_units_finds_the_pmu_that_linux_has_for_it(
    tmp_path, model, fields, pmu, config
):
    options = uncore_table(tmp_path, f"GenuineIntel-6-{model}", **fields)
    (event,) = pmuctl_json("encode", *options)["events"]
    assert (event["pmu"], int(event["config"], 16)) == (f"uncore_{pmu}", config)


@pytest.mark.parametrize(
    "fields, present, chosen, config",
    [
        ({"Unit": "MCHBM"}, "hbm_0 hbm_1 imc_0", "hbm_0 hbm_1", 5),
        ({"Unit": "MCHBM"}, "type_13_0 type_14_0 type_14_1", "type_14_0 type_14_1", 5),
        ({"Unit": "NCU", "Counter": "FIXED"}, "cbox_0 cbox_1", "cbox_0", 0xFF),
        ({"Unit": "NCU", "Counter": "FIXED"}, "cbox_0 cncu sncu", "cncu", 0xFF),
        # As in Linux's own tables for Sapphire Rapids and Alder Lake.
        (
            {
                "Unit": "IIO",
                "CounterType": "FREERUN",
                "EventName": "UNC_IIO_BANDWIDTH_IN.PART3_FREERUN",
            },
            "iio_0 iio_free_running_0 iio_free_running_1",
            "iio_free_running_0 iio_free_running_1",
            0x23FF,
        ),
        (
            {"Unit": "iMC", "CounterType": "FREERUN", "EventName": "UNC_MC1_WRCAS_COUNT_FREERUN"},
            "imc_1 imc_free_running_0 imc_free_running_1",
            "imc_free_running_1",
            0x30FF,
        ),
    ],
)
def test_a_unit_goes_to_the_instances_that_the_host_has(tmp_path, fields, present, chosen, config):
    files = {}
    for number, name in enumerate(present.split(), 20):
        formats = {"event": "config:0-7", "umask": "config:8-15"}
        files |= pmu_files(f"uncore_{name}", number, formats, cpumask=0)
    options = [
        "--sysfs",
        write_tree(tmp_path / "sys", files),
        *uncore_table(tmp_path, SPR, **fields),
    ]
    assert {e["pmu"]: int(e["config"], 16) for e in pmuctl_json("encode", *options)["events"]} == {
        f"uncore_{name}": config for name in chosen.split()
    }


# The formats are those of arch/x86/events/amd/uncore.c.
@pytest.mark.parametrize(
    "fields, pmu, config",
    [
        (
            {"Unit": "L3PMC", "UMask": "0x3f", "EnAllCores": "0x1", "EnAllSlices": "0x1"}
            | {"SliceId": "0x3", "ThreadMask": "0x3"},
            "amd_l3",
            0x0303_C000_0000_3FAC,
        ),
        ({"Unit": "DFPMC", "EventCode": "0x11f", "UMask": "0x7fe"}, "amd_df", 0x1_0700_FE1F),
        ({"Unit": "UMCPMC", "RdWrMask": "0x2"}, "amd_umc", 0x2AC),
    ],
)
def test_each_of_amds_units_finds_its_pmu(tmp_path, fields, pmu, config):
    events = [{"EventName": "some.name", "EventCode": "0xac"} | fields]
    options = [
        "--cpu",
        ZEN4,
        "--tables",
        write_tree(tmp_path, {"amdzen4/a.json": json.dumps(events)}),
    ]
    (event,) = pmuctl_json("encode", *options, "some.name")["events"]
    assert (event["pmu"], int(event["config"], 16)) == (pmu, config)
    assert [e["pmus"] for e in pmuctl_json("list", *options, "some.name")["events"]] == [[pmu]]


@x86_only
def test_libpfm4s_uncore_names_encode_offline():
    names = ["UNC_M_CAS_COUNT:RD", "skx_unc_imc2::UNC_M_CAS_COUNT:RD"]
    events = pmuctl_json("encode", "--cpu", "GenuineIntel-6-55", *names)["events"]
    assert [(event["pmu"], event["config"]) for event in events] == [("uncore_imc", "0x304")] * 2


# From Linux's mapfile.csv.
@pytest.mark.parametrize(
    "model, directory", [("2", 5), ("44", 5), ("70", 5), ("50", 6), ("80", 6), ("C0", 6)]
)
def test_zen_5_and_zen_6_each_have_their_tables_and_the_presets(tmp_path, model, directory):
    files = {
        f"amdzen{n}/a.json": json.dumps([{"EventName": "which", "EventCode": str(n)}])
        for n in (5, 6)
    }
    options = ["--cpu", f"AuthenticAMD-26-{model}", "--tables", write_tree(tmp_path / "t", files)]
    profile = check(tmp_path, ["[Count]", "Events=which", "Preset=cache tlb topdown"], *options)
    codes = {event["name"]: int(event["config"], 16) for event in profile["events"]}
    walks = "ls_l1_d_tlb_miss." + ("all_l2_miss" if directory == 5 else "l2_miss_all")
    assert (codes["which"], codes[walks]) == (directory, 0xF045)
    assert len(profile["metrics"]) == 8


def test_an_event_that_is_repeated_counts_once_towards_the_limit(tmp_path):
    def groups(count):
        return ",".join(f"{{r1{n:02x},r2{n:02x},r3{n:02x},r4{n:02x}}},dummy" for n in range(count))

    profile = check(tmp_path, ["[Count]", f"Events={groups(60)}"], "--cpu", SPR)
    assert len(profile["events"]) == 241
    assert sum("listed twice" in message for _, message in problems(profile)) == 1
    for events, cause in [(groups(64), "more than 256 events"), ("cs," * 1025, "more than 1024")]:
        profile = check(tmp_path, ["[Count]", f"Events={events}"], "--cpu", SPR, status=1)
        assert any(cause in message for _, message in problems(profile))
