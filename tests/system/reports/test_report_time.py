"""How a report shows periods: a clock's as time, and a few as a rough estimate."""

import re

import pytest

from support.harness import pmuctl
from support.perfdata import Event, Recording
from support.recordings import file_report
from support.sampling import configure, live_report, run_sampled, write_profile

# From linux/perf_event.h.
SOFTWARE, CPU_CLOCK, TASK_CLOCK, PAGE_FAULTS = 1, 0, 1, 2


def recording_of(collatz, path, name, config):
    recording = Recording(Event(name, "ip tid time period callchain", type=SOFTWARE, config=config))
    collatz.map_into(recording)
    recording.sample(period=3_480_000_000, **collatz.stack("main", "count_steps"))
    recording.sample(period=250_000_000, **collatz.stack("main"))
    return recording.write(path)


@pytest.mark.parametrize("name, config", [("cpu-clock", CPU_CLOCK), ("renamed", TASK_CLOCK)])
def test_a_clocks_periods_are_shown_as_time(collatz, tmp_path, name, config):
    path = recording_of(collatz, tmp_path / "data", name, config)
    text = pmuctl("report", "stacks", "--input", path).stdout
    assert f"made from {name}: 2 samples for 3.73 s of CPU time\n" in text
    assert re.findall(r"([\d.]+ m?s) +main ", text) == ["250 ms", "3.73 s"]
    assert "events" not in text and "SAMPLES" not in text
    (source,) = file_report("stacks", path)["sources"]
    assert (source["events"], source["unit"]) == (3_730_000_000, "ns")


def test_another_event_is_counted_whatever_its_name(collatz, tmp_path):
    path = recording_of(collatz, tmp_path / "data", "cpu-clock", PAGE_FAULTS)
    text = pmuctl("report", "stacks", "--input", path).stdout
    assert "2 samples for 3.73G events\n" in text and "TIME" not in text
    assert "unit" not in file_report("stacks", path)["sources"][0]


@pytest.mark.usefixtures("drop_samples")
def test_the_daemon_shows_the_cpu_time_that_a_program_took(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nEvent=cpu-clock\nFrequency=997")
    daemon.start()
    run_sampled(cgroups, "a", "spin", 400)
    assert live_report(daemon, "Stacks", cgroups.path("a"))["sources"][0]["unit"] == "ns"
    text = daemon.pmuctl("report", "stacks", cgroups.path("a")).stdout
    assert int(re.search(r"for (\d+) ms of CPU time", text)[1]) == pytest.approx(400, rel=0.25)


@pytest.mark.parametrize(
    "count, period, rough", [(99, 1000, True), (100, 1000, False), (2, 1, False)]
)
def test_few_samples_of_many_events_are_called_rough(collatz, tmp_path, count, period, rough):
    recording = Recording(Event("cycles", "ip tid time period callchain"))
    collatz.map_into(recording)
    for _ in range(count):
        recording.sample(period=period, **collatz.stack("main"))
    text = pmuctl("report", "stacks", "--input", recording.write(tmp_path / "data")).stdout
    assert ("only rough estimates" in text) == rough
