#!/usr/bin/python3
"""Prints pmud.json, the Grafana dashboard. Edit this file, and then run it:

    grafana/dashboard.py >grafana/pmud.json

Amounts are sums of pmud_self_events_total, which has each event once. A ratio must divide two
counts of the same tasks, so it takes both from one profile's pmud_events_total. No query needs the
recording rules.
"""

import json

WINDOW = "$__rate_interval"
HOSTS = 'job="$job", instance=~"$instance"'
SCOPE = f'{HOSTS}, namespace=~"$namespace"'
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
PMU_EVENTS = "cycles|instructions|$miss"
TOP = 10

# What the table says of a figure, from the best to the worst, with the states behind each word.
TRUST = [
    ("counted", "green", 'state="counted"'),
    ("estimated", "yellow", 'state="estimated"'),
    ("partial", "orange", 'state="partial"'),
    ("not counted", "red", 'state!~"counted|estimated|partial"'),
]


def named(series):
    """Adds the label service: the pod and container, or else the unit, or else the cgroup."""
    series = f'label_join({series}, "names", "/", "namespace", "pod", "container")'
    for label, pattern in ("cgroup", "(.+)"), ("unit", "(.+)"), ("names", "/*([^/].*?)/*"):
        series = f'label_replace({series}, "service", "$1", "{label}", "{pattern}")'
    return series


def self_rate(event, scope=SCOPE):
    return f'rate(pmud_self_events_total{{{scope}, event="{event}"}}[{WINDOW}])'


def amount(event):
    return f"sum by (service) ({named(self_rate(event))})"


def doubtful(events):
    """Totals that lack part of the window. One that has missed time stays partial for good."""
    own = f'{SCOPE}, event=~"{events}"'
    missed = f"pmud_event_missed_seconds_total{{{own}}}"
    return (
        f"max_over_time(pmud_event_state{{{own}, {TRUST[3][2]}}}[{WINDOW}])"
        f' or (pmud_event_state{{{own}, state="partial"}}'
        f" unless ignoring (state) {missed} == {missed} offset {WINDOW})"
    )


def paired(event, other):
    """An event's rate where the other has been counted with it throughout the window.

    Totals include descendants, so the largest of a service on a host is that of all of it.
    """
    own, others = (f'pmud_events_total{{{SCOPE}, event="{e}"}}[{WINDOW}]' for e in (event, other))
    rates = (
        f"rate({own}) and (count_over_time({own}) == ignoring (event) group_left ()"
        f" count_over_time({others}))"
        f' unless ignoring (event, state) ({doubtful(f"{event}|{other}")})'
    )
    return f"sum by (service) (max by (instance, service) ({named(rates)}))"


def ratio(dividend, divisor):
    return f"{paired(dividend, divisor)} / ({paired(divisor, dividend)} > 0)"


def busiest(dividend, divisor):
    return f"{paired(dividend, divisor)} / topk({TOP}, {paired(divisor, dividend)} > 0)"


def trust(events):
    """An index into TRUST: a service's worst, where each cgroup goes by its best profile."""
    ranks = " or ".join(
        f'pmud_event_state{{{SCOPE}, event=~"{events}", {states}}} * {rank}'
        for rank, (_, _, states) in enumerate(TRUST)
    )
    return f"max by (service) ({named(f'min without (profile, nested, state) ({ranks})')})"


def panel(kind, title, description, width, height, targets, defaults, **more):
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "gridPos": {"w": width, "h": height},
        "targets": [
            {"refId": chr(ord("A") + number), "datasource": SOURCE, **target}
            for number, target in enumerate(targets)
        ],
        "fieldConfig": {"defaults": defaults, "overrides": more.pop("overrides", [])},
        **more,
    }


def graph(title, description, query, unit="short", legend="{{service}}", **defaults):
    targets = [{"expr": query, "legendFormat": legend}]
    options = {
        "legend": {"displayMode": "list", "placement": "bottom", "showLegend": True},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    defaults = {"unit": unit, "min": 0, **defaults}
    # An empty panel shows the default noValue. A tooltip would show it too, for each gap in a line.
    gaps = {
        "matcher": {"id": "byType", "options": "number"},
        "properties": [{"id": "noValue", "value": "-"}],
    }
    more = {"options": options, "overrides": [gaps]}
    return panel("timeseries", title, description, 12, 8, targets, defaults, **more)


def rows_of(query):
    return {"expr": query, "instant": True, "range": False, "format": "table"}


def organize(names):
    """Drops the time, and gives a table's columns these names and this order."""
    options = {
        "excludeByName": {"Time": True},
        "indexByName": {column: index for index, column in enumerate(names)},
        "renameByName": names,
    }
    return {"id": "organize", "options": options}


def trust_column(title):
    words = {
        str(rank): {"text": text, "color": color} for rank, (text, color, _) in enumerate(TRUST)
    }
    return {
        "matcher": {"id": "byName", "options": title},
        "properties": [
            {"id": "mappings", "value": [{"type": "value", "options": words}]},
            {"id": "custom.cellOptions", "value": {"type": "color-text"}},
        ],
    }


def services_table():
    columns = {
        "CPUs": f"{amount('cpu-clock')} / 1e9",
        "Waiting": f"{amount('run-delay')} / 1e9",
        "Times are": trust("cpu-clock|run-delay"),
        "IPC": ratio("instructions", "cycles"),
        "MPKI": f"1000 * {ratio('$miss', 'instructions')}",
        "Counters are": trust(PMU_EVENTS),
    }
    names = {f"Value #{chr(ord('A') + number)}": title for number, title in enumerate(columns)}
    return panel(
        "table",
        "Services",
        "CPUs and Waiting leave out what has a row of its own, so they add up. IPC and MPKI, the"
        " misses in 1,000 instructions, include it. Estimated: the event shared a counter, and is"
        " scaled. Partial: it has missed some CPU or some time. Not counted: see Why, below.",
        24,
        10,
        map(rows_of, columns.values()),
        {"decimals": 2, "noValue": "-", "color": {"mode": "fixed", "fixedColor": "text"}},
        overrides=[trust_column("Times are"), trust_column("Counters are")],
        options={"sortBy": [{"displayName": "CPUs", "desc": True}]},
        transformations=[{"id": "merge", "options": {}}, organize({"service": "Service", **names})],
    )


def doubt_panels():
    states = f'pmud_event_state{{{SCOPE}, state!="counted", device=""}}'
    cgroups = f"group by (instance, cgroup, event, state) ({states})"
    names = {"instance": "Host", "event": "Event", "state": "State", "Value": "Cgroups"}
    return [
        graph(
            "In doubt",
            "Cgroups with an event in any state but counted. Their sums may be too low.",
            f"count by (state) (group by (instance, cgroup, state) ({states}))",
            legend="{{state}}",
            noValue="No host reports any doubt",
        ),
        panel(
            "table",
            "Why",
            "A host without a PMU has cycles unsupported. pmuctl status there gives each reason.",
            12,
            8,
            [rows_of(f"count by (instance, event, state) ({cgroups})")],
            {"noValue": "No host reports any doubt"},
            transformations=[organize(names)],
        ),
    ]


def panels():
    gap = "A line breaks where one of its counts lacks part of the time."
    pods = self_rate("cpu-clock", f'{SCOPE}, pod!=""')
    return [
        services_table(),
        graph(
            "CPU",
            "CPUs in use, by the busiest services.",
            f"topk({TOP}, {amount('cpu-clock')}) / 1e9",
        ),
        graph(
            "Waiting for a CPU",
            "Tasks that were ready to run but had no CPU, on average. pmuctl why says who had it.",
            f"topk({TOP}, {amount('run-delay')}) / 1e9",
            noValue="run-delay is not counted",
        ),
        graph(
            "Instructions per cycle",
            f"Of the services with the most cycles. {gap}",
            busiest("instructions", "cycles"),
            noValue="No PMU, or cycles and instructions are not counted",
        ),
        graph(
            "Misses in 1,000 instructions",
            f"Of the services with the most instructions, for the event chosen above. {gap}",
            f"1000 * {busiest('$miss', 'instructions')}",
            noValue="No PMU, or no profile counts both instructions and misses",
        ),
        *doubt_panels(),
        graph(
            "Context switches",
            "Each second.",
            f"topk({TOP}, {amount('context-switches')})",
        ),
        graph("Page faults", "Each second.", f"topk({TOP}, {amount('page-faults')})"),
        graph(
            "CPU by pod",
            "CPUs in use by the busiest pods, with all their containers.",
            f"topk({TOP}, sum by (namespace, pod) ({pods})) / 1e9",
            legend="{{namespace}}/{{pod}}",
            noValue="No pods",
        ),
        graph(
            "Scrapes that fail",
            "A host whose scrapes fail is missing from every figure here.",
            f"1 - up{{{HOSTS}}} > 0",
            legend="{{instance}}",
            noValue="None",
        ),
    ]


def laid_out(all_panels):
    """Fills the grid's 24 columns, row by row."""
    x = y = 0
    for number, each in enumerate(all_panels, 1):
        place = each["gridPos"]
        yield {"id": number, **each, "gridPos": {**place, "x": x, "y": y}}
        x = (x + place["w"]) % 24
        y += place["h"] if x == 0 else 0


def variable(name, label, series, values_of, takes_many=False):
    every = {"includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    return {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": SOURCE,
        "query": f"label_values({series}, {values_of})",
        "refresh": 2,
        "sort": 1,
        "multi": takes_many,
        **(every if takes_many else {}),
    }


def dashboard():
    # The presets' events for misses have the vendors' names, such as L1D.REPLACEMENT.
    words = "miss|mis_pred|repl|lines_in|fill|walk"
    misses = f'pmud_events_total{{{HOSTS}, event=~"(?i).*({words}).*"}}'
    variables = [
        {"type": "datasource", "name": "datasource", "label": "Source", "query": "prometheus"},
        variable("job", "Job", "pmud_build_info", "job"),
        variable("instance", "Host", 'pmud_build_info{job="$job"}', "instance", True),
        variable("namespace", "Namespace", f"pmud_event_state{{{HOSTS}}}", "namespace", True),
        {
            **variable("miss", "Misses", misses, "event"),
            "current": {"text": "cache-misses", "value": "cache-misses"},
        },
    ]
    return {
        "uid": "pmud-services",
        "title": "pmud: services",
        "tags": ["pmud"],
        "schemaVersion": 38,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": variables},
        "panels": list(laid_out(panels())),
    }


if __name__ == "__main__":
    print(json.dumps(dashboard(), indent=2))
