"""`pmuctl selftest` on a healthy PMU, alone and while the daemon wants all of it."""

import json

import pytest

from machine import x86

MACHINES = x86()
runs = pytest.mark.parametrize("label", ["alone", "beside-samplers"])


def results(record):
    return json.loads(record.out)["tests"]


@runs
def test_every_test_that_the_processor_has_hardware_for_passes(records, machine, label):
    others = [test for test in results(records[label]) if test["verdict"] != "passed"]
    lacking = [("branch-samples", "skipped")] if machine.model == "zen3" else []
    assert [(test["name"], test["verdict"]) for test in others] == lacking, others
    assert records[label].status == 0


@runs
def test_memory_is_sampled_by_the_hardware_of_each_kind_of_core(records, machine, label):
    notes = [test["note"] for test in results(records[label]) if test["name"] == "memory-samples"]
    source = {"core2": "page-fault", "zen3": "IBS", "zen4": "IBS"}.get(machine.model, "precise")
    assert len(notes) == (2 if machine.model == "adl" else 1)
    assert all(source in note for note in notes), notes


def test_the_daemons_own_test_passes(records):
    assert records["status"].json()["host"]["selfTest"] == "passed"
