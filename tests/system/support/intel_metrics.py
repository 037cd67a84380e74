"""Evaluates Intel's metrics in Python, from its own files. It shares no code with pmud.

The x86 guests' tests use it too, so it imports nothing from support.
"""

import json
import re

MODELS = {
    "skx": ("SKX/events/skylakex_core.json", "SKX/metrics/skylakex_metrics.json"),
    "spr": ("SPR/events/sapphirerapids_core.json", "SPR/metrics/sapphirerapids_metrics.json"),
}
# Where each field of the tables lies in PERFEVTSEL.
SHIFTS = {"EventCode": 0, "UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23}
SHIFTS |= {"CounterMask": 24}
# Linux's codes for the fixed counters, and for the bytes of PERF_METRICS.
FIELDS = "RETIRING BAD_SPECULATION FRONTEND_BOUND BACKEND_BOUND HEAVY_OPERATIONS"
FIELDS += " BRANCH_MISPREDICTS FETCH_LATENCY MEMORY_BOUND"
FIXED = {f"PERF_METRICS.{name}": 0x8000 + 0x100 * i for i, name in enumerate(FIELDS.split())}
FIXED |= {"INST_RETIRED.ANY": 0xC0, "CPU_CLK_UNHALTED.THREAD": 0x3C}
FIXED |= {"CPU_CLK_UNHALTED.THREAD_ANY": 0x20003C, "CPU_CLK_UNHALTED.REF_TSC": 0x300}
# Skylake's file has stale parents for these. Their levels and thresholds show the true ones.
MOVED = {"Serializing_Operation": "Core_Bound", "Nop_Instructions": "Other_Light_Ops"}
ROOTS = ("Frontend_Bound", "Bad_Speculation", "Backend_Bound", "Retiring")


class IntelMetrics:
    """One model's metrics. count(config) gives an event's count, and constants are by name."""

    def __init__(self, directory, model):
        events, metrics = (json.loads((directory / name).read_text()) for name in MODELS[model])
        self.events = {event["EventName"]: event for event in events["Events"]}
        self.metrics = {metric["MetricName"]: metric for metric in metrics["Metrics"]}
        self.nodes = {n: m for n, m in self.metrics.items() if n in ROOTS or "ParentCategory" in m}

    def config(self, text):
        name, *attributes = text.split(":")
        if name in FIXED:
            return FIXED[name]
        fields = {key: int(self.events[name].get(key, "0").split(",")[0], 0) for key in SHIFTS}
        for attribute in attributes:
            if match := re.fullmatch(r"([ceu])(\d\w*)", attribute):
                key = {"c": "CounterMask", "e": "EdgeDetect", "u": "UMask"}[match[1]]
                fields[key] = int(match[2], 0)
        return sum(value << SHIFTS[key] for key, value in fields.items())

    def value(self, name, count, smt, tsc_hz, seconds=1.0, cpus=1):
        """In the unit of the file, so a node's is a percentage."""
        metric = self.metrics[name]
        constants = {
            "HYPERTHREADING_ON": smt,
            "THREADS_PER_CORE": 1 + smt,
            "DURATIONTIMEINMILLISECONDS": 1000 * seconds,
            # The BaseFormula beside each formula of TMA has "tsc", the ticks, in its place.
            "SYSTEM_TSC_FREQ": tsc_hz * seconds,
            "system.sockets[0].cpus.count * system.socket_count": cpus,
            "20": 20,
        }
        names = {event["Alias"]: count(self.config(event["Name"])) for event in metric["Events"]}
        names |= {each["Alias"]: constants[each["Name"]] for each in metric["Constants"]}
        return eval(metric["Formula"], names)

    def descend(self, value, parent=None):
        """{name: whether it passes its threshold} of the nodes that the method reaches."""
        by_legacy_name = {metric["LegacyName"]: name for name, metric in self.metrics.items()}
        reached = {}
        for name, node in self.nodes.items():
            if MOVED.get(name, node.get("ParentCategory")) != parent:
                continue
            aliases = node["Threshold"]["ThresholdMetrics"]
            names = {each["Alias"]: value(by_legacy_name[each["Value"]]) for each in aliases}
            formula = node["Threshold"]["Formula"].replace("&", "and").replace("|", "or")
            reached[name] = eval(formula, names)
            if reached[name]:
                reached |= self.descend(value, name)
        return reached
