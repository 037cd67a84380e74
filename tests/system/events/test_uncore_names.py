"""Uncore events by name. libpfm4's filters must go where Linux's formats have them."""

from support.harness import pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES, pmu_files


def encode(directory, pmu, terms, text):
    files = MACHINES["skylake"][0] | pmu_files(pmu, 20, {"event": "config:0-7"} | terms, cpumask=0)
    (event,) = pmuctl_json("encode", "--sysfs", write_tree(directory, files), text)["events"]
    return event["config"], int(event.get("config1", "0"), 0)


@x86_only
def test_a_upi_links_filter_is_part_of_its_unit_mask(tmp_path):
    terms = {"umask": "config:8-15,32-43,45-55"}
    name = "skx_unc_upi0::UNC_UPI_RXL_BASIC_HDR_MATCH:NCB_OPC_NCWR"
    assert encode(tmp_path, "uncore_upi_0", terms, name) == (
        encode(tmp_path, "uncore_upi_0", terms, "uncore_upi_0/event=5,umask=0x10e/")
    )


@x86_only
def test_a_cache_agents_second_filter_is_the_upper_half_of_config1(tmp_path):
    terms = {"umask": "config:8-15", "filter_opc0": "config1:41-50"}
    name = "skx_unc_cha0::UNC_C_TOR_INSERTS:IRQ:MISS:OPC0_RFO"
    assert encode(tmp_path, "uncore_cha_0", terms, name)[1] >> 41 & 0x3FF == 0x200


def test_a_glob_over_instances_leaves_out_the_free_running_counters(tmp_path):
    files = pmu_files("uncore_imc_0", 20, {"event": "config:0-7"}, cpumask=0)
    files |= pmu_files("uncore_imc_free_running_0", 21, {"event": "config:0-7"}, cpumask=0)
    done = pmuctl_json("encode", "--sysfs", write_tree(tmp_path, files), "uncore_imc_*/event=0xff/")
    assert [event["pmu"] for event in done["events"]] == ["uncore_imc_0"]


def test_an_event_that_may_be_a_level_is_not_taken_for_a_count(tmp_path):
    files = pmu_files("odd", 18, {"event": "config:0-7"}, {"level": "event=1"}, cpumask=0)
    tree = write_tree(tmp_path, files)
    pmuctl("encode", "--sysfs", tree, "odd/level/")
    (tree / "bus/event_source/devices/odd/events/level.snapshot").mkdir()
    assert "cannot read" in pmuctl("encode", "--sysfs", tree, "odd/level/", status=1).stderr
