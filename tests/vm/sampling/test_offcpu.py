"""[OffCPU] on kernels that have no tracepoint for a task's resumption, and so need the kprobe."""

import pytest

from machine import x86

MACHINES = x86("skx")
KINDS = {
    "wait_short": "sleep",
    "wait_once": "sleep",
    "wait_seldom": "sleep",
    "wait_poll": "poll",
    "wait_mutex": "lock",
    "wait_condition": "futex",
}


def sites_of(report):
    return {(row.get("symbol"), row["kind"]): row["events"] for row in report["sites"]}


def test_the_time_and_kind_of_each_wait_agree_with_the_program(records):
    (sampler,) = records["status"].json()["sampling"]["samplers"]
    assert sampler["state"] == "sampling", sampler
    sites = sites_of(records["report"].json())
    measured = dict(map(str.split, records["measured"].text().splitlines()))
    for site in KINDS.items():
        assert sites[site] == pytest.approx(int(measured[site[0]]), rel=0.05), site
