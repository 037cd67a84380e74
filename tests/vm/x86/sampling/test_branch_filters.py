"""Each Filter= on a program that takes one branch of every type. No model has TSX."""

import pytest

from machine import x86

MACHINES = x86()

EVERY_TYPE = {"cond", "call", "ind_call", "ret", "ind"}
# The types that each must record, and those that it may besides.
RECORDED = {
    "no_tx": (EVERY_TYPE, None),
    "any,no_tx,u": (EVERY_TYPE, None),
    "in_tx,no_tx,u": (EVERY_TYPE, None),
    "u,hv": (EVERY_TYPE, None),
    "k": ({"call", "ret"}, None),
    "any_call": ({"call", "ind_call"}, {"syscall", "irq"}),
    "any_ret,u": ({"ret"}, {"sysret", "eret"}),
    "call,u": ({"call"}, set()),
    "cond,u": ({"cond"}, set()),
    "cond,abort_tx,no_tx,u": ({"cond"}, set()),
    "ind_call,u": ({"ind_call"}, set()),
    "ind_jmp,u": ({"ind"}, set()),
}
REFUSED = {
    "hv": "x86 has no hypervisor level",
    "any,hv": "x86 has no hypervisor level",
    "in_tx": "no transactional memory",
    "cond,in_tx": "no transactional memory",
    "abort_tx": "no transactional memory",
}
with_lbr = pytest.mark.only("core2", "skx", "icx", "spr", "adl", "zen4")


def inputs(machine):
    return {"filters": "".join(f"{text}\n" for text in (*RECORDED, *REFUSED))}


def types_in(record):
    return {row["type"] for row in record.json()["types"]}


def files_in(record):
    return {edge["from"]["file"].rpartition("/")[2] for edge in record.json()["edges"]}


@with_lbr
@pytest.mark.parametrize("text", RECORDED)
def test_a_filter_records_its_types_and_no_others(records, text):
    wanted, allowed = RECORDED[text]
    found = types_in(records[f"report-{text}"])
    assert found >= wanted
    assert allowed is None or found <= wanted | allowed
    assert records[f"check-{text}"].err == ""


@with_lbr
def test_a_privilege_level_leaves_out_the_other(records):
    # The shell joins the cgroup before it becomes the program.
    assert files_in(records["report-u,hv"]) - {"busybox"} == {"branch-types"}
    assert "branch-types" not in files_in(records["report-k"])


@pytest.mark.parametrize("text", REFUSED)
def test_a_filter_that_no_branch_could_pass_is_refused(records, text):
    assert REFUSED[text] in records[f"check-{text}"].err
    report = records[f"report-{text}"]
    assert report.status != 0 and REFUSED[text] in report.out + report.err


@with_lbr
def test_a_refused_filter_neither_changes_nor_uses_the_shared_one(records):
    assert types_in(records["shared"]) >= {"call", "ret"}
    assert "cond" not in types_in(records["shared"])
    assert records["shared-refused"].status != 0
