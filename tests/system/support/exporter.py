"""For the tests of pmuctl serve: the process, a strict reader of its text, a scripted daemon."""

import http.client
import json
import os
import re
import socket
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from support.built import find_strings
from support.harness import PATIENCE, PMUCTL, tool, wait_for

LABEL = r'([a-z_]+)="((?:[^"\\\n]|\\["\\n])*)"'
SERIES = re.compile(rf"([a-z_]+)(?:{{((?:{LABEL},)*{LABEL})}})? (?P<value>[0-9][0-9.e+-]*)")


def unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


class Metrics:
    """Demands that no series comes twice, and that each stands under its family's TYPE."""

    def __init__(self, text):
        self.text = text
        self.series = {}
        families = []
        assert text.endswith("\n")
        for line in text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                families.append(line.split()[2])
            elif not line.startswith("# HELP "):
                assert (found := SERIES.fullmatch(line)), line
                labels = [(key, unescape(text)) for key, text in re.findall(LABEL, found[2] or "")]
                key = (found[1], frozenset(labels))
                assert key not in self.series and len(dict(labels)) == len(labels), line
                assert re.fullmatch(f"{families[-1]}(_bucket|_sum|_count)?", found[1]), line
                self.series[key] = json.loads(found["value"])
        assert len(set(families)) == len(families)

    def select(self, name, **labels):
        return [
            (dict(own), value)
            for (family, own), value in self.series.items()
            if family == name and own >= set(labels.items())
        ]

    def by(self, label, name, **labels):
        found = self.select(name, **labels)
        values = {own.get(label): value for own, value in found}
        assert len(values) == len(found)
        return values

    def value(self, name, **labels):
        """None if there is no such series."""
        found = self.select(name, **labels)
        assert len(found) <= 1
        return found[0][1] if found else None

    def lint(self):
        command = [tool("promtool"), "check", "metrics"]
        done = subprocess.run(command, input=self.text.encode(), capture_output=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, b"")
        return self


class Exporter:
    def __init__(self, log, command, **options):
        self.log_path = log
        with open(log, "wb") as file:
            self.process = subprocess.Popen(command, stderr=file, **options)
        self.host, port = wait_for(self.announced).groups()
        self.port = int(port)
        self.address = f"{self.host}:{port}"

    def announced(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"serving http://(.*):(\d+)/metrics\n", self.log())

    def log(self):
        return self.log_path.read_text()

    def connect(self):
        return socket.create_connection((self.host, self.port), PATIENCE)

    def get(self, path="/metrics", headers={}, method="GET"):
        """The response, with its bytes in .body."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def scrape(self, path="/metrics"):
        response = self.get(path)
        assert response.status == 200, response.body
        return Metrics(response.body.decode())

    def close(self):
        self.process.terminate()
        # A sanitizer's report makes the status non-zero.
        assert self.process.wait(PATIENCE) == 0, self.log()
        assert "runtime error" not in self.log()


@pytest.fixture
def serve(tmp_path):
    """Starts exporters of a daemon, each on a port that the kernel chooses."""
    started = []

    def start(daemon, *arguments, listen=("--listen", "127.0.0.1:0"), wrapper=(), **options):
        command = [*wrapper, PMUCTL, "serve", "--socket", daemon.socket, *listen, *arguments]
        started.append(Exporter(tmp_path / f"exporter-{len(started)}.log", command, **options))
        return started[-1]

    yield start
    for exporter in started:
        exporter.close()


class ScriptedDaemon:
    """Gives the answers that this machine's kernel cannot. read is the bytes that answer Read."""

    def __init__(self, folder):
        self.socket = folder / "s"
        self.read = b""
        self.hang_up = False
        self.stalls = threading.Semaphore(0)
        self.stalled = threading.Event()
        script = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                try:
                    script.converse(self.request)
                except ConnectionError:
                    pass

        self.server = socketserver.ThreadingUnixStreamServer(str(self.socket), Handler)
        self.socket.chmod(0o666)
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()

    @classmethod
    def run(cls):
        """For a fixture. An exporter does not stay root, and cannot enter pytest's directories."""
        with tempfile.TemporaryDirectory(prefix="pmud-") as folder:
            os.chmod(folder, 0o755)
            made = cls(Path(folder))
            made.answer()
            yield made
            made.server.shutdown()
            made.server.server_close()

    def answer(self, *readings):
        self.read = json.dumps({"parameters": {"readings": readings}}).encode() + b"\0"

    def converse(self, connection):
        stall = self.stalls.acquire(blocking=False)
        pending = b""
        while chunk := connection.recv(65536):
            *calls, pending = (pending + chunk).split(b"\0")
            if stall:
                self.stalled.set()
                continue
            for call in calls:
                is_read = json.loads(call)["method"] == "io.pmud.counters.Read"
                connection.sendall(self.read if is_read else b'{"parameters":{}}\0')
                if self.hang_up:
                    return


@pytest.fixture
def scripted():
    """Name it before serve, whose exporters must leave first."""
    yield from ScriptedDaemon.run()


def reading(
    cgroup, profile="p", counters=({"event": "e", "state": "counted", "value": 1},), **more
):
    return {"profile": profile, "cgroup": cgroup, "counters": counters, **more}


def metric_names():
    """The names of pmud's own metrics, from the strings in pmuctl."""
    return find_strings(r"pmud_\w+$", PMUCTL)
