"""pmuctl stat, and --for in reports and exports."""

import csv
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from statistics import mean, stdev

import pytest

from support.harness import (
    HANG_TIMEOUT_S,
    PMUCTL,
    WORKLOAD,
    counters_of,
    live_names,
    metrics_of,
    two_cpus,
    unavailable,
    wait_for,
)
from support.mock_counting_pmu import MockCountingPmu

PAGES = 20000


def faulting(cgroups, pages=PAGES):
    """The command line of a workload, which moves itself into the cgroup 'work'."""
    (cgroups.directory / "work").mkdir(exist_ok=True)
    return [WORKLOAD, cgroups.directory / "work", "faults", str(pages)]


def stat(daemon, *arguments, **options):
    done = daemon.pmuctl("--json", "stat", *arguments, **options)
    return json.loads(done.stdout)["readings"]


def faults_by_perf(command):
    try:
        perf = ["perf", "stat", "-x,", "-e", "page-faults", "--", *command]
        return int(subprocess.run(perf, capture_output=True, check=True).stderr.split(b",")[0])
    except FileNotFoundError:
        unavailable("perf is not installed")


def start(daemon, *arguments):
    """Returns once the profile is in force."""
    command = [PMUCTL, "--socket", daemon.socket, "--json", *arguments]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    wait_for(lambda: live_names(daemon))
    # Signals are blocked a moment after the reply.
    blocked = 1 << signal.SIGINT - 1
    wait_for(lambda: int(status_of(process)["SigBlk"], 16) & blocked)
    return process


def status_of(process):
    with open(f"/proc/{process.pid}/status") as lines:
        return dict(line.split(":", 1) for line in lines)


def test_a_restart_keeps_no_live_profile(daemon, manager, cgroups):
    manager.start()
    process = start(daemon, "stat", "-e", "cs", cgroups.root)
    daemon.reload()
    manager.end()
    manager.start()
    assert "pmud has stopped" in process.communicate(timeout=HANG_TIMEOUT_S)[1]
    assert process.returncode == 1
    assert daemon.status()["profiles"] == [] and daemon.read() == []


def test_a_command_is_counted_as_perf_counts_it(daemon, cgroups):
    # Without a random layout, a program faults alike in every run.
    command = ["setarch", "-R", "sh", "-c", '"$@"; "$@"', "sh", *faulting(cgroups)]
    metric = "twice = 2 * page-faults"
    (reading,) = stat(daemon.start(), "-e", "{page-faults,cs}", "--metric", metric, "--", *command)
    counter = counters_of(reading)["page-faults"]
    assert counter["state"] == "counted" and counter["value"] > 2 * PAGES
    assert abs(counter["value"] - faults_by_perf(command)) < 40
    assert metrics_of(reading) == {"twice": 2 * counter["value"]}
    wait_for(lambda: not live_names(daemon))


@two_cpus
def test_a_commands_time_on_each_type_of_core_is_summed_and_never_scaled(daemon, cgroups, tmp_path):
    pmu = MockCountingPmu(daemon, cgroups, tmp_path)
    pmu.set_machine("alder-lake")
    daemon.start("--sysfs", tmp_path)
    pmu.set("own", 0x11, -1, 700, 1000, 600)
    pmu.set("own", 0x22, -1, 50, 1000, 400)
    events = "cpu_core/event=0x11,name=both/,cpu_atom/event=0x22,name=both/,cpu_core/event=0x11/"
    (reading,) = stat(daemon, "-e", events, "-e", "r11,page-faults", "--", "true")
    both, big, raw, faults = reading["counters"]
    assert (both["state"], both["value"]) == ("counted", 750)
    # As for a cgroup: an event that names its type of core is whole, and a raw code is not.
    assert (big["state"], big["value"]) == ("counted", 700)
    assert (raw["state"], raw["value"]) == ("partial", 700)
    assert faults["value"] == pytest.approx(faults_by_perf(["true"]), 0.3)


def test_a_commands_events_are_never_pinned(daemon, cgroups, tmp_path):
    pmu = MockCountingPmu(daemon, cgroups, tmp_path)
    stat(daemon.start("--sysfs", tmp_path), "-e", "r1:D", "--", "true")
    assert pmu.opened(trials=True)[-1]["config"] == 1
    assert not pmu.opened(trials=True)[-1]["pinned"]


@pytest.mark.parametrize("times, is_read", [(3, True), (0, False)])
def test_a_read_waits_a_little_for_a_child_that_exits(daemon, cgroups, tmp_path, times, is_read):
    pmu = MockCountingPmu(daemon, cgroups, tmp_path)
    daemon.start("--sysfs", tmp_path)
    pmu.set("own", 1, -1, 700, 1000, 1000)
    pmu.set("read", 1, -1, errno.ECHILD, times)
    (reading,) = stat(daemon, "-e", "{r1,r2}", "--", "true")
    counter = counters_of(reading)["r1"]
    assert ((counter["state"], counter["value"]) == ("counted", 700)) == is_read


@pytest.mark.parametrize(
    "command, status",
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["/no/such"], 127)],
)
def test_the_commands_status_is_passed_on(daemon, command, status):
    done = daemon.start().pmuctl("stat", "--", *command, status=status)
    assert ("page-faults" in done.stdout) == (status != 127)


def test_the_totals_can_be_kept_apart_from_the_commands_output(daemon, tmp_path):
    done = daemon.start().pmuctl("stat", "-j", "-o", tmp_path / "out", "--", "echo", "data")
    assert done.stdout == "data\n" and json.loads((tmp_path / "out").read_text())["readings"]


def test_a_closed_pipe_does_not_hide_the_commands_status(daemon):
    process = start(daemon.start(), "stat", "--", "sh", "-c", "read line; exit 5")
    process.stdout.close()
    process.stdin.close()
    assert process.wait(HANG_TIMEOUT_S) == 5


def test_the_time_shown_is_the_time_counted_though_the_daemon_answers_late(daemon):
    command = f"kill -STOP {daemon.start().process.pid}; (sleep 1; kill -CONT $0) >&- 2>&- &"
    arguments = ["/", "--", "sh", "-c", command, str(daemon.process.pid)]
    assert re.search(r"[\d.]+ s elapsed", daemon.pmuctl("stat", "-e", "cs", *arguments).stdout)


def test_a_signal_goes_to_the_command(daemon):
    process = start(daemon.start(), "stat", "-e", "cs", "--", "sh", "-c", "echo >&2; exec cat")
    process.stderr.readline()
    process.terminate()
    assert process.wait(HANG_TIMEOUT_S) == 128 + signal.SIGTERM
    assert json.load(process.stdout)["readings"]


def test_a_mistyped_event_does_not_run_the_command(daemon, tmp_path):
    done = daemon.start().pmuctl(
        "stat", "-e", "page-fault", "--", "touch", tmp_path / "x", status=1
    )
    assert "page-faults" in done.stderr and not (tmp_path / "x").exists()


def test_a_cgroup_is_counted_until_a_signal(daemon, cgroups):
    name = "a 'b\",\\"
    cgroups.make(name)
    process = start(daemon.start(), "stat", "-e", "page-faults", cgroups.path(name))
    cgroups.run(name, "faults", PAGES)
    process.send_signal(signal.SIGINT)
    (reading,) = json.loads(process.communicate(timeout=HANG_TIMEOUT_S)[0])["readings"]
    assert process.returncode == 0 and reading["cgroup"] == cgroups.path(name)
    assert PAGES <= counters_of(reading)["page-faults"]["value"] < PAGES + 100


def test_a_command_or_a_time_says_how_long_a_cgroup_is_counted(daemon, cgroups):
    command = faulting(cgroups)
    (reading,) = stat(daemon.start(), "--preset", "basic", cgroups.path("*"), "--", *command)
    assert PAGES <= counters_of(reading)["page-faults"]["value"] < PAGES + 100
    (reading,) = stat(daemon, "-e", "page-faults", "--for", "20ms", cgroups.path("work"))
    assert counters_of(reading)["page-faults"]["value"] == 0


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["stat", "nothing"], 1, "put -- before a command"),
        (["stat", "/nothing", "--for", "10ms"], 1, "no cgroup matches"),
        (["stat", "sleep", "1"], 2, "put -- before a command"),
        (["stat", "--for", "1s", "--", "true"], 2, "not both"),
        (["stat", "--per-cpu", "--", "true"], 2, "goes with a CGROUP"),
        (["stat", "-e", "cs", "-e", " ", "/"], 2, "needs a value"),
        (["stat", "-e", "cs\n[Stacks]", "/"], 1, "[Stacks]: unknown event"),
        (["report", "stacks", "/", "--for", "1s", "--since", "1s"], 2, "neither --since"),
        (["report", "stacks", "/", "-e", "a", "-e", "b"], 2, "one --event"),
    ],
)
def test_wrong_use_is_explained_at_once(daemon, arguments, status, message):
    assert message in daemon.start().pmuctl(*arguments, status=status).stderr


def test_for_samples_a_cgroup_that_no_profile_does(daemon, cgroups, tmp_path):
    cgroups.make("a")
    spin = (
        f"open('{cgroups.directory}/a/cgroup.procs', 'w').write('0')\nprint(flush=True)\nwhile 1: 1"
    )
    cgroups.processes.append(subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE))
    cgroups.processes[-1].stdout.readline()
    path = cgroups.path("a")
    assert "--for" in daemon.start().pmuctl("report", "stacks", path, status=1).stderr

    done = daemon.pmuctl("--json", "report", "stacks", path, "--for", "500ms")
    report = json.loads(done.stdout)
    assert report["samples"] > 10 and "python" in report["symbols"][0]["file"]
    daemon.pmuctl("export", "folded", path, "--for", "300ms", "-o", tmp_path / "out")
    assert "python" in (tmp_path / "out").read_text().lower()
    wait_for(lambda: daemon.status()["sampling"]["samplers"] == [])


def test_for_does_not_wait_for_what_cannot_be_sampled(daemon, cgroups, tmp_path):
    daemon.start("--sysfs", tmp_path)
    arguments = ["report", "stacks", cgroups.root, "--for", "1h", "-e", "4095:1"]
    assert "cannot sample" in daemon.pmuctl(*arguments, status=1).stderr


@pytest.mark.parametrize("mode, state", [(0o755, "counted"), (0o2755, "partial")])
def test_a_command_that_the_kernel_stops_counting_is_partial(daemon, mode, state):
    if os.statvfs(daemon.directory).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    program = shutil.copy(shutil.which("awk"), daemon.directory / "awk")
    os.chown(program, 0, 64000)
    os.chmod(program, mode)
    loop = "BEGIN { for (i = 0; i < 5000000; i++) sum += i }"
    (reading,) = stat(daemon.start(), "--metric", "twice = 2 * faults", "--", program, loop)
    assert counters_of(reading)["faults"]["state"] == state
    assert (metrics_of(reading)["twice"] is None) == (state == "partial")


def test_repeated_runs_are_counted_apart_and_give_their_spread(daemon, cgroups):
    """Each run touches 1,000 pages more than the one before."""
    program = " ".join(map(str, faulting(cgroups)[:-1]))
    script = f"echo >>runs; exec {program} $(($(wc -l <runs) * 1000))"
    words = "stat", "--repeat", "3", "-e", "page-faults", "--", "sh", "-c", script
    result = json.loads(daemon.start().pmuctl("--json", *words, cwd=daemon.directory).stdout)
    values = [counters_of(run["readings"][0])["page-faults"]["value"] for run in result["runs"]]
    (row,) = result["spread"]
    assert [value - values[0] for value in values] == pytest.approx([0, 1000, 2000], abs=50)
    assert (row["mean"], row["deviation"]) == pytest.approx((mean(values), stdev(values)))
    text = daemon.pmuctl(*words, cwd=daemon.directory).stdout
    assert re.search(r"page-faults +5\.\d+k +\+-1\d\.\d+%.*the mean of 3 runs", text, re.S)
    rows = csv.DictReader(daemon.pmuctl("--csv", *words, cwd=daemon.directory).stdout.splitlines())
    assert [int(row["value"]) // 1000 for row in rows] == [7, 8, 9]


def test_a_run_that_fails_is_the_last(daemon):
    done = daemon.start().pmuctl("stat", "--repeat", "3", "-e", "cs", "--", "false", status=1)
    assert "the mean of 1 run\n" in done.stdout
