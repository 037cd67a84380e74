"""What Alloy and Parca get: the list of targets, and profiles that follow each other and fit."""

import json
import os
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from support.harness import INSTALL
from support.history_store import keep_history
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.perfdata import CONTEXT_USER
from support.pprof import Profile, check_pyroscopes_labels
from support.sampling import (
    EVERY_FAULT,
    SampledProcess,
    cgroup_id,
    configure,
    run_sampled,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

PPROF = "/debug/pprof/profile"
TARGETS = "/debug/pprof/targets"
ALLOY, PARCA = "Alloy/v1.8.3 (linux; binary)", "parca/v0.23.1"
ID = "0123456789abcdef" * 4
UID = "2c48913c-b29f-11e7-9350-020968147796"
CODE = 0x5500_0000_0000


def pull(exporter, agent=ALLOY, **parameters):
    response = exporter.get(f"{PPROF}?{urlencode(parameters)}", {"User-Agent": agent})
    assert response.status == 200, response.body
    return Profile(response.body).check_pyroscopes_limits()


def targets(exporter, query=""):
    response = exporter.get(TARGETS + query)
    assert response.status == 200, response.body
    assert response.getheader("Content-Type") == "application/json"
    groups = json.loads(response.body)
    assert all(group["targets"] == [exporter.address] for group in groups)
    return [group["labels"] for group in groups]


def parameters_of(labels):
    prefix = "__param_"
    return {key.removeprefix(prefix): text for key, text in labels.items() if prefix in key}


def follow_each_other(profiles):
    return all(a.to_ns == b.from_ns for a, b in zip(profiles, profiles[1:]))


class Source:
    """Writes a known number of samples into the ring of a mock PMU, for the cgroup a."""

    def __init__(self, daemon, cgroups, name="a", **settings):
        cgroups.make(name)
        configure(daemon, **settings)
        write_profile(daemon, cgroups.path(name), "[Stacks]\nEvent=cycles\nCallGraph=fp")
        processor = MockSamplingPmu(daemon, "skylake", "sideband")
        processor.sideband().comm(MADE_UP_PID, "made-up")
        processor.sideband().map(MADE_UP_PID, CODE, 1 << 28, 0, "//anon")
        self.ring = processor.ring(type=0)
        self.cgroup = cgroup_id(cgroups, name)

    def sample(self, *offsets, period=1):
        chain = struct.pack(f"{1 + len(offsets)}Q", CONTEXT_USER, *(CODE + at for at in offsets))
        ip = CODE + offsets[0]
        self.ring.sample(self.cgroup, MADE_UP_PID, ip, callchain=chain, period=period)

    def add(self, count):
        for _ in range(count):
            self.sample(16)


def test_each_service_is_one_target_and_each_sample_is_in_one(daemon, cgroups, serve):
    pod = f"kubepods/pod{UID}"
    services = [
        "web.service",
        "web.service-2",
        r"s.slice/a\x2db.scope",
        f"{pod}/{ID}",
        "*",
        "50%41",
    ]
    cgroups.make(*services, "web.service/worker.service", "empty.slice")
    configure(daemon)
    write_profile(daemon, cgroups.root, EVERY_FAULT)
    write_profile(daemon, cgroups.path("web.service/**"), EVERY_FAULT, "again")
    exporter = serve(daemon.start(), "--pprof")
    for name in "web.service/worker.service", *services[1:]:
        run_sampled(cgroups, name, "fault", 1000)

    found = targets(exporter, "?scraper=east")
    by_name = {labels["cgroup"].removeprefix(cgroups.path("")): labels for labels in found}
    assert len(found) == len(services) and by_name.keys() == {*services[:-1], "50%2541"}
    for labels in found:
        check_pyroscopes_labels({key: labels[key] for key in labels if key[:2] != "__"})
        assert labels["__param_scraper"] == "east" and labels["service_name"]
        assert 1000 <= pull(exporter, **parameters_of(labels)).total() <= 1300
    assert by_name["web.service"]["service_name"] == by_name["web.service"]["unit"] == "web.service"
    assert {"pod_uid": UID, "container_id": ID}.items() <= by_name[f"{pod}/{ID}"].items()


def test_a_passing_profile_changes_no_target_and_bad_requests_are_told_why(daemon, cgroups, serve):
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("a"), "[Stacks]")
    exporter = serve(daemon.start(), "--pprof")
    text = f"[Match]\nCGroup={cgroups.root}\n[Stacks]\n"
    assert "error" not in daemon.connect().call(INSTALL, {"text": text}, more=True)
    assert [labels["cgroup"] for labels in targets(exporter)] == [cgroups.path("a")]

    assert serve(daemon).get(TARGETS).status == 404
    for path, headers, words in [
        (f"{TARGETS}?name=a", {}, b"'name' is no parameter"),
        (f"{TARGETS}?scraper={'x' * 256}", {}, b"255 bytes"),
        (TARGETS, {"Host": 'a"/b'}, b"Host"),
        (f"{PPROF}?scraper=a&since=1h", {}, b"neither since nor until"),
    ]:
        response = exporter.get(path, headers)
        assert response.status == 400 and words in response.body, response.body


def test_each_scraper_gets_each_sample_once_through_failures_and_a_restart(
    daemon, cgroups, serve, tmp_path
):
    source = Source(daemon, cgroups)
    environment = {**os.environ, "RUNTIME_DIRECTORY": str(tmp_path)}
    exporter = serve(daemon, "--pprof", env=environment)
    own = {**parameters_of(targets(exporter)[0]), "seconds": 14}
    scrapers = [{**own, "agent": ALLOY}, {**own, "agent": PARCA}, {**own, "scraper": "twin"}]
    got = [[] for _ in scrapers]

    def pull_by(*numbers):
        for number in numbers:
            got[number].append(pull(exporter, **scrapers[number]))
        return [got[number][-1].total() for number in numbers]

    source.add(1)
    assert pull_by(0, 1, 2) == [1, 1, 1]
    source.add(2)
    assert pull_by(0, 0) == [0, 0] and got[0][-2].total() == 2

    # A scraper that gives up while the daemon hangs, and one that only asks for the head.
    source.add(4)
    daemon.process.send_signal(signal.SIGSTOP)
    with exporter.connect() as impatient:
        request = f"GET {PPROF}?{urlencode(own)} HTTP/1.1\r\nUser-Agent: {ALLOY}\r\n\r\n"
        impatient.sendall(request.encode())
    daemon.process.send_signal(signal.SIGCONT)
    assert exporter.get(f"{PPROF}?{urlencode(own)}", {"User-Agent": ALLOY}, "HEAD").status == 200
    source.add(8)
    assert pull_by(0, 1) == [12, 14]

    source.add(16)
    exporter.close()
    exporter = serve(daemon, "--pprof", env=environment)
    source.add(32)
    scrapers[0]["agent"] = "Alloy/v1.9.0"
    assert pull_by(0, 1, 2) == [48, 48, 62]
    assert all(map(follow_each_other, got))

    # More at once than the daemon would queue.
    source.add(64)
    with ThreadPoolExecutor(14) as pool:
        same = [pool.submit(pull, exporter, **own) for _ in range(2)]
        others = [pool.submit(pull, exporter, scraper=number) for number in range(12)]
    assert sorted(each.result().total() for each in same) == [0, 64]
    assert {each.result().total() for each in others} == {127}


@pytest.mark.slow
def test_pulls_in_the_middle_of_real_work_add_up_to_it(daemon, cgroups, serve):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT)
    exporter = serve(daemon.start(), "--pprof")
    worker = SampledProcess(cgroups, "a")
    profiles = [pull(exporter, scraper="a")]
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(lambda: [worker.do("fault", 100) for _ in range(100)])
        while not work.done():
            profiles.append(pull(exporter, scraper="a"))
    profiles.append(pull(exporter, scraper="a"))
    assert follow_each_other(profiles)
    assert sum(each.total() for each in profiles) == exporter.scrape().value("pmud_samples_total")
    assert sum(each.total() for each in profiles[1:]) >= 10000


@pytest.mark.slow
def test_a_scraper_without_a_name_is_known_by_its_rhythm(daemon, cgroups, serve):
    source = Source(daemon, cgroups)
    exporter = serve(daemon, "--pprof")
    first = pull(exporter, seconds=1)
    source.add(3)
    # Alloy's pulls are further apart than what they ask for. A person may repeat one at once.
    time.sleep(1.2)
    second = pull(exporter, seconds=1)
    assert follow_each_other([first, second]) and second.total() == 3
    assert [pull(exporter).total() for _ in range(2)] == [3, 3]


def test_a_restart_of_the_daemon_neither_repeats_nor_loses_a_sample(daemon, cgroups, serve):
    """All the pulls before the restart fall within one window of the history."""
    cgroups.make("a", "ab")
    write_profile(daemon, cgroups.path("a*"), EVERY_FAULT)
    keep_history(daemon, CPUBudget="100%", RecordInterval="1h")
    exporter = serve(daemon.start(), "--pprof")
    scrapers = [{"scraper": "one", "cgroup": cgroups.path("a")}, {"scraper": "all"}]
    got = [[], []]

    def work(pages):
        run_sampled(cgroups, "a", "fault", pages)

    def taken():
        return exporter.scrape().value("pmud_samples_total", cgroup=cgroups.path("a"))

    for scraper, profiles in zip(scrapers, got):
        work(500)
        profiles.append(pull(exporter, **scraper))
    work(1000)
    before = taken()
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert exporter.get(f"{PPROF}?scraper=all", {"User-Agent": ALLOY}).status == 503
    daemon.start()
    for pages in 200, 400:
        work(pages)
        for scraper, profiles in zip(scrapers, got):
            profiles.append(pull(exporter, **scraper))
    assert [sum(each.total() for each in profiles) for profiles in got] == [before + taken()] * 2
    assert all(map(follow_each_other, got))
    assert pull(exporter, since="1h").total() == before + taken()


@pytest.mark.slow
def test_pulls_stay_exact_when_raw_samples_are_evicted(daemon, cgroups, serve):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT)
    keep_history(daemon, CPUBudget="100%", RecordInterval="1h", HistoryMemoryMax="1M")
    exporter = serve(daemon.start(), "--pprof")
    worker = SampledProcess(cgroups, "a")
    profiles = []
    for _ in range(3):
        for _ in range(20):
            worker.do("fault", 1000)
            time.sleep(0.1)
        profiles.append(pull(exporter, scraper="a"))
    scrape = exporter.scrape()
    assert scrape.value("pmud_history_evicted_samples_total") > 0
    assert sum(each.total() for each in profiles) == scrape.value("pmud_samples_total")
    assert follow_each_other(profiles)


@pytest.mark.slow
def test_too_many_stacks_are_thinned_with_their_weight(daemon, cgroups, serve):
    name = "/".join(["é" * 100] * 11)
    source = Source(daemon, cgroups, name)
    for number in range(20000):
        source.sample(16 * (1 + number % 2), 4096 + 16 * number, period=1 + 2 * (number % 2))
    source.sample(48, 64, period=777)
    source.sample(80, *range(4096, 4096 + 16 * 1100, 16), period=555)
    exporter = serve(daemon, "--pprof")

    profile = pull(exporter)
    assert profile.total() == 20002 and profile.total("cycles") == 40000 + 777 + 555
    assert "20002 stacks were thinned" in profile.comments and "1000 frames" in profile.comments
    by_leaf = [
        profile.total("cycles", lambda sample: sample.addresses[0] == CODE + offset)
        for offset in (16, 32, 48, 80)
    ]
    assert by_leaf[:2] == pytest.approx([10000, 30000], abs=1000) and by_leaf[2:] == [777, 555]
    assert profile.samples[0].labels["cgroup"] == targets(exporter)[0]["cgroup"]
    check_pyroscopes_labels({"service_name": targets(exporter)[0]["service_name"]})


@pytest.mark.slow
def test_a_profile_of_too_many_bytes_is_thinned_too(daemon, cgroups, serve):
    source = Source(daemon, cgroups)
    for number in range(2000):
        source.sample(*range(16 + 1600 * number, 1600 * (number + 1), 16), period=7)
    profile = pull(serve(daemon, "--pprof"))
    assert profile.total("cycles") == 14000 and profile.size > 2**20
    assert "2000 stacks were thinned" in profile.comments
    assert {len(sample.addresses) for sample in profile.samples} == {99}
