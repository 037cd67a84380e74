"""For the tests of pmuctl serve: its process, and a strict parser of its metrics."""

import http.client
import json
import re
import socket
import subprocess
import zlib

import pytest

from support.built import find_strings
from support.harness import PMUCTL, TIMEOUT_S, tool, wait_for, wait_for_exit

LABEL = r'([a-z_]+)="((?:[^"\\\n]|\\["\\n])*)"'
SERIES = re.compile(rf"([a-z_]+)(?:{{((?:{LABEL},)*{LABEL})}})? (?P<value>[0-9][0-9.e+-]*)")


def unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


class Metrics:
    """A parsed scrape. No series may come twice, and each must follow its family's TYPE line."""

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
        """{value of the label: value of the series} for the series that have the other labels."""
        found = self.select(name, **labels)
        values = {own.get(label): value for own, value in found}
        assert len(values) == len(found)
        return values

    def value(self, name, **labels):
        """The value of the one series that matches, or None."""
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
        return socket.create_connection((self.host, self.port), TIMEOUT_S)

    def get(self, path="/metrics", headers={}, method="GET"):
        """The response, with its bytes in .body."""
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT_S)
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
        assert wait_for_exit(self.process) == 0, self.log()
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


def cgroup_reading(
    cgroup, profile="p", counters=({"event": "e", "state": "counted", "value": 1},), **more
):
    return {"profile": profile, "cgroup": cgroup, "counters": counters, **more}


STATES = "counted estimated partial notScheduled unsupported implausible saturated paused".split()


def picked(members, *keys):
    return {key: members[key] for key in keys if members.get(key) is not None}


def compact(parameters, items, values, details):
    """A compact reply of the daemon. items has each reading or total, with its columns."""
    profiles, series = [], []
    for item, columns in items:
        profile = {"name": item["profile"], **picked(item, "device"), "columns": columns}
        if profile not in profiles:
            profiles.append(profile)
        own = picked(item, *item.keys() - {"profile", "device", "counters", "sections"})
        series.append({"profile": profiles.index(profile), **own})
    layout = zlib.crc32(json.dumps([profiles, series], sort_keys=True).encode()) + 1
    if parameters.get("layout") == layout:
        profiles = series = []
    return dict(layout=layout, profiles=profiles, series=series, values=values, details=details)


def compact_readings(parameters, readings):
    """What ReadCompact gives where Read gives those readings."""
    counters = [counter for reading in readings for counter in reading["counters"]]
    details = [
        [index, STATES.index(each["state"]), *map(each.get, ("enabledNs", "runningNs", "missedNs"))]
        for index, each in enumerate(counters)
    ]
    items = [(r, [picked(c, "event", "scale", "unit") for c in r["counters"]]) for r in readings]
    values = [-1 if counter["value"] is None else counter["value"] for counter in counters]
    numbers = [-1 if number is None else number for detail in details for number in detail]
    return compact(parameters, items, values, numbers)


def compact_totals(parameters, totals):
    """What GetTotalsCompact gives where GetTotals gives those totals."""
    sections = [section for total in totals for section in total["sections"]]
    values = [section[key] for section in sections for key in ("samples", "events")]
    details = [
        {"index": 2 * index, **picked(section, "sources", "levels", "latency")}
        for index, section in enumerate(sections)
    ]
    items = [(t, [picked(s, "event", "kind") for s in t["sections"]]) for t in totals]
    return compact(parameters, items, values, details)


def metric_names():
    """The names of pmud's own metrics, from the strings in pmuctl."""
    return find_strings(r"pmud_\w+$", PMUCTL)


@pytest.fixture
def scraped(mock_daemon):
    """A mock daemon that answers all the calls of a scrape.

    The compact replies are made from those that the test sets for Read and GetTotals. A test names
    this before serve, so that the exporters end first.
    """

    def read(parameters):
        plain = mock_daemon.replies["Read"]["parameters"]
        reply = picked(plain, "timeNs") | compact_readings(parameters, plain["readings"])
        return {"parameters": reply}

    def get_totals(parameters):
        totals = mock_daemon.replies["GetTotals"]["parameters"]["totals"]
        return {"parameters": compact_totals(parameters, totals)}

    mock_daemon.replies = {
        "*": {"parameters": {}},
        "GetTotals": {"parameters": {"totals": []}},
        "ReadCompact": read,
        "GetTotalsCompact": get_totals,
    }
    mock_daemon.set_readings()
    return mock_daemon
