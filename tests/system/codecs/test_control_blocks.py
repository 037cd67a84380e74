"""decode and compose for Hermon and s390, against the widths in their declarations."""

import random
import re

import pytest

from support.harness import pmuctl, pmuctl_json, shared_data


def widths(text):
    """'a b:3' is a field of one bit and one of three."""
    return {word.split(":")[0]: int(f"{word}:1".split(":")[1]) for word in text.split()}


HERMON = widths(
    "e0 e1 e2 reserved0 r0 r1 r2 reserved1 i0 i1 i2 reserved2 f0 f1 f2 reserved3 ev_cnt1:5 "
    "reserved4:3 ev_cnt2:5 reserved5:3 clock_counter:32 event_counter1:32 event_counter2:32"
)
HERMON_EVENT = HERMON | widths(
    "monitor_number:8 event_reserved0:24 event_reserved1:32 event_reserved2:32"
)
RI = widths(
    "buf_current:64 buf_origin:64 buf_limit:64 valid pstate pstate_set_buf home_space altered "
    "__pad0__:3 pstate_sample sstate_sample pstate_collect sstate_collect __pad1__ halted_int "
    "int_requested buffer_full_int key:4 __pad2__:9 rgs:3 mode:4 next mae __pad3__:2 call_type_br "
    "return_type_br other_type_br bc_other_type emit tx_abort __pad4__:2 bp_xn bp_xt bp_ti bp_ni "
    "suppr_y suppr_z dc_miss_extra lat_lev_ignore ic_lat_lev:4 dc_lat_lev:4 reserved1:64 "
    "scaling_factor:64 rsic:64 reserved2:64"
)
# Its reserved1 and reserved2 are written as pad0 and pad1, since the old layout has those names.
RI_TODAY = widths(
    "rca:64 roa:64 rla:64 v s k h a pad0:3 ps qs pc qc pad1 g u l key:4 reserved3:8 t rgs:3 m:4 n "
    "mae reserved4:2 c r b j e x reserved5:2 bpxn bpxt bpti bpni reserved6:2 d f ic:4 dc:4 "
    "reserved7:64 sf:64 rsic:64 reserved8:64"
)
RI_PATTERNS = "buf_current", "buf_origin", "buf_limit", "reserved1", "reserved2"
RI_GOOD = dict(rca=0x5000, roa=0x5000, rla=0x6FFF, v=1, s=1, k=1, ps=1, pc=1)


def split_hermon(data, layout):
    rest = sum(int.from_bytes(data[i : i + 4], "big") << 8 * i for i in range(0, len(data), 4))
    fields = {}
    for name, width in layout.items():
        rest, fields[name] = divmod(rest, 2**width)
    return fields


def split_ri(data, layout):
    rest = int.from_bytes(data, "big")
    fields = {}
    for name, width in reversed(layout.items()):
        rest, fields[name] = divmod(rest, 2**width)
    return fields


def pack_ri(**fields):
    assert set(fields) <= set(RI_TODAY)
    bits = "".join(f"{fields.get(name, 0):0{width}b}" for name, width in RI_TODAY.items())
    return f"{int(bits, 2):0128x}"


def compose(kind, fields):
    return pmuctl_json("compose", kind, *(f"{k}={v}" for k, v in fields.items()))["value"]


def samples(size):
    generator = random.Random(size)
    return [b"\xff" * size, *(generator.randbytes(size) for _ in range(7))]


def test_these_widths_are_those_of_the_published_layouts():
    text = shared_data("layouts/hermonprm_performance_monitors_st.txt").read_text()
    rows = re.findall(r"^pseudo_bit_t\t(\w+) \[(\w+)\]", text, re.M)
    assert [(name, int(width, 16)) for name, width in rows] == list(HERMON.items())
    rows = re.findall(
        r"^__u\d+\t(\w+):? ?(\d*)", shared_data("layouts/runtime_instr_cb.txt").read_text(), re.M
    )
    assert [(name, int(width or 64)) for name, width in rows] == list(RI.items())


@pytest.mark.parametrize("size, layout", [(16, HERMON), (28, HERMON_EVENT)], ids=["block", "event"])
def test_random_hermon_bytes_decode_to_their_bits_and_compose_again(size, layout):
    for data in samples(size):
        expected = split_hermon(data, layout)
        assert pmuctl_json("decode", "hermon", data.hex())["fields"] == expected
        assert compose("hermon", expected) == data.hex()


def test_random_ri_bytes_decode_to_their_bits_and_compose_again_under_either_names():
    for data in samples(64):
        today = split_ri(data, RI_TODAY)
        expected = split_ri(data, RI) | {
            name: today[name] for name in ("reserved3", "t", "reserved6")
        }
        expected |= {name: hex(expected[name]) for name in RI_PATTERNS}
        assert pmuctl_json("decode", "s390-ri", data.hex())["fields"] == expected
        assert compose("s390-ri", expected) == compose("s390-ri", today) == data.hex()


def test_a_field_of_the_event_makes_the_block_an_event():
    fields = "e0", "e1", "e2", "ev_cnt1=5", "ev_cnt2=17"
    assert pmuctl("compose", "hermon", *fields).stdout == "11050007" + "00" * 12 + "\n"
    event = pmuctl("compose", "hermon", "monitor_number=tlb").stdout
    assert event == "00" * 19 + "05" + "00" * 8 + "\n"
    assert pmuctl_json("decode", "hermon", event)["names"] == {"monitor_number": "TLB"}


@pytest.mark.parametrize(
    "words",
    [
        ["0X11050007000003E80000002A00000007"],
        ["0x11050007", "0x000003e8", "0x0000002a", "0x00000007"],
        [" 11 05 00 07 00 00 03 e8\r\n00:00:00:2a 0x00, 0x00, 0x00, 0x07\n"],
    ],
)
def test_bytes_are_taken_as_dumps_show_them(words):
    rows = [line.split()[:4] for line in pmuctl("decode", "hermon", *words).stdout.splitlines()]
    assert ["ev_cnt2", "0", "24-28", "0x11"] in rows
    assert ["clock_counter", "1", "0-31", "1000"] in rows


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["decode", "hermon", ""], "takes 16 or 28 bytes of hexadecimal, not 0"),
        (["decode", "hermon", "00" * 17], "not 17"),
        (["decode", "s390-ri", "00" * 5000], "takes 64 bytes of hexadecimal, not 5000"),
        (["decode", "hermon", "0" * 31], "odd number of digits"),
        (["decode", "hermon", "0000", "000g"], "'000g' is not hexadecimal, at byte 3"),
        (["decode", "hermon", "0x"], "not hexadecimal"),
        (["compose", "hermon", "ev_cnt1=32"], "holds is 0x1f"),
        (["compose", "s390-ri", "mode=cycels"], "did you mean 'cycles'?"),
        (["compose", "s390-ri", "pad2=0", "t"], "contradicts"),
        (["compose", "s390-ri", f"sf={2**64}"], "out of range"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    done = pmuctl(*arguments, status=1)
    assert cause in done.stderr and done.stdout == ""


def test_a_kind_that_is_one_word_takes_only_one_argument():
    assert "one number" in pmuctl("decode", "branch", "00", "00", status=2).stderr


def broken_rules(**changes):
    return pmuctl_json("decode", "s390-ri", pack_ri(**RI_GOOD | changes))["brokenRules"]


@pytest.mark.parametrize(
    "changes, rule",
    [
        (dict(rca=0x5010), "buf_current .* multiple of 32"),
        (dict(roa=0x4800), "buf_origin .* multiple of 4096"),
        (dict(rla=0x7000), "buf_limit .* 0xfff"),
        (dict(rla=0x4FFF), "buf_limit .* below buf_origin"),
        (dict(rca=0x4FE0), "buf_current .* below buf_origin"),
        (dict(rca=0x7020), "buf_current .* above buf_limit"),
        (dict(rla=2**64 - 1), "buf_current .* above buf_limit"),
        (dict(m=3), "mode .* below 3"),
        (dict(pad0=4), "__pad0__ "),
        (dict(pad1=1), "__pad1__ "),
        (dict(reserved6=2), "suppr_y "),
        (dict(reserved6=1), "suppr_z "),
        *(({name: 0}, rf".*\({name}\) must be 1") for name in ("s", "k", "ps", "pc")),
        *(({name: 1}, rf".*\({name}\) must be 0") for name in ("h", "qs", "qc")),
        *(({f"reserved{n}": 2}, f".*reserved{n}.* must be 0") for n in (3, 4, 5, 7, 8)),
    ],
)
def test_each_rule_of_the_kernel_is_named_when_it_alone_is_broken(changes, rule):
    (found,) = broken_rules(**changes)
    assert re.match(rule, found)


def test_what_the_kernel_does_not_check_breaks_no_rule():
    free = "a g u l key t rgs n mae c r b j e x bpxn bpxt bpti bpni d f ic dc sf rsic".split()
    ones = {name: 2 ** RI_TODAY[name] - 1 for name in free}
    assert broken_rules(v=0, m=2, rca=0x7000, **ones) == []


def test_people_are_told_every_broken_rule_by_decode_and_by_compose():
    good = pmuctl("compose", "s390-ri", *(f"{k}={v}" for k, v in RI_GOOD.items()))
    text = pmuctl("decode", "s390-ri", good.stdout).stdout
    assert good.stderr == "" and text.endswith("would accept this block.\n")
    assert ["mode", "m", "3", "32-35", "0x0", "cycles"] in [r.split()[:6] for r in text.split("\n")]

    bad = pmuctl("compose", "s390-ri", "v", "s", "ps", "pc", "rla=0xfff", "suppr_y")
    refusal = pmuctl("decode", "s390-ri", bad.stdout).stdout.split("refuse this block:\n")[1]
    for lines in refusal.splitlines(), bad.stderr.splitlines():
        assert len(lines) == 2 and "pstate_set_buf" in lines[0] and "suppr_y" in lines[1]
