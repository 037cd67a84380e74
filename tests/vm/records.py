"""Turns what the scenarios print on the guest's console into records."""

import json
from collections import defaultdict
from dataclasses import dataclass


@dataclass
class Record:
    """What one command printed, and its exit status."""

    status: int
    out: str = ""
    err: str = ""

    def text(self):
        assert self.status == 0, self.err
        return self.out

    def json(self):
        return json.loads(self.text())

    def first_line(self):
        return Record(self.status, self.out.partition("\n")[0], self.err)

    def fields(self, separator="="):
        pairs = (line.split(separator, 1) for line in self.text().splitlines())
        return {name: value.strip() for name, value in pairs}

    def share_running(self):
        """Of the time for which full-group was enabled."""
        times = self.fields()
        return int(times["running"]) / int(times["enabled"])

    def registers(self):
        """From the program `registers`: the set of values written to each, by its name."""
        written = defaultdict(set)
        for name, value in map(str.split, self.text().splitlines()):
            written[name].add(int(value, 16))
        return written

    def readings(self):
        return self.json()["readings"]

    def reading(self, **wanted):
        (reading,) = (r for r in self.readings() if wanted.items() <= r.items())
        return reading

    def counters(self, **wanted):
        return {counter["event"]: counter for counter in self.reading(**wanted)["counters"]}

    def profile(self, name):
        (profile,) = (p for p in self.json()["profiles"] if p["name"] == name)
        return profile


class Outcome(dict):
    """One scenario's records by label. The status is None unless it reached its end."""

    def __init__(self, console):
        super().__init__()
        self.console = console
        self.status = None
        self.other_lines = []

    def parse_line(self, line):
        tag, _, rest = line.partition(" ")
        if tag == "@record":
            label, status = rest.split()
            self[label] = self.latest = Record(int(status))
        elif tag == "@out":
            self.latest.out += rest + "\n"
        elif tag == "@err":
            self.latest.err += rest + "\n"
        elif tag == "@end":
            self.status = int(rest)
        else:
            self.other_lines.append(line)


def read_console(console, scenarios):
    """The outcome of each of those scenarios, by name."""
    outcomes = {scenario: Outcome(console) for scenario in scenarios}
    current = None
    lines = console.read_text(errors="replace").splitlines()
    for line in lines:
        if "@begin " in line:
            current = outcomes[line.split()[-1]]
        elif current is not None and current.status is None:
            current.parse_line(line)
    for outcome in outcomes.values():
        if outcome.status is None:
            outcome.other_lines = lines[-30:]
    return outcomes
