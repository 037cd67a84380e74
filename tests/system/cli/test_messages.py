"""What pmuctl tells a person about the daemon's answers."""

import os

import pytest

from support.harness import pmuctl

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
