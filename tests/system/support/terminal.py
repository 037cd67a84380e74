"""A terminal to type at and read from, which is a private tmux; and a daemon that tests script."""

import json
import os
import queue
import shlex
import socket
import subprocess
import tempfile
import threading
import time
import unicodedata
from pathlib import Path

import pytest

from support.harness import PATIENCE, PMUCTL, SOURCE, tool


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        self.n_sessions = 0

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, encoding="utf-8", timeout=PATIENCE
        ).stdout

    def start(self, *command, size=(80, 24), **variables):
        """In a fresh window, in the folder, and with no more of an environment than this."""
        given = {
            "PATH": os.environ["PATH"],
            "HOME": self.folder,
            "HISTFILE": "/dev/null",
            "TERM": "screen",
            "LC_ALL": "C.UTF-8",
            "PMUD_SOCKET": self.folder / "io.pmud",
            **variables,
        }
        words = ["env", "-i", *(f"{key}={value}" for key, value in given.items()), *command]
        self.n_sessions += 1
        self.target = f"s{self.n_sessions}:"
        place = "-s", self.target[:-1], "-c", self.folder, "-x", str(size[0]), "-y", str(size[1])
        self.tmux("new-session", "-d", *place, "sh", "-c", "exec " + shlex.join(map(str, words)))

    def press(self, *keys):
        self.tmux("send-keys", "-t", self.target, *keys)

    def type(self, text):
        self.press("-H", *(f"{byte:02x}" for byte in text.encode()))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-t", self.target, "-x", str(columns), "-y", str(lines))

    def fact(self, form):
        return self.tmux("display-message", "-p", "-t", self.target, form).strip()

    def text(self, *options):
        return self.tmux("capture-pane", "-p", "-t", self.target, *options)

    def until(self, condition):
        """The screen, once it meets the condition and is not half drawn."""
        deadline = time.monotonic() + PATIENCE
        while not (condition(text := self.text()) and condition(text := self.text())):
            assert time.monotonic() < deadline, f"gave up waiting at:\n{text}"
            time.sleep(0.01)
        return text

    def shows(self, *parts):
        return self.until(lambda text: all(part in text for part in parts))

    def close(self):
        if self.n_sessions > 0:
            subprocess.run(["tmux", "-S", self.folder / "tmux", "kill-server"], timeout=PATIENCE)


class ScriptedDaemon:
    """Answers a method from replies[its last name], a queue or a reply. Others get no answer."""

    def __init__(self, path):
        self.path = path
        self.stream = queue.Queue()
        self.replies = {"Watch": self.stream}
        self.calls = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        try:
            while connection := self.listener.accept()[0]:
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()
        except OSError:
            pass

    def serve(self, connection):
        with connection:
            try:
                while message := connection.recv(1 << 16):
                    call = json.loads(message[:-1])
                    # Before Linux 6.5, a client other than root begins with one.
                    if call["method"].endswith(".Ping"):
                        connection.sendall(b'{"parameters":{}}\0')
                        continue
                    self.calls.append(call)
                    reply = self.replies.get(call["method"].split(".")[-1], self.replies.get("*"))
                    if isinstance(reply, queue.Queue):
                        while data := reply.get():
                            connection.sendall(data)
                        return
                    if reply:
                        connection.sendall(json.dumps(reply).encode() + b"\0")
            except OSError:
                pass

    def interval(self, *readings, **more):
        """Of two seconds, so that a rate is half of the value."""
        parameters = {"timeNs": 10**9, "elapsedNs": 2 * 10**9, "readings": readings, **more}
        reply = {"parameters": parameters, "continues": True}
        self.stream.put(json.dumps(reply).encode() + b"\0")

    def hang_up(self):
        self.stream.put(None)

    def close(self):
        self.hang_up()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def reading(name, profile="p", metrics=(), **counters):
    """Each counter is a value, or its members."""
    members = {k: v if isinstance(v, dict) else {"value": v} for k, v in counters.items()}
    return {
        "profile": profile,
        "cgroup" if name.startswith("/") else "device": name,
        "counters": [{"event": k, "state": "counted", **v} for k, v in members.items()],
        "metrics": [{"name": k, "value": v} for k, v in dict(metrics).items()],
    }


@pytest.fixture
def folder():
    """Short, since a socket's path is."""
    with tempfile.TemporaryDirectory(prefix="pmud-") as made:
        yield Path(made)


@pytest.fixture
def terminal(folder):
    tool("tmux")
    made = Terminal(folder)
    yield made
    made.close()


@pytest.fixture
def mock_daemon(folder):
    made = ScriptedDaemon(folder / "io.pmud")
    yield made
    made.close()


def columns(text):
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1
        for c in text
    )


CANDIDATES = SOURCE / "completion/candidates"


def candidates(folder, *words):
    environment = {**os.environ, "PMUD_SOCKET": str(folder / "io.pmud")}
    done = subprocess.run(
        [CANDIDATES, PMUCTL, *words], capture_output=True, env=environment, timeout=PATIENCE
    )
    assert done.returncode == 0 and done.stderr == b""
    return [line.split("\t")[0] for line in done.stdout.decode().splitlines()]
