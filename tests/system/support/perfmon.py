"""Intel's event tables (intel/perfmon), and pmuctl's encodings to compare with them."""

import json

from support.harness import pmuctl_json, shared_data

# Each table is a processor, a file and a PMU.
SKX = ("GenuineIntel-6-55-4", "SKX/events/skylakex_core.json", "cpu")
SPR = ("GenuineIntel-6-8F", "SPR/events/sapphirerapids_core.json", "cpu")
ADL_BIG = ("GenuineIntel-6-97", "ADL/events/alderlake_goldencove_core.json", "cpu_core")
ADL_SMALL = ("GenuineIntel-6-97", "ADL/events/alderlake_gracemont_core.json", "cpu_atom")


def published(table):
    """{name: entry} of the events in a table."""
    return {
        e["EventName"]: e
        for e in json.loads((perfmon_directory() / table[1]).read_text())["Events"]
    }


def encode(cpu, names, *options, pmu=None):
    """{name: encoding} as pmuctl encode gives it, for events of that PMU or of any."""
    names, events = list(names), []
    for start in range(0, len(names), 200):
        chunk = names[start : start + 200]
        events += pmuctl_json("encode", "--cpu", cpu, *options, *chunk)["events"]
    return {event["name"]: event for event in events if pmu in (None, event["pmu"])}


def config_words(event, first="config"):
    """config, or another member of an encoding, and config1, as numbers."""
    return [int(event[first], 16), int(event["config1"], 16)]


def built_in(cpu, pmu):
    """The encodings of the events that are in pmuctl's built-in table for a processor."""
    entries = pmuctl_json("list", "--cpu", cpu)["events"]
    names = [e["name"] for e in entries if (e["source"], e["kind"]) == ("builtIn", "event")]
    events = encode(cpu, names, pmu=pmu)
    return {name: event for name, event in events.items() if event["source"] == "builtIn"}


def perfmon_directory():
    """The part of intel/perfmon that lies beside the checkout."""
    return shared_data("data/perfmon")
