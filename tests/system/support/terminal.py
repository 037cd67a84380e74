"""A terminal to type at and read from, which is a private tmux, and helpers for its text."""

import os
import shlex
import subprocess
import time
import unicodedata

import pytest

from support.harness import HANG_TIMEOUT_S, PMUCTL, SOURCE, TIMEOUT_S, tool


class Terminal:
    def __init__(self, directory):
        self.directory = directory
        self.n_sessions = 0

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.directory / "tmux", *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, encoding="utf-8", timeout=HANG_TIMEOUT_S
        ).stdout

    def start(self, *command, size=(80, 24), **variables):
        """Runs a command in a new window, in the directory, with only these variables."""
        given = {
            "PATH": os.environ["PATH"],
            "HOME": self.directory,
            "HISTFILE": "/dev/null",
            "TERM": "screen",
            "LC_ALL": "C.UTF-8",
            "PMUD_SOCKET": self.directory / "io.pmud",
            **variables,
        }
        words = ["env", "-i", *(f"{key}={value}" for key, value in given.items()), *command]
        self.n_sessions += 1
        self.target = f"s{self.n_sessions}:"
        place = "-s", self.target[:-1], "-c", self.directory, "-x", str(size[0]), "-y", str(size[1])
        self.tmux("new-session", "-d", *place, "sh", "-c", "exec " + shlex.join(map(str, words)))

    def press(self, *keys):
        self.tmux("send-keys", "-t", self.target, *keys)

    def type(self, text):
        self.press("-H", *(f"{byte:02x}" for byte in text.encode()))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-t", self.target, "-x", str(columns), "-y", str(lines))

    def tmux_variable(self, form):
        return self.tmux("display-message", "-p", "-t", self.target, form).strip()

    def text(self, *options):
        return self.tmux("capture-pane", "-p", "-t", self.target, *options)

    def until(self, condition):
        """The screen, once it meets the condition and is not half drawn."""
        deadline = time.monotonic() + TIMEOUT_S
        while not (condition(text := self.text()) and condition(text := self.text())):
            assert time.monotonic() < deadline, f"gave up waiting at:\n{text}"
            time.sleep(0.01)
        return text

    def shows(self, *parts):
        return self.until(lambda text: all(part in text for part in parts))

    def close(self):
        if self.n_sessions > 0:
            subprocess.run(
                ["tmux", "-S", self.directory / "tmux", "kill-server"], timeout=HANG_TIMEOUT_S
            )


@pytest.fixture
def terminal(directory):
    tool("tmux")
    made = Terminal(directory)
    yield made
    made.close()


def columns(text):
    """The width of a text on a terminal."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1
        for c in text
    )


CANDIDATES = SOURCE / "completion/candidates"


def candidates(directory, *words):
    """What the completion script offers after these words. The first item says of what kind."""
    environment = {**os.environ, "PMUD_SOCKET": str(directory / "io.pmud")}
    done = subprocess.run(
        [CANDIDATES, PMUCTL, *words], capture_output=True, env=environment, timeout=TIMEOUT_S
    )
    assert done.returncode == 0 and done.stderr == b""
    return [line.split("\t")[0] for line in done.stdout.decode().splitlines()]
