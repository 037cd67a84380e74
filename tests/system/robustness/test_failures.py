"""Whichever allocation or system call fails: no crash, no leak and no wrong number.

Crashes and leaks show in the daemon's exit status and descriptors, and best under a sanitizer.
"""

import itertools
import re
import signal
import time

import pytest

from support import sampling
from support.failures import STRIDE, FaultInjector
from support.harness import Client, both_backends, counters_of

N = 1000
EVENTS = ["faults,cpu-clock", "minor-faults,faults"]
# The notes that admit to missing samples. Others, such as that page faults stand in for loads or
# that the cgroup was idle, do not count.
NOTE_OF_LOSS = re.compile("may lack names or samples|Sampling (is|may be) incomplete")


@pytest.fixture(params=["allocations", "EIO", "ENOMEM"] if STRIDE else ["allocations", "EIO"])
def failures(request, manager, daemon):
    made = FaultInjector(daemon, request.param)
    sampling.configure(daemon, KeepGone="200ms", History="12h", MaxCGroups=16)
    yield made
    # The DSOs of stored samples hold descriptors, which are no leak.
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()


class KnownWork:
    """The work that was done in one cgroup, and when."""

    def __init__(self, cgroups, name):
        self.cgroups = cgroups
        self.name = name
        self.path = cgroups.path(name)
        self.runs = []
        self.highest = {}
        cgroups.make(name)

    def work(self):
        started = time.time_ns()
        self.cgroups.run(self.name, "faults", N)
        self.runs.append((started, time.time_ns()))

    def check(self, readings):
        """A total may be absent, or say that it is not whole. Returns whether it is there."""
        ours = [reading for reading in readings if reading["cgroup"] == self.path]
        for reading in ours:
            counter = counters_of(reading)["faults"]
            value, since = counter.get("value"), counter.get("sinceNs")
            if value is not None:
                assert value <= (N + 3) * sum(end > since for _, end in self.runs), reading
                assert value >= self.highest.get(since, 0), reading
                self.highest[since] = value
            if counter["state"] == "counted":
                assert value >= N * sum(start > since for start, _ in self.runs), reading
            else:
                assert counter["reason"], reading
            (metric,) = reading["metrics"]
            if metric["value"] is not None:
                # It covers only the time since its input was whole.
                since = metric.get("sinceNs", since)
                least = N * sum(start > since for start, _ in self.runs)
                most = (N + 3) * sum(end > since for _, end in self.runs)
                assert least <= metric["value"] / 2 <= most, reading
                assert counter["state"] != "counted" or metric["value"] == 2 * value, reading
        return any(not r.get("gone") and counters_of(r)["faults"]["value"] for r in ours)


def write_profiles(daemon, cgroups, events=EVENTS[0]):
    daemon.write("p", cgroups.path("*"), events, "twice = 2 * faults")
    sampling.write_profile(daemon, cgroups.path("s"), sampling.EVERY_FAULT)


def attempt(daemon, method, **parameters):
    """The reply's parameters, or None after an error or a closed connection."""
    with Client(daemon.socket) as client:
        try:
            reply = client.call(method, parameters)
        except (BrokenPipeError, ConnectionResetError):
            return None
    return reply["parameters"] if reply and "error" not in reply else None


def check_recovery(daemon, known):
    """After a failure no total is wrong, and one reload brings everything back."""
    known.work()
    known.check(daemon.read())
    daemon.reload()
    known.work()
    assert known.check(daemon.read()), daemon.status()
    assert [profile["state"] for profile in daemon.status()["profiles"]] == ["active"] * 2


def start(manager, failures, place):
    """Returns whether it runs. If not, it must have said why."""
    log = manager.daemon.directory / "log"
    log.write_text("")
    failures.countdown.active = False
    with failures.at(place):
        running = manager.launch(wrapper=failures.wrapper)
    if not running:
        assert manager.daemon.process.wait() == 1 and log.read_text(), log.read_text()
        assert "Sanitizer" not in log.read_text() and "runtime error" not in log.read_text()
    return running


@both_backends
@pytest.mark.parametrize("first", [True, False], ids=["first", "again"])
def test_a_failure_at_the_start_leaves_no_wrong_total(manager, daemon, cgroups, failures, first):
    known = KnownWork(cgroups, "a")
    cgroups.make("s")
    write_profiles(daemon, cgroups)
    manager.start()
    known.work()

    def trial(place):
        manager.end(signal.SIGTERM)
        if first:
            manager.drop(lambda name: True)
        if not start(manager, failures, place):
            manager.sync()
            manager.start()
        check_recovery(daemon, known)
        assert first or len(known.highest) == 1, "the total has begun again"

    failures.try_each(trial)
    manager.end(signal.SIGTERM)
    manager.start()


@both_backends
def test_a_failure_in_a_reload_leaves_no_wrong_total(manager, daemon, cgroups, failures):
    known = KnownWork(cgroups, "a")
    events = itertools.cycle(EVENTS)
    cgroups.make("s")
    write_profiles(daemon, cgroups, next(events))
    manager.start(wrapper=failures.wrapper)

    def trial(place):
        known.work()
        write_profiles(daemon, cgroups, next(events))
        with failures.at(place):
            attempt(daemon, "io.systemd.service.Reload")
        check_recovery(daemon, known)
        assert len(known.highest) == 1, "the total has begun again"

    failures.try_each(trial)


@both_backends
def test_a_failure_in_a_read_gives_no_wrong_total(manager, daemon, cgroups, failures):
    """Each reading also has a new cgroup and a removed one to catch up with."""
    lasting = KnownWork(cgroups, "a")
    brief = [KnownWork(cgroups, "b0")]
    write_profiles(daemon, cgroups)
    manager.start(wrapper=failures.wrapper)

    def trial(place):
        lasting.work()
        brief[-1].work()
        with failures.at(place):
            cgroups.remove(brief[-1].name)
            brief.append(KnownWork(cgroups, f"b{len(brief)}"))
            totals = attempt(daemon, "io.pmud.counters.Read")
            by_cpu = attempt(daemon, "io.pmud.counters.Read", cgroup=lasting.path, perCpu=True)
            attempt(daemon, "io.pmud.status.GetStatus")
        if totals:
            assert lasting.path in [reading["cgroup"] for reading in totals["readings"]]
        for readings in (totals or {}).get("readings", []), daemon.read():
            for known in lasting, *brief[-2:]:
                known.check(readings)
        counters = [r["counters"][0] for r in (by_cpu or {}).get("readings", [])]
        if counters and all(counter["state"] == "counted" for counter in counters):
            assert [sum(counter["value"] for counter in counters)] == [*lasting.highest.values()]

    failures.try_each(trial)
    check_recovery(daemon, brief[-1])


def test_a_failure_in_a_report_gives_no_wrong_figure(manager, daemon, cgroups, failures):
    cgroups.make("s")
    write_profiles(daemon, cgroups)
    manager.start(wrapper=failures.wrapper)
    sampling.run_sampled(cgroups, "s", "fault", N)
    whole = sampling.live_report(daemon, "Memory", cgroups.path("s"))
    assert sampling.events_in(whole) == N

    def trial(place):
        with failures.at(place):
            result = attempt(daemon, "io.pmud.reports.Memory", cgroup=cgroups.path("s"))
        if not result:
            return
        assert (result["samples"], result["events"]) == (whole["samples"], whole["events"])
        assert sum(row["events"] for row in result["mappings"]) == whole["events"]
        if result["symbols"] != whole["symbols"]:
            assert set(result["notes"]) - set(whole["notes"]), result["symbols"]
        assert sampling.events_in(result) in (0, N)

    failures.try_each(trial)
    assert sampling.live_report(daemon, "Memory", cgroups.path("s"))["symbols"] == whole["symbols"]


def test_a_failure_in_collecting_loses_no_sample_silently(manager, daemon, cgroups, failures):
    names = (f"s{number}" for number in itertools.count())
    sampling.write_profile(daemon, cgroups.path("s*"), sampling.EVERY_FAULT)
    manager.start(wrapper=failures.wrapper)

    def trial(place):
        name = next(names)
        with failures.at(place):
            cgroups.make(name)
            workload = sampling.SampledProcess(cgroups, name)
            workload.do("fault", N)
            attempt(daemon, "io.pmud.reports.GetTotals")
        result = attempt(daemon, "io.pmud.reports.Memory", cgroup=cgroups.path(name))
        workload.end()
        cgroups.remove(name)
        if not result or any(map(NOTE_OF_LOSS.search, result["notes"])):
            return
        assert result["samples"] + result["lost"] >= N, result
        assert result["lost"] or sampling.events_in(result) in (0, N), result

    failures.try_each(trial)
