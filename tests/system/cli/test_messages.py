"""What pmuctl tells a person about the daemon's answers."""

import os
import re

import pytest

from support.harness import pmuctl
from support.history_store import keep_history, wait_for_tick
from support.mock_daemon import reading

WATCH_ONCE = "watch", "-i", "20ms", "-n", "1"


@pytest.mark.parametrize("events, lost", [("cs,fualts", "that event"), ("cs,x,y", "those events")])
def test_reload_says_that_a_profile_with_a_bad_event_is_applied(daemon, cgroups, events, lost):
    daemon.write("good", cgroups.root, "cs")
    assert daemon.start().pmuctl("reload").stderr == ""
    daemon.write("p", cgroups.root, events)
    *errors, last = daemon.pmuctl("reload").stderr.splitlines()
    assert errors and all("unknown event" in line for line in errors)
    assert last == f"pmuctl: profile p is applied, and runs without {lost}"


@pytest.mark.parametrize("verb", [("read",), WATCH_ONCE], ids=["read", "watch"])
def test_a_profile_without_readings_is_explained(daemon, cgroups, verb):
    daemon.write("idle", cgroups.path("absent"), "cs")
    text = (daemon.profiles / "idle.conf").read_text()
    (daemon.profiles / "broken.conf").write_text("nonsense")
    (daemon.profiles / "masked.conf").symlink_to("/dev/null")
    (daemon.profiles / "other.conf").write_text(f"{text}[Match]\nCPU=CentaurHauls-6-9\n")
    daemon.start()
    causes = {
        "broken": "is not running: its file has errors",
        "masked": "is not running: it is masked",
        "other": "is not running: its CPU= names other processors",
        "idle": "counts no cgroup",
    }
    for name, cause in causes.items():
        assert f"profile {name} {cause}" in daemon.pmuctl(*verb, "-p", name).stderr
    assert "no cgroup is counted" in daemon.pmuctl(*verb).stderr


def test_a_daemon_without_profiles_is_explained(daemon):
    assert "no profile is running" in daemon.start().pmuctl("read").stderr


@pytest.mark.parametrize("verb", [("read",), WATCH_ONCE], ids=["read", "watch"])
def test_a_path_with_the_mount_point_gets_a_hint(daemon, cgroups, verb):
    daemon.write("p", cgroups.root, "cs")
    message = daemon.start().pmuctl(*verb, f"/sys/fs/cgroup{cgroups.root}").stderr
    assert "leave out where it is mounted" in message


def test_a_breakpoint_in_the_kernel_is_refused_for_its_true_cause(daemon, cgroups):
    event = "mem:0xffffffff81000000:w"
    daemon.write("p", cgroups.root, f"{event}\n[Stacks]\nEvent={event}\nPeriod=1")
    daemon.start()
    if "keeping CAP_SYS_ADMIN" in daemon.log() or os.uname().machine != "x86_64":
        pytest.skip("needs x86's addresses, and a kernel that lets pmud give up CAP_SYS_ADMIN")
    (sampler,) = daemon.status()["sampling"]["samplers"]
    for refused in daemon.counter(cgroups.root, event), sampler:
        assert "a breakpoint in the kernel needs CAP_SYS_ADMIN" in refused["reason"]


def test_a_metric_that_covers_less_time_says_since_when(mock_daemon):
    metrics = [{"name": "all", "value": 1}, {"name": "late", "value": 2, "sinceNs": 3723 * 10**9}]
    reading = {"profile": "p", "cgroup": "/a", "counters": [], "metrics": metrics}
    mock_daemon.set_readings(reading)
    done = pmuctl("read", "--socket", mock_daemon.socket, env={**os.environ, "TZ": "EAST-2"})
    states = [row.split(maxsplit=4)[4] for row in done.stdout.splitlines()]
    assert states == ["STATE", "metric", "metric, since 03:02:03"]


def test_the_lack_of_a_pmu_is_said_once_and_briefly(daemon, cgroups):
    cgroups.make("a", "b")
    for name in "p", "q":
        daemon.write(name, cgroups.path("*"), "cs,cycles,instructions,branches")
    keep_history(daemon)
    if daemon.start().status()["host"]["corePmus"]:
        pytest.skip("this host has a PMU")
    wait_for_tick(daemon)
    texts = {
        line: daemon.pmuctl(*line.split()).stdout
        for line in (
            "read",
            "watch -i 10ms -n 3",
            "top -i 10ms -n 3",
            "status",
            "history",
            "stat -e cycles,branches -- true",
            "stat -e cycles,branches --repeat 2 -- true",
        )
    }
    for line, text in (texts | {"the log": daemon.log()}).items():
        assert len(re.findall(r"no\s+hardware\s+PMU", text)) == 1 and "ENOENT" not in text, line
    assert "cannot open branches on CPU" in daemon.pmuctl("read", "--json").stdout


def test_equal_causes_share_a_note_and_others_do_not(mock_daemon):
    def refused(event, cause):
        reason = f"cannot open {event} on CPU 0: {cause} (EINVAL: Invalid argument)"
        return {"state": "unsupported", "value": None, "reason": reason}

    counters = {event: refused(event, cause) for event, cause in zip("abc", ("one", "two", "one"))}
    readings = [reading("/x", **counters), reading("/y", **counters)]
    mock_daemon.replies["Read"] = {"parameters": {"timeNs": 1, "readings": readings}}
    table, notes = pmuctl("--socket", mock_daemon.socket, "read").stdout.split("\n\n")
    assert re.findall(r"\[(\d)\]", table) == list("121121")
    assert notes.splitlines() == [
        "[1] cannot open these events on CPU 0: one (EINVAL: Invalid argument)",
        "[2] cannot open b on CPU 0: two (EINVAL: Invalid argument)",
    ]
