"""Completion, in real shells: Tab is pressed, the line is run, and the arguments are compared."""

import os
import re
from pathlib import Path

import pytest

from support.harness import BUILD, SOURCE, pmuctl, pmuctl_verbs, tool, wait_for
from support.mock_daemon import reading
from support.terminal import CANDIDATES, candidates

# Enter puts the line's words into a file, through a function in the program's place.
RECORDER = """
PS1='ready> '
record() { printf '%s\\0' "$@" >next; mv next words; }
"""
SETUP = {
    "bash": '. ./pmuctl.bash; bind \'"\\C-t": "\\C-arecord \\C-m"\'',
    "zsh": "fpath=($PWD $fpath); autoload -U compinit; compinit -u -D; bindkey -e; "
    "bindkey -s '^T' '^Arecord ^M'",
}
ODD_NAMES = {
    "/n1 two  words": None,
    "/n2'single'": None,
    '/n3"double"': None,
    "/n4$(touch ran)`touch ran`;touch ran&!!": None,
    "/n5\\x2d:a=b@c{d,e}#~": None,
    "/n6数据库é😀": None,
    "/n7\x1b[2J\n\t\u202e\u009b": "/n7%1B%5B2J%0A%09%E2%80%AE%C2%9B",
    "/n8*?": "/n8%2A%3F",
}


class Shell:
    def __init__(self, terminal, name):
        tool(name)
        self.terminal = terminal
        here = terminal.directory
        for template, file in [("pmuctl.bash.in", "pmuctl.bash"), ("pmuctl.zsh.in", "_pmuctl")]:
            text = (SOURCE / "completion" / template).read_text()
            (here / file).write_text(text.replace("@pkgdatadir@", str(CANDIDATES.parent)))
        (here / ".zshrc").write_text(f"{SETUP[name]}\n{RECORDER}")
        options = ["--rcfile", here / ".zshrc"] if name == "bash" else ["-d"]
        terminal.start(name, *options, PATH=f"{BUILD}:{os.environ['PATH']}")
        terminal.shows("ready>")

    def complete(self, line):
        """The words after the program's name, once Tab has been pressed at the end."""
        words = Path(self.terminal.directory, "words")
        self.terminal.type(f"pmuctl {line}\t\x14")
        try:
            wait_for(words.exists)
        finally:
            print(self.terminal.text())
        found = words.read_text().split("\0")[1:-1]
        words.unlink()
        return found


@pytest.fixture(params=["bash", "zsh"])
def shell(request, terminal):
    return Shell(terminal, request.param)


def counts(mock_daemon, *names):
    readings = [reading(name, metrics={"ipc": 1}, faults=1) for name in names]
    mock_daemon.replies["Read"] = {"parameters": {"timeNs": 1, "readings": readings}}


def test_each_kind_of_word_is_completed(shell, mock_daemon):
    counts(mock_daemon, "/system.slice/postgresql@15-main.service", "/system.slice/x/inner.service")
    profile = {"name": "web tier", "file": "f", "events": [{"name": "weight"}]}
    mock_daemon.replies["GetStatus"] = {"parameters": {"profiles": [profile]}}
    (shell.terminal.directory / "my file.data").touch()
    for line, last in {
        "sel": "selftest",
        "--json watch --int": "--interval",
        "report mem": "memory",
        "encode cs,page-f": "cs,page-faults",
        "read -p we": "web tier",
        "read --profile=we": "--profile=web tier",
        "top --sort ip": "ipc",
        "read postgresql@": "postgresql@15-main.service",
        "read /sy": "/system.slice/",
        "read /system.slice/p": "/system.slice/postgresql@15-main.service",
        "read inn": "inn",
        "dump my": "my file.data",
        "report stacks --input=my": "--input=my file.data",
        "hold -- pmuct": "pmuctl",
    }.items():
        assert shell.complete(line) == [*line.split()[:-1], last]


@pytest.mark.parametrize("quote", ["", "'", '"'], ids=["bare", "single", "double"])
def test_odd_names_stay_text(shell, mock_daemon, quote):
    counts(mock_daemon, *ODD_NAMES)
    for name, escaped in ODD_NAMES.items():
        assert shell.complete(f"read {quote}{name[:3]}") == ["read", escaped or name]
    typed = f"{quote}/n1 tw" if quote else "/n1\\ tw"
    assert shell.complete(f"read {typed}") == ["read", "/n1 two  words"]
    assert not (shell.terminal.directory / "ran").exists()


def test_what_is_already_typed_is_not_run(shell):
    shell.terminal.type('pmuctl --socket "$(touch ran)" -p `touch ran` read --pe\t')
    shell.terminal.shows("read --per-cpu")
    assert not (shell.terminal.directory / "ran").exists()


def test_every_verb_and_option_of_the_help_is_offered(directory):
    verbs = pmuctl_verbs()
    assert candidates(directory, "") == ["words", *verbs] and "top" in verbs
    for verb in verbs:
        text = pmuctl(verb, "--help").stdout.split("Options:")[1].split("Examples:")[0]
        options = [re.search("--[a-z-]+", line)[0] for line in text.strip().splitlines()]
        assert candidates(directory, verb, "--") == ["words", *options]


def test_the_kinds_of_decode_are_offered(directory):
    assert {"perfevtsel", "data-src", "hermon"} < set(candidates(directory, "decode", ""))
    assert candidates(directory, "history", "--since", "y") == ["words", "yesterday"]
    assert candidates(directory, "diff", "c") == ["words", "counters"]
    assert candidates(directory, "decode", "branch", "") == ["words"]


def test_a_daemon_that_never_answers_does_not_hang_the_shell(directory, mock_daemon):
    assert candidates(directory, "read", "-p", "") == ["words"]


def test_a_name_from_the_hierarchy_selects_that_cgroup_alone(directory, daemon, cgroups):
    names = ["a b", "a*", "a%41", "a\x1b\t", "a[1]", os.fsdecode(b"a\xff"), "a\\x2d'é"]
    cgroups.make(*names)
    daemon.write("p", cgroups.path("*"), "cs")
    wanted = sorted((cgroups.directory / name).stat().st_ino for name in names)
    for verb in ["report", "stacks"], ["read", "--socket", daemon.start().socket]:
        _, *offered = candidates(directory, *verb, cgroups.path("a"))
        assert sorted(daemon.reading(name)["cgroupId"] for name in offered) == wanted
