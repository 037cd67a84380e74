"""Which cgroup a sample is attributed to, on the real kernel."""

import os

import pytest

from support.harness import wait_for
from support.sampling import (
    EVERY_FAULT,
    events_in,
    live_report,
    not_sampled_reason,
    only_sampler,
    run_sampled,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


def test_each_sample_goes_to_its_own_cgroup_and_to_its_ancestors(daemon, cgroups, fault_report):
    cgroups.make("a/old", "a2")
    daemon.start()
    cgroups.make("a/old/new")
    for name, pages in {"a": 100, "a/old": 200, "a/old/new": 400, "a2": 800}.items():
        run_sampled(cgroups, name, "fault", pages)

    seen = {name: events_in(fault_report(name)) for name in ("a", "a/old", "a/old/new", "a2", "a*")}
    assert seen == {"a": 700, "a/old": 600, "a/old/new": 400, "a2": 800, "a*": 1500}


def test_samples_of_unmatched_and_excluded_cgroups_are_never_stored(daemon, cgroups):
    excluding = f"Exclude={cgroups.path('a/secret')}\n{EVERY_FAULT}"
    write_profile(daemon, cgroups.path("a"), excluding)
    cgroups.make("a/secret/deeper", "b")
    daemon.start()
    for name in ("b", "a/secret", "a/secret/deeper"):
        run_sampled(cgroups, name, "fault", 500)
        assert "is not sampled" in not_sampled_reason(daemon, "Memory", cgroups.path(name))

    assert only_sampler(daemon)["received"] >= 1500
    assert (only_sampler(daemon)["stored"], sampling_status(daemon)["history"]["bytes"]) == (0, 0)


def test_an_unmatched_parent_does_not_pass_its_sampled_child_off_as_the_whole(
    daemon, cgroups, fault_report
):
    daemon.start()
    run_sampled(cgroups, "a", "fault", 10)
    assert "is not sampled" in not_sampled_reason(daemon, "Memory", cgroups.root)


def test_in_a_cgroup_namespace_a_new_cgroup_goes_by_the_name_that_pmud_sees(
    daemon, cgroups, hierarchy
):
    cgroups.make("box")
    write_profile(daemon, "/new", EVERY_FAULT)
    enter = f'echo 0 >{cgroups.directory}/box/cgroup.procs && exec unshare --cgroup --mount "$@"'
    mount = f'umount {hierarchy} && mount -t cgroup2 none {hierarchy} && exec "$@"'
    daemon.start(wrapper=["sh", "-c", enter, "sh", "sh", "-c", mount, "sh"])
    cgroups.make("box/new")
    run_sampled(cgroups, "box/new", "fault", 100)
    assert events_in(live_report(daemon, "Memory", "/new")) == 100


def test_cgroups_that_come_and_go_keep_their_samples_and_are_then_forgotten(
    daemon, cgroups, fault_report
):
    daemon.start()
    cgroups.run("a", "churn", 300)
    result = fault_report("a/c*")
    assert result["cgroups"] == 300 and result["symbols"][0]["events"] == 300 * 20
    wait_for(lambda: only_sampler(daemon)["cgroups"] == 1)


def test_descriptors_and_rings_do_not_grow_with_the_cgroups(daemon, cgroups, fault_report):
    daemon.start()
    before = (daemon.perf_descriptors(), only_sampler(daemon)["rings"])
    cgroups.make(*(f"a{i}" for i in range(300)))
    assert only_sampler(daemon)["cgroups"] == 301
    assert (daemon.perf_descriptors(), only_sampler(daemon)["rings"]) == before
    assert before[1] == os.cpu_count()


def test_one_process_that_moves_is_attributed_to_where_it_was_each_time(
    daemon, cgroups, fault_report
):
    cgroups.make("a2", "b")
    daemon.start()
    moves = ["join", cgroups.directory / "b", "fault", 200, "join", cgroups.directory / "a2"]
    run_sampled(cgroups, "a", "fault", 100, *moves, "fault", 400)
    assert (events_in(fault_report("a")), events_in(fault_report("a2"))) == (100, 400)
