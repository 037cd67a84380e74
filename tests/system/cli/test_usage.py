"""pmuctl's command line, its exit statuses and the shape of its output."""

import json
import os
import re
import socket
import subprocess

import pytest

from support.harness import HANG_TIMEOUT_S, PMUCTL, SOURCE, pmuctl, pmuctl_json
from support.terminal import columns

DAEMON_VERBS = ["status", "read", "watch", "reload"]
VERBS = [*DAEMON_VERBS, "check", "encode", "decode", "compose", "report", "dump"]


@pytest.fixture(autouse=True)
def socket_path(monkeypatch, directory):
    """A path where nothing listens, so that no test can reach a pmud of the host's."""
    monkeypatch.setenv("PMUD_SOCKET", f"{directory}/io.pmud")
    return f"{directory}/io.pmud"


def test_help_lists_every_verb():
    done = pmuctl("--help")
    assert set(VERBS) <= set(re.findall(r"^  (\w+) ", done.stdout, re.M))
    assert done.stderr == ""


def test_help_shows_only_the_options_of_its_verb():
    assert "--interval" in pmuctl("-h", "watch").stdout
    assert "--interval" not in pmuctl("-h", "read").stdout


def test_the_version_is_one_line():
    assert re.fullmatch(r"pmuctl \d+\.\d+\S*\n", pmuctl("--version").stdout)


@pytest.mark.parametrize("environment", [{}, {"POSIXLY_CORRECT": "1"}], ids=["gnu", "posix"])
@pytest.mark.parametrize(
    "line",
    [
        "--json compose perfevtsel usr",
        "compose -j perfevtsel usr",
        "compose perfevtsel usr --json",
        "--json compose -- perfevtsel usr",
    ],
)
def test_an_option_may_stand_anywhere(line, environment):
    done = pmuctl(*line.split(), env={**os.environ, **environment})
    assert json.loads(done.stdout) == {"value": "0x10000"}


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "no verb given"),
        ("stauts", "did you mean 'status'?"),
        ("frobnicate", "see 'pmuctl --help'"),
        ("read --jsno", "did you mean '--json'?"),
        ("read --porfile=a-long-name", "did you mean '--profile'?"),
        ("read --json -xj", "unknown option -x"),
        ("read --json=yes", "--json takes no value"),
        ("read --profile", "--profile needs a value"),
        ("read --interval 1s", "read takes no --interval"),
        ("read a b", "too many arguments"),
        ("encode", "too few arguments"),
        ("watch --interval 1ms", "between 10ms and 1h"),
        ("watch --interval soon", "not a span of time"),
        ("watch --count 0", "above 0"),
        ("encode cs --cpu Skylake", "not a CPU model"),
        ("report stack --input x", "did you mean 'stacks'?"),
        ("report memory", "either a CGROUP or --input"),
        ("report memory / --input x", "either a CGROUP or --input"),
        ("report memory --input x --since 1s", "--since goes with a CGROUP"),
        ("report memory / --binary x", "--binary goes with --input"),
        ("report memory / --limit 0", "from 1 to 1000000"),
        ("decode perfevsel 0", "did you mean 'perfevtsel'?"),
    ],
)
def test_wrong_usage_exits_2_with_one_line_on_stderr(line, cause):
    done = pmuctl(*line.split(), status=2)
    (message,) = done.stderr.splitlines()
    assert message.startswith("pmuctl: ") and cause in message
    assert done.stdout == ""


@pytest.mark.parametrize("verb", DAEMON_VERBS)
def test_an_absent_daemon_is_a_failure_that_names_the_socket(verb, socket_path):
    done = pmuctl(verb, status=1)
    assert "pmud is not running" in done.stderr and socket_path in done.stderr
    assert done.stdout == ""


def test_systemctl_is_not_advised_for_a_socket_that_the_unit_does_not_have():
    message = pmuctl("status", status=1).stderr
    assert "systemctl" not in message and "--socket" in message


def test_a_socket_left_by_a_dead_daemon_reads_as_not_running(socket_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(socket_path)
    assert "pmud is not running" in pmuctl("status", status=1).stderr


def test_the_socket_option_wins_over_the_environment(socket_path):
    assert f"{socket_path}2" in pmuctl("status", "--socket", f"{socket_path}2", status=1).stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        command = [PMUCTL, "compose", "perfevtsel", "usr"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 1 and b"No space left" in done.stderr


def test_encode_gives_the_fixed_members(tmp_path):
    host = "--cpu", "GenuineIntel-6-F", "--sysfs", tmp_path
    raw, generic = pmuctl_json("encode", *host, "perfevtsel/0x1d100a0,name=x/p", "cs")["events"]
    fixed = {
        "name": "x",
        "pmu": "cpu",
        "type": 4,
        "config": "0x18000a0",
        "config1": "0x0",
        "config2": "0x0",
        "excludeUser": False,
        "excludeKernel": True,
        "precise": 1,
        "perfevtsel": "0x1d100a0",
    }
    # As text, or 1 would pass for true.
    assert json.dumps({key: raw[key] for key in fixed}) == json.dumps(fixed)
    assert generic["perfevtsel"] is None


def test_a_warning_goes_to_stderr_and_leaves_the_json_whole(tmp_path):
    done = pmuctl("encode", "--json", "--sysfs", tmp_path, "cs:u")
    assert done.stderr.startswith("pmuctl: warning: cs:u: ")
    assert len(json.loads(done.stdout)["events"]) == 1


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_table_lines_up_whatever_the_script(locale, tmp_path):
    names = ["plain", "上下文切换次数", "cafe\u0301", "größe"]
    events = [f"cs/name={name}/" for name in names]
    environment = {**os.environ, "LC_ALL": locale}
    done = pmuctl("encode", "--sysfs", tmp_path, *events, env=environment, encoding="utf-8")
    heading, *rows = done.stdout.splitlines()
    assert [row.split()[0] for row in rows] == names
    assert {columns(row.split("software")[0]) for row in rows} == {heading.index("PMU")} == {16}


def test_a_fresh_checkout_has_the_directory_that_aclocal_looks_in():
    if not (SOURCE / ".git").exists():
        pytest.skip("not a checkout")
    assert (SOURCE / "build-aux/m4/.gitignore").is_file()
