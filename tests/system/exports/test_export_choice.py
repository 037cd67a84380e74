"""Reports and exports choose the same events of a recording, and warn of the same things."""

import json
import subprocess

import pytest

from support import perfdata
from support.exports import FORMATS, PID, export, pprof, read_folded
from support.harness import HANG_TIMEOUT_S, PMUCTL, pmuctl_json
from support.perfdata import Event, Recording
from support.recordings import file_report

COMMON = "identifier ip tid time period"


def piped_report(kind, recording):
    command = [PMUCTL, "report", kind, "--json", "--input", "-"]
    done = subprocess.run(
        command, input=recording.as_pipe(), capture_output=True, check=True, timeout=HANG_TIMEOUT_S
    )
    return json.loads(done.stdout)


def sources(result):
    return {source["event"]: source["events"] for source in result["sources"]}


@pytest.mark.parametrize(
    "kind, fields", [("stacks", "callchain"), ("branches", "branches"), ("memory", "addr")]
)
def test_an_event_without_samples_is_passed_over(kind, fields, tmp_path):
    recording = Recording(Event("empty", f"{COMMON} {fields}", type=4), Event("busy", COMMON))
    recording.sample(recording.events[1], period=70)
    for result in file_report(kind, recording.write(tmp_path / "data")), piped_report(
        kind, recording
    ):
        assert (result["samples"], sources(result)) == (1, {"busy": 70})
        assert "empty has no samples, so those of busy are taken." in result["notes"]
    assert sum(read_folded(export("folded", tmp_path / "data")).values()) == 70


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_the_best_event_is_taken_alone_however_late_it_samples(form, collatz, tmp_path):
    plain, chained = Event("plain", COMMON), Event("chained", f"{COMMON} callchain")
    recording = Recording(plain, chained)
    collatz.map_into(recording)
    recording.mmap(PID, 0x1000, 0x1000, "/nowhere/library.so")
    recording.sample(plain, pid=PID, ip=0x1010)
    recording.sample(chained, period=5, **collatz.stack("main", "run_rounds"))
    recording.sample(plain, pid=PID, ip=0x1010)

    result = piped_report("stacks", recording)
    assert (result["events"], sources(result)) == (5, {"chained": 5})
    assert [row["symbol"] for row in result["symbols"]] == ["run_rounds"]
    assert len(result["notes"]) == 1 and "Samples of plain" in result["notes"][0]
    (tmp_path / "data").write_bytes(getattr(recording, form)())
    assert read_folded(export("folded", tmp_path / "data")) == {("main", "run_rounds"): 5}


@pytest.mark.parametrize(
    "names, total",
    [
        (["cycles", "instructions"], 1),
        (["cpu_core/cycles/", "cpu_core/instructions/", "cpu_atom/cycles/"], 101),
        (["cpu/mem-stores/P", "cpu/mem-loads/P"], 10),
    ],
    ids=["unlike", "hybrid", "loads"],
)
def test_only_periods_of_one_thing_are_added_up(names, total, tmp_path):
    recording = Recording(*(Event(name, COMMON) for name in names))
    for power, event in reversed(list(enumerate(recording.events))):
        recording.sample(event, period=10**power)
    path = recording.write(tmp_path / "data")
    result = file_report("stacks", path)
    assert result["events"] == sum(read_folded(export("folded", path)).values()) == total
    assert "left out; --event picks them" in result["notes"][0]


def exported_notes(kind, path, *arguments):
    output = path.with_name(f"export.{kind}")
    return pmuctl_json("export", kind, "--input", path, "-o", output, *arguments)["notes"]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_warns_as_the_report_does(kind, collatz, tmp_path):
    fields = "ip tid time branches regs_user stack_user"
    recording = Recording(Event("cycles", fields, freq=1))
    collatz.map_into(recording)
    branches = [(collatz.at("main"), collatz.at("run_rounds"), {}), (0, 0, {})]
    recording.sample(pid=PID, ip=collatz.at("main"), branches=branches, stack_user=True)
    recording.sideband(perfdata.THROTTLE, recording.words([0, 0, 0]))
    path = recording.write(tmp_path / "data")

    said = {"throttled sampling 1 time,": FORMATS, "lack their periods": FORMATS}
    said["of the stacks are whole"] = "pprof", "folded", "html"
    said["1 empty branch record is"] = "pprof", "bolt", "autofdo"
    of_reports = file_report("stacks", path)["notes"] + file_report("branches", path)["notes"]
    expected = {note for note in of_reports for part in said if part in note and kind in said[part]}
    assert len(set(of_reports)) == len(said)
    assert set(exported_notes(kind, path, "--binary", collatz.path)) == expected
    if kind == "pprof":
        assert set(pprof(tmp_path / "export.pprof", "-comments").splitlines()) == expected


@pytest.mark.parametrize("kind", ["folded", "pprof", "html"])
def test_stacks_without_callers_are_said_to_have_none(kind, tmp_path):
    recording = Recording(Event("cycles", COMMON))
    recording.sample(ip=1)
    assert "no call chains" in exported_notes(kind, recording.write(tmp_path / "data"))[0]


def test_a_stack_copy_that_the_recorder_has_unwound_keeps_its_callers(collatz, tmp_path):
    recording = Recording(Event("cycles", f"{COMMON} callchain regs_user stack_user"))
    collatz.map_into(recording)
    chain = [collatz.at("run_rounds"), collatz.at("main") + 1]
    recording.sample(pid=PID, ip=chain[0], callchain=[perfdata.CONTEXT_USER, *chain])
    report = file_report("stacks", recording.write(tmp_path / "data"))
    assert report["notes"] == []
    assert {row["symbol"] for row in report["totals"]} == {"main", "run_rounds"}
