"""Setting how much the daemon logs."""

import subprocess

import pytest

from support.harness import HANG_TIMEOUT_S

DEBUG_MESSAGE = "profile p counts"


@pytest.fixture(autouse=True)
def profile(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")


@pytest.mark.parametrize(
    "variable, arguments, shown",
    [
        ("", [], False),
        ("", ["--log-level", "debug"], True),
        ("7", [], True),
        ("debug", ["--log-level", "6"], False),
    ],
)
def test_the_level_is_set_at_the_start(daemon, variable, arguments, shown):
    daemon.environment["PMUD_LOG_LEVEL"] = variable
    assert (DEBUG_MESSAGE in daemon.start(*arguments).log()) == shown


@pytest.mark.parametrize("level", ["8", "77", "loud", ""])
def test_an_unknown_level_is_refused(daemon, level):
    command = daemon.command("--log-level", level)
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 2 and f"--log-level: '{level}' is not a log level" in done.stderr


def test_pmuctl_sets_the_level_of_a_running_daemon(daemon, cgroups):
    daemon.start().pmuctl("log-level", "debug")
    cgroups.make("b")
    daemon.read()
    assert f"{DEBUG_MESSAGE} {cgroups.path('b')}" in daemon.log()
    assert "is not a log level" in daemon.pmuctl("log-level", "loud", status=2).stderr
