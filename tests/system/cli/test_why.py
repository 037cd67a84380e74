"""pmuctl why: causes of a known size on the real kernel, and made-up histories for the others."""

import json
import random
import shlex
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import ANY

import pytest
from pytest import approx

from support.harness import CPUS, SOURCE, pmuctl, pmuctl_json, tool, two_cpus, wait_for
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
        daemon.config.write_text("[Daemon]\nRecordInterval=250ms\n")
        cgroups.make("hog")
        daemon.start("--state", daemon.directory / "state")

    def start(self, *arguments, **options):
        return self.stack.enter_context(Waiting(self.cgroups, *arguments, **options))

    def why(self, name, *options):
        done = self.daemon.pmuctl("--json", "why", self.cgroups.path(name), *options)
        return json.loads(done.stdout)


def shares(times):
    return [part / sum(times) for part in times]


class Run:
    """One seeded run of one cause: a service on one CPU, its past, and then the trouble."""

    def __init__(self, stage, cause, seed, cpu):
        self.stage, self.cause, self.seed, self.cpu = stage, cause, seed, cpu
        self.rng = random.Random(f"{cause.__name__} {seed}")
        self.name = f"{cause.__name__}-{seed}"
        # After a light past, the CPU time that those two take could pass for more work.
        self.usual_us = self.rng.randint(*((300, 600) if cause in (lock, fsync) else (3000, 4000)))
        stage.cgroups.make(self.name)
        self.usual = self.start("work", 1, self.usual_us)
        self.pool = self.start("pool", self.rng.randint(2, 8), self.rng.randint(20_000, 100_000))

    def start(self, *arguments, cgroup=None):
        return self.stage.start(cgroup or self.name, *arguments, cpu=self.cpu)

    def begin_trouble(self):
        if self.cause is not nothing:
            self.usual.process.kill()
            self.pool.process.kill()
        self.workload, self.expected, self.share_of = self.cause(self)

    def is_answered_rightly(self):
        """Fails if an innocent cgroup is named, which is any of the test's but the hog."""
        # Half of the runs ask about the time to come, and half about the history.
        before = self.workload.times()
        with ThreadPoolExecutor() as asker:
            if self.seed % 2:
                asking = asker.submit(self.stage.why, self.name, "--for", "2s")
            time.sleep(2.1)
            # Before pmud makes its reports, which take CPU time from the workloads.
            share = self.share_of(self.workload.times().since(before))
            if not self.seed % 2:
                asking = asker.submit(self.stage.why, self.name, "--since", "2s")
        answer = asking.result()

        found = [(f["cause"], f["cgroup"], f["symbol"], f["share"]) for f in answer["findings"]]
        culprit = self.stage.cgroups.path("hog") if self.cause is hog else None
        symbol = "changed_work" if self.cause is changed else ANY
        first = [(self.expected, culprit, symbol, approx(share, abs=0.1))] if self.expected else []
        print(self.name, "right" if found[:1] == first else "WRONG", f"{share:.3f}", found)
        for _, cgroup, _, _ in found:
            assert cgroup == culprit or not (cgroup or "").startswith(self.stage.cgroups.root)
        return found[:1] == first


# Each cause returns its workload, the finding, and the share that is due to it.


def hog(run):
    """The service never sleeps, so it waits for as long as the hog runs."""
    culprit = run.start("spin", run.rng.randint(1, 3), cgroup="hog")
    workload = run.start("spin")
    return workload, "otherCGroup", lambda _: culprit.times().running / sum(workload.times())


def threads(run):
    count = run.rng.randint(3, 8)
    return run.start("spin", count), "ownThreads", lambda times: 1 - 1 / count


def lock(run):
    kind = run.rng.choice(["mutex", "semaphore", "flock"])
    workload = run.start(kind, run.rng.randint(2, 6), run.rng.randint(500, 3000))
    return workload, "lock", lambda times: shares(times)[2]


def fsync(run):
    workload = run.start("fsync", 1, run.rng.randint(50, 500))
    return workload, "io", lambda times: shares(times)[2]


def more_work(run, kind="work", least_us=6000):
    load = run.rng.randint(least_us, 9000)
    return run.start(kind, 1, load), "moreWork", lambda times: 1 - run.usual_us / load


def changed(run):
    return more_work(run, "changed", 7000)


def nothing(run):
    """Only a host's usual stirrings: the root cgroup begins to use a little of the same CPU."""
    run.start("work", 1, run.rng.randint(200, 600), cgroup=run.stage.cgroups.directory.parent)
    return run.usual, None, lambda times: 0


# The causes that run side by side, each with its CPU. So the hog has a busier, innocent cgroup
# beside it on another CPU, and so has the service to which nothing happens.
ROUNDS = (
    {hog: CPUS[-1], threads: CPUS[0]},
    {nothing: CPUS[-1], changed: CPUS[0]},
    {lock: CPUS[-1], more_work: CPUS[0]},
    {fsync: CPUS[-1]},
)


@two_cpus
@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 20], ids=["brief", "full"])
@pytest.mark.parametrize("causes", ROUNDS, ids=lambda causes: next(iter(causes)).__name__)
def test_a_staged_cause_is_the_first_finding_with_its_share(daemon, cgroups, causes, seeds):
    """Whatever else keeps this machine's CPUs busy is a true cause too, so it must be quiet."""
    stage = Stage(daemon, cgroups)
    right = Counter()
    for seed in range(seeds):
        with ExitStack() as stage.stack, ThreadPoolExecutor() as askers:
            runs = [Run(stage, cause, seed, cpu) for cause, cpu in causes.items()]
            time.sleep(2.5)
            for run in runs:
                run.begin_trouble()
            for run, is_right in zip(runs, askers.map(Run.is_answered_rightly, runs)):
                right[run.cause.__name__] += is_right
    print(dict(right))
    assert min(right.values()) >= 0.95 * seeds, right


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
    """Ten seconds of /s. Each wait is in CPUs. Those named hog and root are behind /hog and /."""
    ns = {cause: int(10 * S * rate) for cause, rate in waits.items()}
    behind = {path: ns.pop(key) for key, path in [("hog", "/hog"), ("root", "/")] if key in ns}
    ns["otherCGroups"] = sum(behind.values())
    rows = [{"cause": cause, "ns": value} for cause, value in ns.items()]
    rows += [{"cause": "otherCGroup", "cgroup": path, "ns": v} for path, v in behind.items()]
    cycles = int(30 * S * cpus)
    counters = {
        "cpu-clock": int(10 * S * cpus),
        "run-delay": sum(ns.get(c, 0) for c in ("otherCGroups", "ownThreads", "quota", "wakeUp")),
        "cycles": cycles,
        "instructions": int(cycles * ipc),
        "cache-misses": int(cycles * ipc * misses / 1000),
    }
    return reading("/s", **counters) | {"waits": rows}


def why_of_history(mock_daemon, past, window, stacks=(), subject="/s"):
    """Each is a list with the readings of every ten seconds. stacks has a report for each."""
    intervals = [
        {"fromNs": (START + 10 * i) * S, "timeNs": (START + 10 * i + 10) * S, "elapsedNs": 10 * S}
        | {"readings": readings}
        for i, readings in enumerate(past + window)
    ]

    def selects(wanted, each):
        return wanted in (None, each["cgroup"], f"pod:{each.get('namespace')}/{each.get('pod')}")

    class Replies(dict):
        def get(self, method, default=None):
            if method == "Stacks" and stacks:
                is_window = mock_daemon.calls[-1]["parameters"]["fromNs"] >= begin * S
                return {"parameters": stacks[is_window]}
            if method != "Query":
                return {"error": "io.pmud.reports.NotSampled", "parameters": {"reason": "no"}}
            wanted = mock_daemon.calls[-1]["parameters"].get("cgroup")
            chosen = [
                i | {"readings": [r for r in i["readings"] if selects(wanted, r)]}
                for i in intervals
            ]
            return {"parameters": {"intervals": chosen}}

    mock_daemon.replies = Replies()
    begin, end = START + 10 * len(past), START + 10 * len(intervals)
    window = "--since", f"@{begin}", "--until", f"@{end}"
    return pmuctl_json("--socket", mock_daemon.socket, "why", subject, *window)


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
        ({}, {"hog": 0.125}, [("otherCGroup", 0.2)]),
        ({}, {"root": 0.125}, []),
        ({}, {"root": 0.5}, [("otherCGroup", 0.5)]),
        ({"cpus": 0.03}, {"cpus": 0.03, "root": 0.05, "ownThreads": 0.05}, []),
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


def test_a_long_wait_of_unknown_cause_is_not_called_well(mock_daemon):
    unexplained = service(hog=2.0) | {"waits": [{"cause": "otherCGroups", "ns": 1}]}
    answer = why_of_history(mock_daemon, [[service()]] * 30, [[unexplained]] * 3)
    assert answer["findings"] == [] and "the cause is not known" in answer["summary"]


def test_a_wait_is_new_though_a_short_light_past_has_its_start_and_some_at_its_own(mock_daemon):
    past = [[service(cpus=0.04, io=io)] for io in (0, 0.06, 0.03, 0, 0, 0, 0, 0, 0, 0.04, 0.2)]
    answer = why_of_history(mock_daemon, past, [[service(cpus=0.22, io=0.2)]] * 8)
    assert answer["findings"][0]["cause"] == "io"


def test_a_young_cgroups_past_and_a_short_window_are_asked_for_in_fine_steps(mock_daemon):
    why_of_history(mock_daemon, [[]] * 27 + [[service()]] * 3, [[service()]])
    window, _, past = (c["parameters"] for c in mock_daemon.calls if c["method"].endswith("Query"))
    assert past["fromNs"] == (START + 270) * S
    assert max(window["stepNs"], past["stepNs"]) < S / 4


def stacks_report(seconds, cpus, **shares):
    """Sampled 19 times a second. A name that starts with _ is the kernel's."""
    rows = []
    for name, share in shares.items():
        samples = round(19 * seconds * cpus * share)
        row = {"symbol": name, "file": "[kernel.kallsyms]" if name[0] == "_" else "/bin/s"}
        row |= dict.fromkeys(["samples", "totalSamples"], samples)
        rows.append(row | dict.fromkeys(["events", "totalEvents"], samples * S // 19))
    sums = {key: sum(row[key] for row in rows) for key in ("samples", "events")}
    return sums | {"durationNs": seconds * S, "symbols": rows, "totals": rows}


@pytest.mark.parametrize(
    "waits, function, expected",
    [
        ({"io": 0.3}, "__x64_sys_fsync", [("io", 0.3, None)]),
        ({"lock": 0.3}, "__x64_sys_futex", [("lock", 0.3, None)]),
        ({"io": 0.3}, "parse", [("moreWork", 0.5, "parse"), ("io", 0.3, None)]),
        ({"io": 0.3}, "__sys_sendto", [("moreWork", 0.5, "__sys_sendto"), ("io", 0.3, None)]),
        ({}, "__x64_sys_fsync", [("moreWork", 0.71, "__x64_sys_fsync")]),
        ({}, "sync.(*Mutex).lockSlow", [("lock", 0.71, None)]),
    ],
    ids=str,
)
def test_running_that_is_part_of_a_wait_is_not_more_work(mock_daemon, waits, function, expected):
    past, window = [[service(cpus=0.2)]] * 30, [[service(cpus=0.7, **waits)]] * 3
    stacks = stacks_report(300, 0.2, main=1), stacks_report(
        30, 0.7, main=2 / 7, **{function: 5 / 7}
    )
    findings = why_of_history(mock_daemon, past, window, stacks)["findings"]
    assert [(f["cause"], approx(f["share"], abs=0.01), f["symbol"]) for f in findings] == expected


def test_a_wait_that_has_grown_with_the_work_says_by_how_much(mock_daemon):
    past, window = [[service(cpus=0.1, hog=0.2)]] * 30, [[service(cpus=0.3, hog=0.6)]] * 3
    first = why_of_history(mock_daemon, past, window)["findings"][0]
    assert "67% of its busy time, against 67% before, but 3.0 times as long" in first["text"]


def test_it_says_that_it_does_not_see_postgresqls_locks(mock_daemon):
    past, window = [[service()]] * 30, [[service(hog=0.5)]] * 3
    stacks = [stacks_report(seconds, 0.5, PostgresMain=1) for seconds in (300, 30)]
    notes = why_of_history(mock_daemon, past, window, stacks)["notes"]
    assert any("pg_stat_activity" in note for note in notes)


GO = """
package main

import ("fmt"; "os"; "sync")

func main() {
    var mutex sync.Mutex
    counts := map[int]int{}
    os.WriteFile(os.Args[1]+"/cgroup.procs", []byte("0"), 0)
    for i := 0; i < 16; i++ {
        lock, own := &mutex, counts
        if os.Args[2] == "apart" { lock, own = new(sync.Mutex), map[int]int{} }
        go func() { for n := 0; ; n++ { lock.Lock(); own[n%99]++; lock.Unlock() } }()
    }
    fmt.Println()
    select {}
}
"""


@two_cpus
@pytest.mark.slow
@pytest.mark.parametrize("mutexes", ["shared", "apart"])
def test_a_contended_go_mutex_shows_in_the_samples(daemon, cgroups, tmp_path, mutexes):
    (tmp_path / "locks.go").write_text(GO)
    subprocess.run([tool("go"), "build", "locks.go"], cwd=tmp_path, check=True)
    stage = Stage(daemon, cgroups, sections=f"{DEFAULT_SECTIONS}Frequency=199")
    cgroups.make("go")
    command = tmp_path / "locks", cgroups.directory / "go", mutexes
    cgroups.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
    with cgroups.processes[-1].stdout as output:
        output.readline()
    answer = stage.why("go", "--for", "1s")
    cgroups.processes[-1].kill()
    if answer["states"][0]["share"] < 0.6:
        pytest.skip("goroutines contend only while they run together, and this machine is busy")
    texts = [finding["text"] for finding in answer["findings"] if finding["cause"] == "lock"]
    assert any("goroutines" in text for text in texts) == (mutexes == "shared")
    assert any("such as Go's" in note for note in answer["notes"])


IN_POD = {
    "cgroup": f"/kubepods/pod{'1' * 32}/{'a' * 64}",
    "namespace": "shop",
    "pod": "web",
    "container": "nginx",
}


@pytest.mark.parametrize("subject, place", [("/s", {}), ("pod:shop/web", IN_POD)])
def test_a_neighbour_that_is_busy_whenever_ipc_falls_is_a_suspect_and_no_cause(
    mock_daemon, subject, place
):
    rng = random.Random(1)

    def interval(is_slow):
        others = {"/batch": 0.1 + 3 * is_slow, "/busy": 8, "/noisy": 4 * rng.random()}
        own = (service(cpus=0.8, ipc=1.25, misses=4) if is_slow else service()) | place
        others[own["cgroup"] + "/child"] = others["/batch"]
        return [own, *(reading(p, **{"cpu-clock": int(10 * S * c)}) for p, c in others.items())]

    past = [interval(i % 10 == 3) for i in range(40)]
    answer = why_of_history(mock_daemon, past, [interval(True)], subject=subject)
    (finding,) = answer["findings"]
    assert (finding["cause"], finding["cgroup"]) == ("pipeline", None)
    assert [suspect["cgroup"] for suspect in answer["suspects"]] == ["/batch"]
    for words in "from 2.00 to 1.25", "4.0 times the usual cache-misses", "/batch is a suspect":
        assert words in finding["text"]
