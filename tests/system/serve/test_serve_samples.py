"""Running totals of samples, and the pprof route."""

import gzip
import subprocess

import pytest

from support.harness import Client, tool, wait_for
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.perfdata import LOST
from support.sampling import (
    EVERY_FAULT,
    cgroup_id,
    configure,
    conforming,
    run_sampled,
    sampling_status,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


SAMPLES = "pmud_samples_total"
EVENTS = "pmud_sampled_events_total"
ACCESSES = "pmud_memory_accesses_total"
LATENCY = "pmud_memory_latency_cycles"
PPROF = "/debug/pprof/profile"
PAGES = 2000
SLACK = 300

# mem_op, mem_lvl and mem_lvl_num, as in linux/perf_event.h.
LOAD, STORE = 0x02, 0x04
L1_HIT = (0x02 | 0x08) << 5 | 1 << 33
DRAM_HIT = (0x02 | 0x80) << 5 | 13 << 33


def sample_faults(daemon, cgroup, **settings):
    configure(daemon, **settings)
    write_profile(daemon, cgroup, EVERY_FAULT)
    return daemon.start()


def test_levels_and_latencies_are_weighed_by_period(daemon, cgroups, serve):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[Memory]")
    processor = MockSamplingPmu(daemon, "skylake")
    loads, stores = (processor.ring(config=config) for config in (0x1CD, 0x82D0))
    place = (cgroup_id(cgroups, "a"), MADE_UP_PID, 0x1000)
    for ring, source, weight, period in [
        (loads, LOAD | L1_HIT, 32, 10),
        (loads, LOAD | L1_HIT, 33, 200),
        (loads, LOAD | DRAM_HIT, 9000, 3000),
        (loads, LOAD | DRAM_HIT, 0, 40000),
        (stores, STORE | L1_HIT, 5, 500000),
    ]:
        ring.sample(*place, data_src=source, weight=weight, period=period)
    loads.write_with_sample_id(LOST, (0).to_bytes(8, "little") + (17).to_bytes(8, "little"))

    metrics = serve(daemon).scrape().lint()
    conforming(daemon.call("io.pmud.reports.GetTotals"), "GetTotals")
    assert metrics.value(SAMPLES, cgroup=cgroups.path("a"), kind="memory") == 5
    assert metrics.by("operation", EVENTS) == {"load": 43210, "store": 500000}
    assert metrics.by("level", ACCESSES, operation="load", min_latency="30") == {
        "L1": 210,
        "local DRAM": 43000,
    }
    assert metrics.by("level", ACCESSES, operation="store") == {"L1": 500000}
    assert metrics.by("operation", "pmud_memory_samples_total", level="L1") == dict(load=2, store=1)

    buckets = metrics.by("le", f"{LATENCY}_bucket")
    assert [buckets[bound] for bound in ("16", "32", "64", "8192", "+Inf")] == [
        0,
        10,
        210,
        210,
        3210,
    ]
    assert metrics.value(f"{LATENCY}_count", min_latency="30") == 3210
    assert metrics.value(f"{LATENCY}_sum") == 32 * 10 + 33 * 200 + 9000 * 3000
    assert metrics.value("pmud_sampler_lost_samples_total", profile="sampled", kind="memory") == 17
    assert metrics.value("pmud_sampler_received_samples_total") == 5


def on_processor(daemon, cgroups, name, sections):
    """The mock PMU, and the first arguments of a sample in the sampled cgroup."""
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), sections)
    return MockSamplingPmu(daemon, name), (cgroup_id(cgroups, "a"), MADE_UP_PID, 0x1000)


@pytest.mark.parametrize("counts_operations", [0, 1])
def test_ibs_periods_are_accesses_only_if_they_are_not_cycles(
    daemon, cgroups, serve, counts_operations
):
    sections = f"[Memory]\nEvent=ibs_op/cnt_ctl={counts_operations}/"
    processor, place = on_processor(daemon, cgroups, "zen4", sections)
    ring = processor.ring(config=counts_operations << 19)
    ring.sample(*place, data_src=LOAD | L1_HIT, period=1600)
    ring.sample(*place, data_src=LOAD | DRAM_HIT, weight=300, period=160)
    ring.sample(*place, data_src=STORE | L1_HIT, period=16)

    metrics = serve(daemon).scrape().lint()
    assert metrics.by("operation", EVENTS) == {"load": 1760, "store": 16}
    assert metrics.by("level", ACCESSES, operation="load") == (
        {"L1": 1600, "local DRAM": 160} if counts_operations else {}
    )
    assert metrics.by("loads", f"{LATENCY}_count") == {"l1_misses": 160}


@pytest.mark.parametrize("section", ["Stacks", "Branches"])
def test_each_event_of_a_section_has_a_series_of_its_own(daemon, cgroups, serve, section):
    sections = f"[{section}]\nEvent=cycles,instructions"
    processor, place = on_processor(daemon, cgroups, "skylake", sections)
    processor.ring(config=0).sample(*place, period=2000)
    processor.ring(config=1).sample(*place, period=30)
    metrics = serve(daemon).scrape().lint()
    assert metrics.by("source", EVENTS) == {"cycles": 2000, "instructions": 30}
    assert metrics.value(SAMPLES) == 2


def test_cycles_of_user_mode_alone_are_labelled_so(daemon, cgroups, serve):
    processor, place = on_processor(daemon, cgroups, "skylake", "[Branches]\nFilter=any,u")
    processor.ring(config=0).sample(*place, period=2000)
    assert serve(daemon).scrape().by("source", EVENTS, event="cycles") == {"cycles:u": 2000}


def test_loads_above_another_threshold_are_another_series(daemon, cgroups, serve):
    processor, place = on_processor(daemon, cgroups, "skylake", "[Memory]")
    processor.ring(config=0x1CD).sample(*place, data_src=LOAD | L1_HIT, weight=40, period=500)
    write_profile(daemon, cgroups.path("a"), "[Memory]\nMinLatency=100")
    daemon.reload()
    processor.ring(config=0x1CD).sample(*place, data_src=LOAD | L1_HIT, weight=140, period=7)
    assert serve(daemon).scrape().lint().by("min_latency", ACCESSES) == {"100": 7}


def test_totals_outlive_the_stored_samples_a_reload_and_the_cgroup(daemon, cgroups, serve):
    cgroups.make("a")
    exporter = serve(sample_faults(daemon, cgroups.path("*"), History="1s"))
    assert exporter.scrape().value(SAMPLES) == 0
    run_sampled(cgroups, "a", "fault", PAGES)
    first = exporter.scrape()
    assert PAGES <= first.value(SAMPLES) <= PAGES + SLACK
    assert first.by("level", "pmud_memory_samples_total") == {"unknown": first.value(SAMPLES)}
    assert first.value(EVENTS) == first.value(ACCESSES) == first.value(SAMPLES)
    assert not first.select(f"{LATENCY}_count")

    wait_for(lambda: sampling_status(daemon)["history"]["samples"] == 0)
    cgroups.remove("a")
    write_profile(daemon, cgroups.path("*"), EVERY_FAULT + "[Stacks]")
    daemon.reload()
    assert exporter.scrape().value(SAMPLES, kind="memory") == first.value(SAMPLES)

    cgroups.make("a")
    run_sampled(cgroups, "a", "fault", PAGES)
    assert 2 * PAGES <= exporter.scrape().value(SAMPLES, kind="memory") <= 2 * (PAGES + SLACK)


def test_a_total_includes_descendants_and_is_each_profiles_own(daemon, cgroups, serve):
    cgroups.make("a/b/c", "a/left-out")
    sections = f"CGroup={cgroups.path('a/b')}\nExclude={cgroups.path('a/left-out')}\n{EVERY_FAULT}"
    write_profile(daemon, cgroups.path("a"), sections, "outer")
    exporter = serve(sample_faults(daemon, cgroups.path("a/*")))
    run_sampled(cgroups, "a/b/c", "fault", PAGES)
    run_sampled(cgroups, "a/left-out", "fault", 2 * PAGES)
    assert {
        (own["profile"], own["cgroup"], own.get("nested")): value // PAGES
        for own, value in exporter.scrape().select(SAMPLES)
    } == {
        ("outer", cgroups.path("a"), None): 1,
        ("outer", cgroups.path("a/b"), "true"): 1,
        ("sampled", cgroups.path("a/b"), None): 1,
        ("sampled", cgroups.path("a/left-out"), None): 2,
    }


def test_totals_go_with_their_profile_and_after_keep_gone(daemon, cgroups, serve):
    cgroups.make("a", "b", "c")
    exporter = serve(sample_faults(daemon, cgroups.path("*"), KeepGone="1ms"))
    write_profile(daemon, cgroups.path("[ab]"), EVERY_FAULT)
    daemon.reload()
    assert exporter.scrape().by("cgroup", SAMPLES).keys() == {cgroups.path("a"), cgroups.path("b")}
    cgroups.remove("b")
    wait_for(lambda: exporter.scrape().by("cgroup", SAMPLES).keys() == {cgroups.path("a")})


def test_past_the_limit_on_totals_cgroups_are_left_out_and_counted(daemon, cgroups):
    cgroups.make(*map(str, range(130)))
    for number in range(128):
        write_profile(daemon, cgroups.path("*"), "[Stacks]", f"p{number}")
    with Client(daemon.start().socket) as client:
        replies = [client.call("io.pmud.reports.GetTotals", more=True)]
        while replies[-1].get("continues"):
            replies.append(client.receive())
    assert sum(len(reply["parameters"]["totals"]) for reply in replies) == 16384
    assert len(replies) > 1 and replies[-1]["parameters"]["leftOut"] == 2


def test_what_cannot_be_sampled_has_a_state_and_no_zeros(daemon, cgroups, serve):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=software/config=9999/")
    metrics = serve(daemon.start()).scrape().lint()
    assert metrics.by("state", "pmud_sampler_state", kind="memory") == {"unsupported": 1}
    assert not metrics.select(SAMPLES) and not metrics.select("pmud_sampler_lost_samples_total")


def go_pprof(tmp_path, url):
    command = [tool("go"), "tool", "pprof", "-symbolize=none", "-raw", url]
    environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_gos_pprof_pulls_one_cgroup_or_all_and_an_idle_one(daemon, cgroups, serve, tmp_path):
    cgroups.make("a", "b", "idle")
    exporter = serve(sample_faults(daemon, cgroups.path("*")), "--pprof")
    for name in "ab":
        run_sampled(cgroups, name, "fault", PAGES)
    url = f"http://{exporter.address}{PPROF}?seconds=60"
    one = go_pprof(tmp_path, f"{url}&cgroup={cgroups.path('a')}")
    assert "touch_pages" in one and cgroups.path("a") in one and cgroups.path("b") not in one
    assert "samples/count" in go_pprof(tmp_path, f"{url}&cgroup={cgroups.path('idle')}")

    everything = gzip.decompress(exporter.get(PPROF).body)
    assert all(cgroups.path(name).encode() in everything for name in "ab")
    wait_for(lambda: b"touch_pages" not in gzip.decompress(exporter.get(f"{PPROF}?seconds=1").body))


def test_the_pprof_route_is_opt_in_and_says_what_is_wrong(daemon, cgroups, serve):
    cgroups.make("a")
    exporter = serve(sample_faults(daemon, cgroups.path("a")), "--pprof")
    off = serve(daemon).get(PPROF)
    assert off.status == 404 and b"--pprof" in off.body
    for query, code, words in [
        ("since=1h&until=2h", 400, b"reversed"),
        ("until=2999-01-01", 400, b"until: '2999-01-01' is in the future"),
        ("seconds=0", 400, b"seconds: '0'"),
        ("seconds=%1B[2J", 400, b"'%1B[2J'"),
        ("cgroups=a", 400, b"'cgroups' is no parameter"),
        ("cgroup=", 400, b"cgroup"),
        ("cgroup=/not/sampled", 404, b"/not/sampled"),
    ]:
        response = exporter.get(f"{PPROF}?{query}")
        assert response.status == code and words in response.body, response.body
