"""What each section has the driver sample, on a program that runs once on each of two CPUs."""

import pytest

from machine import x86

MACHINES = x86()
with_pebs = pytest.mark.only("skx", "icx", "spr", "adl")
PERIOD = 100003
# The planner's trial takes the counters for a moment. Multiplexing would leave a half.
ALL_THE_TIME = pytest.approx(1, abs=0.2)


def samplers(records, label):
    return records[f"{label}-status"].json()["sampling"]["samplers"]


def events(records, label):
    return {source["event"]: source["events"] for source in records[label].json()["sources"]}


@with_pebs
def test_loads_and_stores_each_have_a_counter_all_the_time(records, machine):
    (sampler,) = samplers(records, "memory")
    pmus = ["cpu_core", "cpu_atom"] if machine.model == "adl" else ["cpu"]
    wanted = {f"{pmu}/{event}/" for pmu in pmus for event in ("mem-loads,ldlat=4", "mem-stores")}
    assert set(sampler["events"]) == set(events(records, "memory")) == wanted
    assert (sampler["state"], sampler["running"]) == ("sampling", ALL_THE_TIME)


@with_pebs
def test_two_profiles_share_at_the_lowest_latency(records):
    assert min(records["memory-written"].registers()["LD_LAT"]) == 4


@pytest.mark.only("spr", "adl")
def test_golden_cove_counts_the_auxiliary_event_beside_its_loads(records):
    codes = {value & 0xFFFF for value in records["memory-written"].registers()["PERFEVTSEL"]}
    assert codes >= {0x8203, 0x01CD, 0x02CD}


@pytest.mark.only("zen3", "zen4")
def test_ibs_counts_operations_at_a_period_that_it_takes(records):
    (sampler,) = samplers(records, "memory")
    assert (sampler["state"], sampler["events"]) == ("sampling", ["ibs_op/cnt_ctl=1,ldlat=4/"])
    assert records["memory"].json()["samples"] > 0


@pytest.mark.only("core2")
def test_without_load_latency_page_faults_stand_in(records):
    (sampler,) = samplers(records, "memory")
    assert sampler["name"] == "page-faults"
    assert "cannot sample loads and stores" in " ".join(sampler["notes"])


def test_an_event_without_data_addresses_is_refused_for_memory(records):
    assert "no data address" in records["no-address-reload"].err
    assert [sampler["state"] for sampler in samplers(records, "no-address")] == ["unsupported"]


def test_a_generic_event_is_sampled_on_every_core_without_a_note(records, machine):
    assert [sampler["notes"] for sampler in samplers(records, "stacks")] == [[]]
    assert len(events(records, "stacks")) == (2 if machine.model == "adl" else 1)


def test_a_raw_code_stays_on_one_kind_of_core_and_says_so(records, machine):
    # The model takes two cycles for each instruction.
    instructions = sum(events(records, "stacks").values()) / 2
    hybrid = machine.model == "adl"
    assert events(records, "raw")["r00c0:u"] == pytest.approx(
        instructions / 2 if hybrid else instructions, abs=3 * PERIOD
    )
    notes = " ".join(samplers(records, "raw")[0]["notes"])
    assert ("not sampled on every kind of core: cpu_atom" in notes) == hybrid


def test_lbr_call_stacks_are_taken_where_there_are_any(records, machine):
    (sampler,) = samplers(records, "lbr")
    if machine.is_amd or machine.model == "core2":
        assert sampler["description"] == "frame pointers"
        assert "no branch records (LBR)" in " ".join(sampler["notes"])
        return
    assert sampler["description"] == "LBR call stacks"
    totals = {row.get("symbol"): row["totalEvents"] for row in records["lbr"].json()["totals"]}
    assert totals["middle"] > totals["leaf"] / 2


@with_pebs
def test_lbr_call_stacks_give_way_to_branches(records):
    assert [(s["description"], s["running"]) for s in samplers(records, "both")] == [
        ("branch records (LBR)", ALL_THE_TIME),
        ("frame pointers", ALL_THE_TIME),
    ]


@with_pebs
def test_a_hold_stops_the_samplers_even_through_a_reload(records):
    assert {sampler["state"] for sampler in samplers(records, "held")} == {"paused"}
    assert records["held-written"].registers()["PERFEVTSEL"] == set()
    assert {sampler["state"] for sampler in samplers(records, "resumed")} == {"sampling"}
    assert records["resumed"].json()["samples"] > records["both"].json()["samples"]
    assert "hardware was held" in " ".join(records["resumed"].json()["notes"])
