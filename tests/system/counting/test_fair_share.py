"""No tenant can use up the limits on counted cgroups and on removed ones."""

import signal

import pytest
from pytest import approx

from support.harness import backends, both_backends

N = 5000
LIMIT = 20
GONE_MAX = 4096


@pytest.fixture
def limited(daemon, cgroups):
    daemon.config.write_text(f"[Daemon]\nMaxCGroups={LIMIT}\n")
    daemon.write("p", cgroups.path("*/**"), "page-faults")


def counted_in(daemon, cgroups, name):
    return {r["cgroup"] for r in daemon.read(cgroup=cgroups.path(f"{name}/**"))}


@both_backends
@pytest.mark.parametrize("shape", ["c{}", "c{}/child", "a/" * 20 + "c{}"])
def test_a_new_cgroup_displaces_one_of_the_greedy_tenant(daemon, cgroups, limited, shape):
    cgroups.make("old")
    daemon.start()
    cgroups.run("old", "faults", N)
    cgroups.make(*(f"greedy/{shape.format(i)}" for i in range(2 * LIMIT)), "new/service")
    cgroups.run("new/service", "faults", N)

    for name in "old", "new", "new/service":
        counter = daemon.counter(cgroups.path(name))
        assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.01))
    greedy = counted_in(daemon, cgroups, "greedy")
    assert len(greedy) == LIMIT - 3 and cgroups.path("greedy") in greedy
    (problem,) = [p for p in daemon.status()["problems"] if "MaxCGroups=" in p["message"]]
    assert cgroups.path("greedy") in problem["message"]


@both_backends
def test_two_greedy_tenants_get_half_each_and_keep_it(daemon, cgroups, limited):
    cgroups.make(*(f"{tenant}/c{i}" for tenant in "ab" for i in range(2 * LIMIT)))
    daemon.write("q", cgroups.path("*/**"), "minor-faults")
    daemon.start()
    assert [len(counted_in(daemon, cgroups, tenant)) for tenant in "ab"] == [LIMIT // 2] * 2
    before = daemon.read()
    daemon.reload()
    assert daemon.read() == before and len(before) == 2 * LIMIT


@both_backends
def test_a_restart_counts_the_same_cgroups_as_before(manager, daemon, cgroups, limited):
    cgroups.make("modest", *(f"greedy/c{i}" for i in range(2 * LIMIT)))
    manager.start()
    cgroups.run("modest", "faults", N)
    before = {r["cgroup"]: r["counters"][0]["sinceNs"] for r in daemon.read()}
    manager.end(signal.SIGTERM)
    cgroups.make(*(f"greedy/d{i}" for i in range(2 * LIMIT)))
    assert {r["cgroup"]: r["counters"][0]["sinceNs"] for r in manager.start().read()} == before
    assert daemon.counter(cgroups.path("modest"))["value"] == approx(N, rel=0.01)


@backends("shared")
def test_churn_does_not_push_out_the_final_totals_of_others(daemon, cgroups):
    cgroups.make("modest/job", "greedy")
    daemon.write("p", cgroups.path("*/*"), "page-faults")
    daemon.start()
    cgroups.run("modest/job", "faults", N)
    cgroups.remove("modest/job")
    for i in range(GONE_MAX + 10):
        cgroups.make(f"greedy/c{i}")
        cgroups.remove(f"greedy/c{i}")

    assert daemon.counter(cgroups.path("modest/job"))["value"] == approx(N, rel=0.01)
    kept = {cgroups.path(f"greedy/c{i}") for i in range(11, GONE_MAX + 10)}
    assert counted_in(daemon, cgroups, "greedy") == kept
