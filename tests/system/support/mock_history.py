"""Answers io.pmud.history.Query for a mock daemon, from intervals that a test has scripted."""

import os

S = 10**9
# 2024-03-09 14:00:00 UTC
START = 1709992800
IN_UTC = {**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8", "COLUMNS": "80"}


def interval(index, *readings):
    """The Nth interval of ten seconds."""
    start = (START + 10 * index) * S
    return {"fromNs": start, "timeNs": start + 10 * S, "elapsedNs": 10 * S, "readings": readings}


def span(first, end):
    """The RANGE of those intervals."""
    return f"@{START + 10 * first}..@{START + 10 * end}"


def serve_history(mock_daemon, intervals):
    """It never sums. The whole of several intervals has their bounds, and no metrics."""

    def answer(call):
        start, end = call.get("fromNs", 0), call.get("toNs", 1 << 63)
        is_known = call.get("cgroup") != "/unknown"
        found = [i for i in intervals if is_known and i["timeNs"] > start and i["fromNs"] < end]
        if call.get("whole") and len(found) > 1:
            readings = [{**each, "metrics": []} for each in found[0]["readings"]]
            found = [{**found[0], "timeNs": found[-1]["timeNs"], "readings": readings}]
        bounds = {"oldestNs": intervals[0]["fromNs"], "newestNs": intervals[-1]["timeNs"]}
        return {"parameters": {"intervals": found, "known": is_known, "notes": [], **bounds}}

    mock_daemon.replies["Query"] = answer
