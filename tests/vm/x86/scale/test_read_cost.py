"""The same Reads on a host with 4 CPUs and on one with 64. A guest's time counts instructions."""

import statistics

import pytest

from machine import x86

(FEW,) = x86("icx", kernels=["6.12"], systemd=True, cpus=4)
(MANY,) = x86("icx", kernels=["6.12"], systemd=True, cpus=64, arguments="nohz_full=63")
MACHINES = [FEW, MANY]


def cost_ns(record):
    totals = [int(line.split()[0]) for line in record.text().splitlines()]
    return statistics.median(after - before for before, after in zip(totals, totals[1:]))


@pytest.mark.parametrize("cgroups", ["one", "all"])
def test_a_read_costs_little_more_than_with_few_cpus(records, outcomes, cgroups):
    few = cost_ns(outcomes[FEW, "x86/scale/read_cost"][cgroups])
    print(f"{cgroups}: {cost_ns(records[cgroups])} ns, and {few} ns with few CPUs")
    assert 0 < cost_ns(records[cgroups]) < 1.5 * few


def test_systemd_reloads_as_fast_with_pmuds_descriptors_as_without(records):
    print("reload", cost_ns(records["without"]), cost_ns(records["with"]))
    assert cost_ns(records["with"]) < 1.25 * cost_ns(records["without"])
