"""pmuctl stat -- COMMAND for an ordinary user, and without the daemon."""

import csv
import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import HANG_TIMEOUT_S, PMUCTL, counters_of, metrics_of, tool
from support.seccomp import refusing
from support.tenants import STRANGER, in_mount_namespace, pmuctl_as

SYSCTL = Path("/proc/sys/kernel/perf_event_paranoid")
AS_USER = ["setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups"]
# The kernel treats this capability as it does perf_event_paranoid of 1 or less.
WITH_PERFMON = [*AS_USER, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
# The kernel takes a fault for each page of the buffer, as it fills it.
IN_KERNEL = "setarch -R dd if=/dev/zero of=/dev/null bs=8M count=20 status=none".split()

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user needs root")
user_mode_only = pytest.mark.skipif(
    int(SYSCTL.read_text()) != 2, reason="kernel.perf_event_paranoid is not 2"
)


@pytest.fixture
def stat(directory):
    """Runs a copy of pmuctl that any user can reach, with no daemon."""
    program = shutil.copy(PMUCTL, directory)

    def run(wrapper, *arguments, status=0):
        command = [*wrapper, program, "--socket", directory / "none", "stat", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
        assert done.returncode == status, done.stderr
        return done

    return run


def by_perf(wrapper, event):
    command = [*wrapper, tool("perf"), "stat", "-x,", "-e", event, "--", *IN_KERNEL]
    value, _, name, *_ = subprocess.run(command, capture_output=True, text=True).stderr.split(",")
    return name, int(value)


@pytest.mark.parametrize(
    "wrapper",
    [
        [],
        pytest.param(AS_USER, marks=user_mode_only),
        pytest.param(WITH_PERFMON, marks=user_mode_only),
    ],
    ids=["root", "user-mode", "all-modes"],
)
def test_it_counts_what_perf_counts_for_that_user_under_the_same_name(stat, wrapper):
    done = stat(wrapper, "-j", "-e", "page-faults", "--", *IN_KERNEL)
    ((counter,),) = [reading["counters"] for reading in json.loads(done.stdout)["readings"]]
    name, value = by_perf(wrapper, "page-faults")
    assert (counter["event"], counter["state"]) == (name, "counted")
    assert counter["value"] == pytest.approx(value, abs=20)
    assert ("user mode only" in done.stderr) == (wrapper == AS_USER)


@user_mode_only
def test_what_user_mode_cannot_show_is_null_and_never_0(stat):
    events = "-e", "cs,cpu-migrations,faults:k,faults,faults:u,task-clock"
    metrics = "--metric", "in_user = faults:u / faults", "--metric", "twice = 2 * faults"
    done = stat(AS_USER, "-j", *events, *metrics, "--", *IN_KERNEL)
    (reading,) = json.loads(done.stdout)["readings"]
    counters = counters_of(reading)
    assert len(reading["counters"]) == 5 and counters["task-clock"]["state"] == "counted"
    for name in "cs", "cpu-migrations", "faults:k":
        assert counters[name]["value"] is None and "perf_event_paranoid" in counters[name]["reason"]
    assert metrics_of(reading) == {"in_user": None, "twice": 2 * counters["faults:u"]["value"]}


@user_mode_only
def test_repeated_runs_are_counted_apart_and_the_mode_is_said_once(stat):
    done = stat(AS_USER, "--repeat", "3", "--csv", "-e", "faults", "--", *IN_KERNEL)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["name"] for row in rows] == ["faults:u"] * 3 and done.stderr.count("\n") == 1
    assert int(rows[2]["value"]) == pytest.approx(int(rows[0]["value"]), abs=20)
    assert all(float(row["seconds"]) > 0 for row in rows)


@pytest.mark.parametrize(
    "level, code, words",
    [(3, errno.EACCES, "perf_event_paranoid is 3"), (2, errno.EPERM, "seccomp")],
)
def test_where_nothing_may_be_counted_the_command_does_not_run(stat, directory, level, code, words):
    """Only the test's own mount namespace sees that level."""
    (directory / "level").write_text(f"{level}\n")
    wrapper = in_mount_namespace(f"mount --bind {directory}/level {SYSCTL}")
    wrapper += [*refusing("perf_event_open", code), shutil.which("setpriv"), *AS_USER[1:]]
    done = stat(wrapper, "--", "echo", "ran", status=1)
    assert words in done.stderr and done.stdout == ""


@user_mode_only
def test_both_ways_give_the_same_form_and_a_daemon_that_refuses_is_no_obstacle(daemon):
    words = "stat", "-j", "-e", "task-clock,cycles:u", "--metric", "a = task-clock", "--", "true"
    answers = daemon.start().pmuctl(*words), pmuctl_as(daemon, STRANGER, *words)
    through, alone = [json.loads(done.stdout)["readings"][0] for done in answers]
    assert through["profile"].startswith(".live") and through.keys() == alone.keys()
    for key in "counters", "metrics":
        assert [list(item) for item in through[key]] == [list(item) for item in alone[key]]
