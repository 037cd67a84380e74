"""pmuctl diff, of recordings. tests/unit/diff has the trials on how often it errs."""

import random
import re

import pytest
from pytest import approx

from support.deploy import clock_recording, deploy_recordings
from support.exports import HEAP, LOAD_DRAM, LOAD_L1, PID
from support.harness import pmuctl, pmuctl_json
from support.perfdata import Event, Recording


def diff(kind, before, after, *options):
    return pmuctl_json("diff", kind, "--input", before, "--input", after, *options)


def changes(rows, key="symbol"):
    return [
        (row[key], approx(row["before"], abs=1e-3), approx(row["after"], abs=1e-3)) for row in rows
    ]


def test_it_names_the_function_that_grew_across_builds_and_lengths(collatz, tmp_path):
    before, after = deploy_recordings(collatz, tmp_path)
    result = diff("stacks", before, after)
    assert changes(result["symbols"]) == [
        ("touch_pages", 0.25, 0.625),
        ("count_steps", 0.75, 0.375),
    ]
    grown, displaced = result["symbols"]
    assert (result["work"], grown["work"], displaced["work"]) == ("more", "more", "same")
    assert (grown["beforeRate"], grown["afterRate"]) == approx((1e8, 5e8), rel=0.01)
    assert grown["file"] == str(tmp_path / "api")

    text = pmuctl("diff", "stacks", "--input", before, "--input", after, "--limit", "1").stdout
    assert re.search(r"More work: from 40\.\d% to 80\.\d% of a CPU", text)
    assert re.search(
        r"\(1 of 2\)\n.*\n +\+37\.5 +25\.0% +62\.5% +10\.\d% -> 50\.\d% +touch_pages", text
    )


def test_a_difference_within_the_noise_is_not_listed(collatz, tmp_path):
    before, after = (
        clock_recording(collatz, collatz.path, (1000, dict(count_steps=100 - n, touch_pages=n)))
        for n in (20, 30)
    )
    paths = before.write(tmp_path / "a.data"), after.write(tmp_path / "b.data")
    result = diff("stacks", *paths)
    assert (result["symbols"], result["totals"], result["work"]) == ([], [], "same")
    text = pmuctl("diff", "stacks", "--input", paths[0], "--input", paths[1]).stdout
    assert "No share changed by more than sampling noise" in text and "touch_pages" not in text


def loads(collatz, path, samples):
    """Each sample is a function, a data source, a latency and a period."""
    fields = "ip tid time addr period weight data_src"
    recording = Recording(Event("mem-loads", fields, type=4, config=0x1CD, precise=2))
    collatz.map_into(recording)
    recording.mmap(PID, HEAP, 1 << 20, "[heap]", data=True)
    for function, source, weight, period in samples:
        access = dict(addr=HEAP, data_src=source, weight=weight, period=period)
        recording.sample(pid=PID, ip=collatz.at(function), **access)
    return recording.write(path)


def test_memory_compares_levels_and_latencies(collatz, tmp_path):
    near, far = ("count_steps", LOAD_L1, 5, 10), ("count_steps", LOAD_DRAM, 300, 10)
    before = loads(collatz, tmp_path / "a.data", [near] * 190 + [far] * 10)
    after = loads(collatz, tmp_path / "b.data", [near] * 120 + [far] * 80)
    result = diff("memory", before, after)
    assert result["symbols"] == [] and result["after"]["meanLatency"] == approx(123)
    assert [row[1:] for row in changes(result["levels"], "name")] == [(0.05, 0.4), (0.95, 0.6)]
    assert changes(result["latency"], "name")[0] == ("256 to 511", 0.05, 0.4)
    assert "256 to 511" in pmuctl("diff", "memory", "--input", before, "--input", after).stdout


def test_one_long_period_is_one_observation(collatz, tmp_path):
    """By its events, touch_pages goes from a half to nine tenths."""
    usual = [(name, LOAD_L1, 5, 1) for name in ("count_steps", "touch_pages")] * 500
    before = loads(collatz, tmp_path / "a.data", usual)
    after = loads(collatz, tmp_path / "b.data", [*usual, ("touch_pages", LOAD_L1, 5, 4000)])
    assert diff("memory", before, after)["symbols"] == []


def loops(collatz, path, seed, miss_rate):
    """Every stack is 16 rounds of one of two loops. That of count_steps may be mispredicted."""
    recording = Recording(Event("branches", "ip tid time period branches", config=4))
    collatz.map_into(recording)
    draw = random.Random(seed)
    for name in draw.choices(["count_steps", "touch_pages"], k=300):
        rate = miss_rate if name == "count_steps" else 0
        flags = [{"mispred" if draw.random() < rate else "predicted": 1} for _ in range(16)]
        branches = [(collatz.at(name, 12), collatz.at(name), each) for each in flags]
        recording.sample(pid=PID, ip=collatz.at(name), branches=branches)
    return recording.write(path)


def test_branches_compares_mispredictions_and_counts_a_stack_once(collatz, tmp_path):
    before = loops(collatz, tmp_path / "a.data", 1, 0.01)
    result = diff("branches", before, loops(collatz, tmp_path / "b.data", 2, 0.5))
    assert result["symbols"] == result["branches"] == []
    ((name, _, share),) = changes(result["mispredictions"])
    assert name == "count_steps" and share.expected == approx(0.25, abs=0.05)


@pytest.mark.parametrize(
    "line, status, cause",
    [
        ("stacks --input {0} --input {0} --input {0}", 2, "at most two"),
        ("stacks --input {0} --before 2h..1h --after 1h..", 2, "perf.data"),
        ("stacks --input {0} --input absent", 1, "absent"),
        ("counters --input {0} --input {0}", 1, "has no counters"),
    ],
)
def test_what_cannot_be_compared_is_refused(known_data, line, status, cause):
    assert cause in pmuctl("diff", *line.format(known_data).split(), status=status).stderr
