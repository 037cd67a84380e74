"""What holds for every verb that pmuctl --help lists."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from support.harness import HANG_TIMEOUT_S, PMUCTL, SOURCE, pmuctl, pmuctl_verbs
from support.history_store import keep_history
from support.sampling import EVERY_FAULT, run_sampled, write_profile

VERBS = pmuctl_verbs()
ODD = "odd\x1b]2;x\a\x7f\u009b\u202e\r"
CONTROLS = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")

# An ordinary use of each verb that ends by itself, with the daemon or without. Each is given one
# cgroup, whose name is ODD, and the files that the test makes.
WITH_DAEMON = {
    "status": "",
    "read": "",
    "watch": "-i 10ms -n 2",
    "top": "-i 10ms -n 2",
    "stat": "-e cs --for 20ms {cgroup}",
    "topdown": "--for 100ms {cgroup}",
    "why": "{cgroup}",
    "history": "",
    "diff": "counters --before 1h.. --after 1h..",
    "reload": "",
    "log-level": "info",
    "hold": "-- true",
    "report": "memory {cgroup}",
    "export": "folded {cgroup} -o -",
}
WITHOUT_DAEMON = {
    "dump": "perf.data",
    "check": "{source}/examples/profiles/web.conf --cpu GenuineIntel-6-8F --sysfs sys",
    "list": "cpu-clock",
    "encode": "cs",
    "decode": "perfevtsel 0x5300c0",
    "compose": "perfevtsel usr",
    "import": "cadvisor perf.json",
    "selftest": "",
}
# One runs until it is stopped, and one needs an s390. Their own tests have the rest.
WITHOUT_USE = {"serve": "", "ri": "show x"}
USES = WITH_DAEMON | WITHOUT_DAEMON | WITHOUT_USE


def among(table):
    return [verb for verb in VERBS if verb in table]


def use(verb, cgroup="/a"):
    return [verb, *(word.format(cgroup=cgroup, source=SOURCE) for word in USES[verb].split())]


def run(directory, words, stdout=subprocess.PIPE, **options):
    done = subprocess.run(
        [PMUCTL, *words],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        cwd=directory,
        env={**os.environ, "PMUD_SOCKET": f"{directory}/io.pmud", "TERM": "xterm-256color"},
        timeout=HANG_TIMEOUT_S,
        **options,
    )
    done.stdout, done.stderr = (done.stdout or b"").decode(), done.stderr.decode()
    assert not CONTROLS.search(done.stdout + done.stderr), words
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def options_of(verb):
    """{long name: the placeholder of its value, or ""}, with the short names too."""
    found = re.findall(r"^  (?:(-.),|   ) (--\S+) ([A-Z]*)", pmuctl(verb, "--help").stdout, re.M)
    return {name: value for *names, value in found for name in names if name}


def test_every_verb_has_a_row_here():
    assert len(VERBS) > 15 and not set(VERBS) - set(USES)


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_examples_that_use_its_own_options(verb):
    examples = pmuctl(verb, "--help").stdout.split("Examples:\n")[1].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(re.split(r" \| | -- ", example[example.index(f"pmuctl {verb}") :])[0])
        given = {word.split("=")[0] for word in words if re.match("--?[a-z]", word)}
        assert given <= options_of(verb).keys(), example


@pytest.mark.parametrize("verb", VERBS)
def test_a_mistyped_verb_gets_a_suggestion(verb):
    for typed in verb + verb[-1], verb.upper(), verb + "x":
        assert f"did you mean '{verb}'?" in pmuctl(typed, status=2).stderr


@pytest.mark.parametrize("verb", among(WITH_DAEMON))
def test_an_absent_daemon_comes_with_what_to_do(verb, directory):
    done = run(directory, use(verb))
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(f"pmud is not running.*{directory}/io.pmud.*start pmud", done.stderr)


def test_each_limit_in_the_manual_comes_with_what_to_do(directory, mock_daemon):
    text = (SOURCE / "docs/varlink.md").read_text().split("## Limits")[1].split("\n## ")[0]
    limits = set(re.findall(r"^\| `(\w+)`", text, re.M)) - {"limit"}
    assert "connections" in limits
    for limit in limits:
        parameters = {"limit": limit, "maximum": 7}
        refusal = {"error": "io.pmud.counters.LimitExceeded", "parameters": parameters}
        mock_daemon.replies = {"*": refusal}
        assert re.search(rf"{limit}, 7, is exceeded; \w", run(directory, use("read")).stderr)


@pytest.mark.parametrize("verb", among(WITH_DAEMON))
def test_a_denial_comes_with_what_to_do(verb, directory, mock_daemon):
    denial = {"error": "org.varlink.service.PermissionDenied", "parameters": {}}
    mock_daemon.replies = {"*": denial}
    results = [run(directory, use(verb))]

    mock_daemon.socket.chmod(0)
    # By its descriptor, since that user may not reach the build directory.
    with open(PMUCTL, "rb") as program:
        user = {"user": 65534} if os.geteuid() == 0 else {}
        path = f"/proc/self/fd/{program.fileno()}"
        results += [run(directory, use(verb), executable=path, pass_fds=[program.fileno()], **user)]
    advice = "root.*group pmud"
    # Anyone may begin to watch, so the daemon's denial can only be a withdrawal.
    first = "access has changed; run this again" if verb in ("watch", "top") else advice
    for done, words in zip(results, (first, advice)):
        assert (done.returncode, done.stdout) == (1, "")
        assert re.search(f"permission denied.*{words}", done.stderr)


@pytest.mark.parametrize("verb", VERBS)
def test_control_characters_on_the_command_line_are_not_echoed(verb, directory):
    words = use(verb)
    lines = [[verb + ODD], [verb, f"--{ODD}"], [verb, "-\x1b"], [verb, ODD], [*words, ODD]]
    lines += [[*words[:i], ODD, *words[i + 1 :]] for i in range(2, len(words))]
    if verb not in ("serve", "selftest"):
        valued = [name for name, value in options_of(verb).items() if value and name[1] == "-"]
        lines += [[verb, name, ODD, *words[1:]] for name in valued]
    assert "%1B" in "".join([run(directory, line).stderr for line in lines])


def test_piped_output_is_plain_and_a_closed_pipe_is_quiet(daemon, cgroups):
    cgroups.make(ODD)
    keep_history(daemon, CPUBudget="100%")
    write_profile(
        daemon, cgroups.path("*"), f"[Count]\nEvents=cs\n{EVERY_FAULT}[Stacks]\nFrequency=999"
    )
    daemon.start()
    run_sampled(cgroups, ODD, "fault", 100, "spin", 50)
    here, cgroup = daemon.directory, cgroups.path(ODD)
    (here / "sys").mkdir()
    (here / "perf.json").write_text('{"core": {"events": ["cycles"]}}')
    assert run(here, ["export", "perf", cgroup, "-o", "perf.data"]).returncode == 0

    for verb in among(WITH_DAEMON | WITHOUT_DAEMON):
        usual = run(here, use(verb, cgroup))
        # These two need a PMU.
        assert usual.returncode == 0 or verb in ("selftest", "topdown"), usual.stderr
        assert "odd%1B" in usual.stdout or verb not in ("read", "watch", "top", "report", "history")
        run(here, ["--json", *use(verb, cgroup)])
        # systemd starts a service with SIGPIPE ignored, as Python has it.
        for dies in True, False:
            closed, pipe = os.pipe()
            os.close(closed)
            done = run(here, use(verb, cgroup), pipe, restore_signals=dies)
            os.close(pipe)
            assert done.returncode in (0, 1, -signal.SIGPIPE), verb
            assert done.stderr.count("\n") <= usual.stderr.count("\n"), (verb, done.stderr)
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()
