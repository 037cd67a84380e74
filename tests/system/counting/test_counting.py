"""Known workloads on the real kernel, with software events."""

import json
import shutil
import subprocess
import time

import pytest
from pytest import approx

from support.harness import CPUS, WORKLOAD, both_backends, counters_of, metrics_of, write_tree

pytestmark = both_backends

N = 20000


def test_faults_in_a_new_cgroup_are_counted_within_one_percent(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    counter = daemon.counter(cgroups.path("a"))
    assert counter["value"] == approx(N, rel=0.01)
    assert (counter["state"], counter["raw"]) == ("counted", counter["value"])


def test_children_are_included_and_siblings_are_not(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("a/child/grandchild", "b")
    cgroups.run("a", "faults", N)
    cgroups.run("a/child/grandchild", "faults", 2 * N)
    cgroups.run("b", "faults", N // 2)
    cgroups.remove("a/child/grandchild")
    assert daemon.counter(cgroups.path("a"))["value"] == approx(3 * N, rel=0.01)
    assert daemon.counter(cgroups.path("b"))["value"] == approx(N // 2, rel=0.01)


def test_nested_matches_each_have_their_own_total(daemon, cgroups):
    daemon.write("p", cgroups.path("a/**"), "page-faults")
    daemon.start()
    cgroups.make("a/b/c")
    cgroups.run("a/b/c", "faults", N)
    cgroups.run("a", "faults", N)
    totals = {r["cgroup"]: r["counters"][0]["value"] for r in daemon.read()}
    expected = {cgroups.path("a"): 2 * N, cgroups.path("a/b"): N, cgroups.path("a/b/c"): N}
    assert totals == approx(expected, rel=0.01)


def test_an_idle_cgroup_is_counted_at_zero(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    before = time.time_ns()
    counter = daemon.start().counter(cgroups.path("a"))
    assert (counter["state"], counter["value"], counter["missedNs"]) == ("counted", 0, 0)
    assert before < counter["sinceNs"] < time.time_ns()


def test_the_root_counts_everything(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", "/", "page-faults,cpu-clock")
    daemon.start()
    cgroups.run("a", "faults", N)
    time.sleep(0.3)
    counters = counters_of(daemon.reading("/"))
    assert counters["page-faults"]["value"] >= N
    # Idle time is the root's too.
    assert counters["cpu-clock"]["value"] > 0.3e9 * len(CPUS)


def test_cpu_clock_agrees_with_the_time_that_the_workload_ran(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "cpu-clock")
    daemon.start()
    cgroups.make("a")
    started = time.monotonic_ns()
    cgroups.run("a", "compute", 300)
    elapsed = time.monotonic_ns() - started
    counter = daemon.counter(cgroups.path("a"), "cpu-clock")
    # The clock also holds time that a hypervisor or an interrupt took from the task.
    assert 295e6 < counter["value"] < elapsed
    assert counter["unit"] == "ns"


def test_a_task_that_never_yields_is_current_in_every_reading(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "cpu-clock")
    daemon.start()
    cgroups.make("a")
    cgroups.start("a", "compute", 20000)
    values = []
    for _ in range(10):
        time.sleep(0.1)
        values.append(daemon.counter(cgroups.path("a"), "cpu-clock")["value"])
    assert values == sorted(set(values))


def test_modifiers_reach_the_kernel(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "page-faults:u,page-faults:k")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert counters["page-faults:u"]["value"] == approx(N, rel=0.01)
    assert counters["page-faults:k"]["value"] < N / 100


def test_members_of_a_group_keep_their_own_counts(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "{context-switches,page-faults,major-faults}")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    cgroups.run("a", "sleepy", 200)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert counters["page-faults"]["value"] == approx(N, rel=0.01)
    assert 200 <= counters["context-switches"]["value"] < 1000
    assert counters["major-faults"]["value"] < 10


def test_the_count_agrees_with_perf(daemon, cgroups):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    daemon.start()
    work = [WORKLOAD, cgroups.directory / "a", "faults", str(N)]
    perf = ["perf", "stat", "-a", "-x,", "-e", "page-faults", "-G", cgroups.path("a")[1:], "--"]
    report = subprocess.run(perf + work, capture_output=True, text=True, check=True).stderr
    assert daemon.counter(cgroups.path("a"))["value"] == int(report.split(",")[0])


def test_cpus_are_summed_unless_asked_for(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "page-faults")
    daemon.start()
    cgroups.make("a")
    for cpu in CPUS[:2]:
        cgroups.run("a", "faults", N * (1 + CPUS.index(cpu)), cpu=cpu)
    rows = {r["cpu"]: r["counters"][0]["value"] for r in daemon.read(perCpu=True)}
    assert [rows[cpu] for cpu in CPUS[:2]] == approx([N, 2 * N][: len(CPUS)], rel=0.01)
    (summed,) = daemon.read()
    assert "cpu" not in summed and summed["counters"][0]["value"] == sum(rows.values())


def test_sparse_cpus_are_counted_and_a_new_one_joins(daemon, cgroups, tmp_path):
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    online = "devices/system/cpu/online"
    daemon.write("p", cgroups.path("a"), "page-faults")
    daemon.start("--sysfs", write_tree(tmp_path, {online: CPUS[1]}))
    cgroups.make("a")
    assert [r["cpu"] for r in daemon.read(perCpu=True)] == [CPUS[1]]

    write_tree(tmp_path, {online: f"{CPUS[0]},{CPUS[1]}"})
    assert daemon.counter(cgroups.path("a"))["state"] == "counted"
    for cpu in CPUS[:2]:
        cgroups.run("a", "faults", N, cpu=cpu)
    assert daemon.counter(cgroups.path("a"))["value"] == approx(2 * N, rel=0.01)


def test_several_profiles_count_one_cgroup(daemon, cgroups):
    daemon.write("one", cgroups.path("a"), "page-faults")
    daemon.write("two", cgroups.path("*"), "minor-faults")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    totals = {r["profile"]: r["counters"][0]["value"] for r in daemon.read()}
    assert totals == approx({"one": N, "two": N}, rel=0.01)
    assert [r["profile"] for r in daemon.read(profile="two")] == ["two"]


def test_metrics_are_computed_and_null_where_they_cannot_be(daemon, cgroups):
    metrics = ["kib = page-faults * 4", "dead = page-faults / bad", "zero = 1 / dummy"]
    daemon.write("p", cgroups.path("a"), "page-faults,dummy,nonesuch/name=bad/", *metrics)
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    values = metrics_of(daemon.reading(cgroups.path("a")))
    assert values == {"kib": approx(4 * N, rel=0.01), "dead": None, "zero": None}


def test_an_unknown_name_leaves_the_other_events_running(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "{NO_SUCH_EVENT:ANY,page-faults},cycels")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert counters["page-faults"]["value"] == approx(N, rel=0.01)
    assert (counters["cycels"]["state"], counters["cycels"]["value"]) == ("unsupported", None)
    assert "did you mean 'cycles'" in counters["cycels"]["reason"]


def test_without_a_pmu_hardware_events_say_exactly_that(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "{cycles,page-faults}")
    if daemon.start().status()["host"]["corePmus"]:
        pytest.skip("this host has a PMU")
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert (counters["cycles"]["state"], counters["cycles"]["value"]) == ("unsupported", None)
    assert "no hardware PMU" in counters["cycles"]["reason"]
    assert counters["page-faults"]["value"] == approx(N, rel=0.01)


def test_watch_differences_add_up_to_the_total(daemon, cgroups):
    daemon.write("p", cgroups.path("a"), "page-faults", "half = page-faults / 2")
    daemon.start()
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    before = daemon.counter(cgroups.path("a"))["value"]
    client = daemon.connect()
    client.watch()
    cgroups.run("a", "memory", 300)
    total = daemon.counter(cgroups.path("a"))["value"]
    cgroups.remove("a")

    differences = []
    reading = {}
    while not reading.get("gone"):
        (reading,) = client.interval()["readings"]
        differences.append(reading["counters"][0]["value"])
        assert metrics_of(reading) == {"half": differences[-1] / 2}
        assert reading["counters"][0]["state"] == "counted"
    assert sum(differences) == total - before
    assert sum(d > 0 for d in differences) > 1
    assert client.interval()["readings"] == []


def test_watch_reports_a_cgroup_that_came_and_went_in_one_interval(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    client = daemon.start().connect()
    client.watch(intervalMs=1000)
    cgroups.make("a")
    cgroups.run("a", "faults", N)
    cgroups.remove("a")
    seen = []
    while not (seen and seen[-1].get("gone")):
        seen += client.interval()["readings"]
    assert sum(r["counters"][0]["value"] for r in seen) == approx(N, rel=0.01)


def test_pmuctl_shows_totals_as_a_table_and_as_json(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start()
    cgroups.make("web.service", "a-much-longer-name.service")
    cgroups.run("web.service", "faults", N)
    (reading,) = json.loads(daemon.pmuctl("read", "web", "--json").stdout)["readings"]
    value = reading["counters"][0]["value"]
    assert value == approx(N, rel=0.01)

    heading, *rows = daemon.pmuctl("read").stdout.splitlines()
    assert rows[1].split() == [reading["cgroup"], "p", "page-faults", f"{value:,}", "counted"]
    assert {row.index("counted") for row in rows} == {heading.index("STATE")}


def test_pmuctl_watch_stops_after_its_count(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    lines = daemon.start().pmuctl("watch", "-i", "20ms", "-n", "3", "--json").stdout.splitlines()
    assert [len(json.loads(line)["readings"]) for line in lines] == [1, 1, 1]
    assert daemon.pmuctl("watch", "-i", "20ms", "-n", "2").stdout.count("PER SECOND") == 2
