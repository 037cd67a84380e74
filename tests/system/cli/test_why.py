"""pmuctl why: causes of a known size on the real kernel, and made-up histories for the others."""

import json
import random
import shlex
import time
from contextlib import ExitStack

import pytest
from pytest import approx

from support.harness import CPUS, SOURCE, pmuctl, pmuctl_json, two_cpus, wait_for
from support.mock_daemon import reading
from support.tenants import ALICE, pmuctl_as
from support.waiting import Waiting

S = 10**9
START = 1_700_000_000
DEFAULT = (SOURCE / "systemd/profiles.d/default.conf").read_text()
DEFAULT_SECTIONS = DEFAULT[DEFAULT.index("[Count]") :]


class Stage:
    """A daemon with a history, and the workloads around it."""

    def __init__(self, daemon, cgroups, stack=None, sections=DEFAULT_SECTIONS):
        self.daemon, self.cgroups, self.stack = daemon, cgroups, stack
        (daemon.profiles / "default.conf").write_text(
            f"[Match]\nCGroup={cgroups.path('*')}\n{sections}\n"
        )
        daemon.config.write_text("[Daemon]\nRecordInterval=1s\n")
        cgroups.make("hog", "innocent")
        daemon.start("--state", daemon.directory / "state")

    def start(self, *arguments, **options):
        return self.stack.enter_context(Waiting(self.cgroups, *arguments, **options))

    def why(self, name, *options):
        done = self.daemon.pmuctl("--json", "why", self.cgroups.path(name), *options)
        return json.loads(done.stdout)


def shares(times):
    return [part / sum(times) for part in times]


def hog(stage, name, rng):
    threads = rng.randint(1, 3)
    stage.start("innocent", "spin", cpu=CPUS[0])
    stage.start("hog", "spin", threads)
    return stage.start(name, "spin"), "otherCGroup", lambda times, past: shares(times)[1]


def threads(stage, name, rng):
    count = rng.randint(3, 8)
    return stage.start(name, "spin", count), "ownThreads", lambda times, past: 1 - 1 / count


def lock(stage, name, rng):
    kind = rng.choice(["mutex", "semaphore", "flock"])
    workload = stage.start(name, kind, rng.randint(2, 6), rng.randint(500, 3000))
    return workload, "lock", lambda times, past: shares(times)[2]


def fsync(stage, name, rng):
    workload = stage.start(name, "fsync", 1, rng.randint(50, 500))
    return workload, "io", lambda times, past: shares(times)[2]


def more_work(stage, name, rng):
    load = rng.randint(6000, 9000)
    return stage.start(name, "work", 1, load), "moreWork", lambda times, past: 1 - past / load


def changed(stage, name, rng):
    load = rng.randint(7000, 9000)
    return stage.start(name, "changed", 1, load), "moreWork", lambda times, past: 1 - past / load


def nothing(stage, name, rng):
    stage.start("innocent", "spin", cpu=CPUS[0])
    return None, None, None


def run_once(stage, cause, seed):
    """Returns whether the first finding was right. Fails if an innocent cgroup is named."""
    rng = random.Random(seed)
    name, usual_us = f"service-{seed}", rng.randint(3000, 4000)
    stage.cgroups.make(name)
    with ExitStack() as stage.stack:
        usual = stage.start(name, "work", 1, usual_us)
        pool = stage.start(name, "pool", rng.randint(2, 8), rng.randint(20_000, 100_000))
        time.sleep(6 if cause is changed else 4)
        if cause is not nothing:
            usual.stop()
            pool.stop()
        workload, expected, share_of = cause(stage, name, rng)
        workload = workload or usual

        # Half of the runs ask about the time to come, and half about the history.
        if seed % 2:
            before = workload.times()
            answer = stage.why(name, "--for", "2s")
        else:
            time.sleep(1)
            before = workload.times()
            time.sleep(2)
            answer = stage.why(name, "--since", "2s")
        times = workload.times().since(before)

    print(seed, [(f["cause"], f["share"], f["cgroup"], f["symbol"]) for f in answer["findings"]])
    named = {finding["cgroup"] for finding in answer["findings"]}
    assert stage.cgroups.path("innocent") not in named
    assert cause is hog or stage.cgroups.path("hog") not in named
    if not expected or not answer["findings"]:
        return not expected and not answer["findings"]
    first = answer["findings"][0]
    print("expected", expected, share_of(times, usual_us))
    return (
        first["cause"] == expected
        and first["share"] == approx(share_of(times, usual_us), abs=0.1)
        and first["cgroup"] == (stage.cgroups.path("hog") if cause is hog else None)
        and (cause is not changed or first["symbol"] == "changed_work")
    )


CAUSES = hog, threads, lock, fsync, more_work, changed, nothing


@two_cpus
@pytest.mark.slow
@pytest.mark.parametrize("runs", [2, 20], ids=["brief", "full"])
@pytest.mark.parametrize("cause", CAUSES, ids=lambda cause: cause.__name__)
def test_a_staged_cause_is_the_first_finding_with_its_share(daemon, cgroups, cause, runs):
    """Whatever else keeps this machine's CPUs busy is a true cause too, so it must be quiet."""
    stage = Stage(daemon, cgroups)
    assert sum(run_once(stage, cause, seed) for seed in range(runs)) >= 0.95 * runs


@two_cpus
def test_a_hog_is_named_then_and_later_but_never_to_a_tenant(daemon, cgroups):
    with ExitStack() as stack:
        sections = f"[Count]\nEvents=cpu-clock,run-delay\n[Access]\nUser={ALICE}"
        stage = Stage(daemon, cgroups, stack, sections)
        cgroups.make("a b")
        victim = stage.start("a b", "spin")
        hog = stage.start("hog", "spin", 12)
        before = victim.times(), hog.times()
        live = stage.why("a%20b", "--for", "400ms")
        times = victim.times().since(before[0])
        hog_share = hog.times().since(before[1]).running / sum(times)
        argument = cgroups.path("a%20b")
        told = [pmuctl_as(daemon, ALICE, "why", argument, "--for", "300ms").stdout]
    cgroups.remove("hog")
    kept = wait_for(lambda: (a := stage.why("a%20b", "--since", "1min"))["findings"] and a)
    told.append(pmuctl_as(daemon, ALICE, "why", argument, "--since", "1min").stdout)

    for answer in live, kept:
        assert {finding["cause"] for finding in answer["findings"]} == {"otherCGroup"}
        # On a busy machine, others may truly have had more of that CPU.
        assert hog_share < 0.6 or answer["findings"][0]["cgroup"] == cgroups.path("hog")
    assert live["states"][1]["share"] == approx(shares(times)[1], abs=0.1)
    for text in told:
        assert "behind another cgroup" in text and "hog" not in text


def test_without_a_profile_or_a_history_it_measures_and_says_what_it_lacks(daemon, cgroups):
    cgroups.make("locked", "idle")
    daemon.start()

    def why(name, *options, **more):
        return daemon.pmuctl("why", cgroups.path(name), *options, **more)

    with Waiting(cgroups, "locked", "mutex", 8, 2000), Waiting(cgroups, "idle", "pool", 4, 200_000):
        assert "  1. Its tasks were blocked for" in why("locked", "--for", "300ms").stdout
        idle = why("idle", "--for", "300ms").stdout
    assert "Nothing is wrong" in idle and "no past" in idle
    assert "--for measures" in why("idle", "--since", "1min", status=1).stderr
    assert "several cgroups" in why("*", "--for", "1s", status=1).stderr
    assert "no counted cgroup" in why("absent", "--for", "1s", status=1).stderr


def service(cpus=0.5, ipc=2.0, misses=1, **waits):
    """Ten seconds of /s. Each wait is in CPUs, and one named hog is behind /hog."""
    ns = {cause: int(10 * S * rate) for cause, rate in waits.items()}
    rows = [{"cause": cause, "ns": value} for cause, value in ns.items() if cause != "hog"]
    if "hog" in ns:
        rows += [{"cause": "otherCGroups", "ns": ns["hog"]}]
        rows += [{"cause": "otherCGroup", "cgroup": "/hog", "ns": ns["hog"]}]
    cycles = int(30 * S * cpus)
    counters = {
        "cpu-clock": int(10 * S * cpus),
        "run-delay": sum(ns.get(cause, 0) for cause in ("hog", "ownThreads", "quota", "wakeUp")),
        "cycles": cycles,
        "instructions": int(cycles * ipc),
        "cache-misses": int(cycles * ipc * misses / 1000),
    }
    return reading("/s", **counters) | {"waits": rows}


def why_of_history(mock_daemon, past, window, *options):
    """Each is a list with the readings of every ten seconds."""
    intervals = [
        {"fromNs": (START + 10 * i) * S, "timeNs": (START + 10 * i + 10) * S, "elapsedNs": 10 * S}
        | {"readings": readings}
        for i, readings in enumerate(past + window)
    ]

    class Replies(dict):
        def get(self, method, default=None):
            if method != "Query":
                return {"error": "io.pmud.reports.NotSampled", "parameters": {"reason": "no"}}
            wanted = mock_daemon.calls[-1]["parameters"].get("cgroup")
            chosen = [
                i | {"readings": [r for r in i["readings"] if wanted in (None, r["cgroup"])]}
                for i in intervals
            ]
            return {"parameters": {"intervals": chosen}}

    mock_daemon.replies = Replies()
    begin, end = START + 10 * len(past), START + 10 * len(intervals)
    window = "--since", f"@{begin}", "--until", f"@{end}"
    return pmuctl_json("--socket", mock_daemon.socket, "why", "/s", *window, *options)


@pytest.mark.parametrize(
    "before, after, expected",
    [
        ({}, {}, []),
        ({}, {"cpus": 0.55}, []),
        ({}, {"cpus": 1.0}, [("moreWork", 0.5)]),
        ({}, {"cpus": 1.0, "ipc": 1.0}, [("pipeline", 0.5)]),
        ({}, {"steal": 0.2}, [("steal", 0.4)]),
        ({}, {"memory": 1.5, "io": 0.5}, [("memory", 0.6), ("io", 0.2)]),
        ({}, {"wakeUp": 0.5}, []),
        ({"hog": 0.5}, {"cpus": 1.0}, []),
        ({"io": 0.25}, {"io": 0.25}, []),
        ({"quota": 0.5}, {"quota": 0.5}, [("quota", 0.5)]),
        ({"io": 1.0}, {"io": 1.0, "hog": 0.5}, [("otherCGroup", 0.25)]),
        ({"cpus": 0.001}, {"cpus": 0.001, "hog": 0.002}, []),
    ],
    ids=str,
)
def test_what_stands_out_against_the_past(mock_daemon, before, after, expected):
    answer = why_of_history(mock_daemon, [[service(**before)]] * 30, [[service(**after)]] * 3)
    assert [(f["cause"], approx(f["share"], abs=0.01)) for f in answer["findings"]] == expected
    assert ("Nothing is wrong" in answer["summary"]) == (not expected)
    for finding in answer["findings"]:
        pmuctl(*shlex.split(finding["command"])[1:], "--help")


def test_a_neighbour_that_is_busy_whenever_ipc_falls_is_a_suspect_and_no_cause(mock_daemon):
    rng = random.Random(1)

    def interval(is_slow):
        others = {"/batch": 0.1 + 3 * is_slow, "/busy": 8, "/noisy": 4 * rng.random()}
        others["/s/child"] = others["/batch"]
        own = service(cpus=0.8, ipc=1.25, misses=4) if is_slow else service()
        return [own, *(reading(p, **{"cpu-clock": int(10 * S * c)}) for p, c in others.items())]

    past = [interval(i % 10 == 3) for i in range(40)]
    answer = why_of_history(mock_daemon, past, [interval(True)])
    (finding,) = answer["findings"]
    assert (finding["cause"], finding["cgroup"]) == ("pipeline", None)
    assert [suspect["cgroup"] for suspect in answer["suspects"]] == ["/batch"]
    for words in "from 2.00 to 1.25", "4.0 times the usual cache-misses", "/batch is a suspect":
        assert words in finding["text"]
