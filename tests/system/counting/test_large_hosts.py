"""What keeps counting cheap on a large host, as far as a small one can show it."""

import json
import re
import signal
import socket
from pathlib import Path

import pytest
from pytest import approx

from support.harness import (
    CPUS,
    READ,
    WATCH,
    backends,
    both_backends,
    counters_of,
    two_cpus,
    wait_for,
    write_tree,
)
from support.sampling import configure, live_report, write_profile

N = 2000
MANY = "page-faults,minor-faults,major-faults,cpu-migrations,alignment-faults,emulation-faults"


@two_cpus
@backends("shared")
def test_past_the_cap_only_the_counts_for_each_cpu_are_given_up(manager, daemon, cgroups):
    names = [f"c{i}" for i in range(6)]
    cgroups.make(*names)
    daemon.config.write_text("[Daemon]\nPerCPUMemoryMax=150\n")
    daemon.write("p", cgroups.path("*"), "page-faults")
    manager.start()
    for name in names:
        for cpu in CPUS[:2]:
            cgroups.run(name, "faults", N, cpu=cpu)
        daemon.read()
    assert "PerCPUMemoryMax=" in json.dumps(daemon.status()["problems"])

    def faults(**parameters):
        return {
            (r["cgroup"], r.get("cpu")): r["counters"][0]["value"]
            for r in daemon.read(**parameters)
        }

    sums, rows = faults(), faults(perCpu=True)
    assert list(sums.values()) == approx([2 * N] * 6, rel=0.02)
    assert rows[cgroups.path("c0"), CPUS[0]] == approx(N, rel=0.02)
    assert rows[cgroups.path("c5"), None] == sums[cgroups.path("c5"), None]

    manager.end()
    manager.start()
    assert (faults(), faults(perCpu=True)) == (sums, rows)
    manager.end(signal.SIGTERM)
    daemon.backend = "kernel"
    manager.start()
    assert faults() == sums


@backends("shared")
def test_what_is_stored_with_systemd_does_not_grow_with_the_events(manager, daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    manager.start()
    n_stored = len(manager.names())
    daemon.write("p", cgroups.path("*"), MANY)
    daemon.reload()
    assert len(manager.names()) == n_stored

    n_events = daemon.perf_descriptors()
    manager.end()
    cgroups.run("a", "faults", N)
    counter = manager.start().counter(cgroups.path("a"), "minor-faults")
    assert (counter["state"], counter["value"]) == ("counted", approx(N, rel=0.02))
    assert (len(manager.names()), daemon.perf_descriptors()) == (n_stored, n_events)


@two_cpus
@both_backends
def test_a_client_gets_what_runs_on_a_nohz_full_cpu(daemon, cgroups, tmp_path):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "cpu-clock")
    daemon.start("--sysfs", write_tree(tmp_path, {"devices/system/cpu/nohz_full": CPUS[-1]}))
    cgroups.start("a", "compute", 5000, cpu=CPUS[-1])
    first = wait_for(lambda: daemon.counter(cgroups.path("a"), "cpu-clock")["value"])
    wait_for(lambda: daemon.counter(cgroups.path("a"), "cpu-clock")["value"] > first)
    assert "nohz_full" not in daemon.counter(cgroups.path("a"), "cpu-clock").get("reason", "")


@two_cpus
@backends("shared")
def test_housekeeping_sampling_leaves_out_a_nohz_full_cpu(daemon, cgroups, tmp_path, drop_samples):
    def samples_on(name, cpu):
        cgroups.run(name, "compute", 60, cpu=cpu)
        return live_report(daemon, "Stacks", cgroups.path(name))

    stacks = "[Stacks]\nEvent=cpu-clock\nFrequency=999\nCallGraph=fp\n"
    cgroups.make("kept", "quiet")
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), f"{stacks}CPUs=Housekeeping")
    daemon.start("--sysfs", write_tree(tmp_path, {"devices/system/cpu/nohz_full": CPUS[-1]}))
    assert samples_on("kept", CPUS[0])["samples"] > 30
    report = samples_on("quiet", CPUS[-1])
    assert report["samples"] < 5 and "nohz_full" in json.dumps(report)

    write_profile(daemon, cgroups.path("quiet"), stacks, name="all")
    daemon.reload()
    assert samples_on("quiet", CPUS[-1])["samples"] > 30


@backends("shared")
def test_the_roots_clock_keeps_time_though_idle_cpus_are_left_alone(daemon):
    daemon.write("p", "/", "cpu-clock")
    client = daemon.start().connect()
    client.watch(intervalMs=50)
    intervals = [client.interval() for _ in range(6)]
    clock = sum(counters_of(i["readings"][0])["cpu-clock"]["value"] for i in intervals)
    n_cpus = len(re.findall(r"^cpu\d", Path("/proc/stat").read_text(), re.MULTILINE))
    assert clock == approx(n_cpus * sum(i["elapsedNs"] for i in intervals), rel=0.2)


@pytest.fixture
def wide(daemon, cgroups):
    """An answer of 6 MB, which is far more than a socket takes."""
    cgroups.make(*(f"c{i}" for i in range(300)))
    events = ",".join(f"software/config=2,name=e{i}-{'x' * 100}/" for i in range(80))
    daemon.write("p", cgroups.path("*"), events, "m = 1 / 3")
    daemon.start()
    cgroups.run("c99", "faults", N)
    return daemon.read()


@backends("shared")
def test_stalled_clients_cost_little_and_get_the_answer_of_one_moment(daemon, cgroups, wide):
    before = daemon.anonymous_kib()
    clients = [daemon.connect() for _ in range(6)]
    for client, more in zip(clients, [True, True, False, False]):
        client.send(READ, more=more)
    for client in clients[4:]:
        client.send(WATCH, {"intervalMs": 10}, more=True)
    for client in clients:
        client.socket.recv(1, socket.MSG_PEEK)
    daemon.catch_up()
    assert daemon.is_sanitized() or daemon.anonymous_kib() - before < 6000

    # This is the last cgroup of the answer.
    cgroups.run("c99", "faults", N)
    cgroups.remove("c99")
    daemon.config.write_text("[Daemon]\nKeepGone=0\n")
    daemon.reload()
    assert len(daemon.read()) == 299

    parts = [clients[0].receive()]
    while parts[-1].get("continues"):
        parts.append(clients[0].receive())
    assert len({part["parameters"]["timeNs"] for part in parts}) == 1
    assert [r for part in parts for r in part["parameters"]["readings"]] == wide
    assert clients[2].receive()["parameters"]["readings"] == wide
    interval = clients[4].receive()["parameters"]
    assert "incomplete" not in interval and len(interval["readings"]) == 300
    for client in clients:
        client.socket.close()
