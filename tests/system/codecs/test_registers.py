"""pmuctl decode and compose. The values are libpfm4's, or were worked out by hand."""

import random
import re

import pytest

from support.harness import pmuctl, pmuctl_json, shared_data

INTEL = "GenuineIntel-6-8F"
AMD = "AuthenticAMD-25-11"

# pfm_core_sel_reg_t, from its lowest bit up.
CORE_2_WIDTHS = {
    "sel_event_select": 8,
    "sel_unit_mask": 8,
    "sel_usr": 1,
    "sel_os": 1,
    "sel_edge": 1,
    "sel_pc": 1,
    "sel_int": 1,
    "sel_res1": 1,
    "sel_en": 1,
    "sel_inv": 1,
    "sel_cnt_mask": 8,
    "sel_res2": 32,
}


def decode(value, cpu=INTEL):
    return pmuctl_json("decode", "perfevtsel", value, "--cpu", cpu)["fields"]


def compose(*fields):
    return pmuctl_json("compose", "perfevtsel", *fields)["value"]


@pytest.mark.parametrize("cpu", [INTEL, AMD])
def test_random_registers_decode_to_their_bits_and_compose_again(cpu):
    generator = random.Random(cpu)
    for value in [0, 2**64 - 1, *(generator.getrandbits(64) for _ in range(6))]:
        fields = decode(hex(value), cpu)
        rest = value
        for name, width in CORE_2_WIDTHS.items():
            rest, expected = divmod(rest, 2**width)
            assert fields[name] == expected, name
        assert compose(*(f"{name}={number}" for name, number in fields.items())) == hex(value)


@pytest.mark.parametrize(
    "cpu, later",
    [
        (INTEL, {"sel_in_tx": 1, "sel_unit_mask2": 2}),
        (AMD, {"sel_event_select_high": 1, "sel_host_only": 1}),
    ],
)
def test_the_upper_half_is_read_by_vendor(cpu, later):
    fields = decode("0x20100000000", cpu)
    assert {k: v for k, v in fields.items() if v and k not in CORE_2_WIDTHS} == later


@pytest.mark.parametrize("text", ["5300c0", "0X5300C0", " 0x00000000005300c0\n"])
def test_hexadecimal_is_taken_as_rdmsr_and_people_write_it(text):
    assert decode(text) == decode("0x5300c0")


@pytest.mark.parametrize("text", ["", "0x", "0x0x1", "53g0", "1" + "0" * 16])
def test_what_is_not_64_bits_of_hexadecimal_is_refused(text):
    assert "hexadecimal" in pmuctl("decode", "perfevtsel", text, status=1).stderr


def test_the_table_gives_bits_value_and_meaning():
    lines = pmuctl("decode", "perfevtsel", "0x1d100a0", "--cpu", INTEL).stdout.splitlines()
    rows = [line.split(maxsplit=3) for line in lines]
    assert ["sel_event_select", "0-7", "0xa0", "event code"] in rows
    assert ["sel_os", "17", "0", "count in kernel mode"] in rows


def test_fields_have_short_names_and_a_bare_one_means_1():
    done = pmuctl("compose", "perfevtsel", "event=0xa0", "CMASK=0b1", "inv", "usr", "int", "en")
    assert done.stdout == "0x1d100a0\n"


@pytest.mark.parametrize(
    "fields, cause",
    [
        ("event=256", "the most that sel_event_select holds is 0xff"),
        (f"--cpu {AMD} event=0x1c0", "write sel_event_select=0xc0 sel_event_select_high=0x1"),
        (f"--cpu {AMD} event=0x1000", "sel_event_select_high holds only 4 more bits"),
        (f"--cpu {INTEL} event=0x1c0", "holds is 0xff\n"),
        (f"--cpu {INTEL} umask=0x201", "write sel_unit_mask=0x1 sel_unit_mask2=0x2"),
        ("usr=2", "out of range"),
        ("res2=99999999999999999999", "out of range"),
        ("event=c0", "write hexadecimal with 0x"),
        ("event=-1", "not a number"),
        ("umsak=1", "did you mean 'umask'?"),
        ("res1=0 any=1", "contradicts"),
        ("in_tx guest_only", "another vendor"),
        (f"--cpu {AMD} any", "another vendor"),
    ],
)
def test_a_bad_field_is_refused_with_its_cause(fields, cause):
    assert cause in pmuctl("compose", "perfevtsel", *fields.split(), status=1).stderr


# The structs of Linux 4.14, from their lowest bits up, and what later kernels took from the last.
WIDTHS = {
    "data-src": dict(
        mem_op=5,
        mem_lvl=14,
        mem_snoop=5,
        mem_lock=2,
        mem_dtlb=7,
        mem_lvl_num=4,
        mem_remote=1,
        mem_snoopx=2,
        mem_rsvd=24,
    ),
    "branch": dict(mispred=1, predicted=1, in_tx=1, abort=1, cycles=16, type=4, reserved=40),
}
LATER_WIDTHS = {
    "data-src": dict(mem_blk=3, mem_hops=3, mem_region=5),
    "branch": dict(spec=2, new_type=4, priv=3),
}


def split(value, widths):
    fields = {}
    for name, width in widths.items():
        value, fields[name] = divmod(value, 2**width)
    return fields


@pytest.mark.parametrize("kind", WIDTHS)
def test_random_sample_words_decode_to_their_bits_and_compose_again(kind):
    generator = random.Random(kind)
    for value in [0, 2**64 - 1, *(generator.getrandbits(64) for _ in range(6))]:
        expected = split(value, WIDTHS[kind])
        expected |= split(list(expected.values())[-1], LATER_WIDTHS[kind])
        assert pmuctl_json("decode", kind, hex(value))["fields"] == expected
        fields = (f"{name}={number}" for name, number in expected.items())
        assert pmuctl_json("compose", kind, *fields)["value"] == hex(value)


def test_published_data_sources_decode_as_they_were_published():
    rows = shared_data("data/data-src.tsv").read_text().splitlines()[1:]
    assert rows
    for word, text in (row.split("\t") for row in rows):
        published = dict((f"{part} N/A".split(" ", 1)) for part in text.split("|"))
        published = {key: value.removesuffix(" N/A").lower() for key, value in published.items()}
        decoded = pmuctl_json("decode", "data-src", word)
        names = {key: name.lower() for key, name in decoded["names"].items()}
        level = re.sub(r"^remote core, same node | hit$", "", published["LVL"])
        level = {"ram": "local dram", "n/a": "unknown"}.get(level, level)
        tlb = {"walker hit": "miss", "n/a": "unknown"}.get(published["TLB"], published["TLB"])

        assert names["mem_op"] == published["OP"]
        assert f"level {level}, tlb {tlb}" in decoded["summary"].lower()
        assert names["mem_snoop"] == published["SNP"]
        assert names.get("mem_lock", "no") == published["LCK"].replace("yes", "locked")
        assert ("same node" in published["LVL"]) == (names["mem_hops"] == "same node")
        region = published.get("Region", "n/a").replace("mem-", "memory-")
        assert names["mem_region"].replace(" ", "-") == region


@pytest.mark.parametrize(
    "fields, level",
    [
        ("lvl=hit+L2", "L2"),
        ("lvl=hit lvl_num=L2", "L2"),
        ("lvl=hit+LFB lvl_num=n/a", "LFB"),
        ("lvl=miss+L3 lvl_num=L3", "L3 miss"),
        ("lvl=0x102", "remote DRAM"),
        ("lvl=hit lvl_num=RAM remote", "remote DRAM"),
        ("lvl=0x402", "remote cache"),
        ("lvl=0x442", "L3"),
        ("lvl=hit lvl_num=11 remote snoop=HITM", "remote cache"),
        ("lvl=hit lvl_num=11 remote hops=1", "any cache"),
        ("lvl=hit lvl_num=CXL remote", "CXL"),
        ("lvl=hit lvl_num=5", "L2 MHB"),
        ("lvl=n/a", "unknown"),
        ("lvl=0", "unknown"),
    ],
)
def test_old_and_new_encodings_lead_to_one_level(fields, level):
    word = pmuctl("compose", "data-src", "op=load", *fields.split()).stdout
    assert f"level {level}," in pmuctl_json("decode", "data-src", word)["summary"]


def test_a_branch_that_says_nothing_is_unknown_and_not_zero():
    text = pmuctl("decode", "branch", "0").stdout
    assert text.startswith("type unknown, prediction unknown, cycles unknown\n")


def test_values_may_be_given_by_name():
    assert pmuctl("compose", "branch", "mispred", "cycles=12", "type=COND").stdout == "0x1000c1\n"
    assert "did you mean 'load'?" in pmuctl("compose", "data-src", "op=laod", status=1).stderr
    assert "holds is 0xffff" in pmuctl("compose", "branch", "cycles=65536", status=1).stderr
