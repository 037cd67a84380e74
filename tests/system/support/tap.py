"""A pytest plug-in that reports each test as TAP, for automake's driver."""

import pytest

results = {}


def pytest_runtest_logreport(report):
    if report.failed:
        results[report.nodeid] = ("not ok", "")
    elif report.skipped:
        results.setdefault(report.nodeid, ("ok", f" # SKIP {report.longrepr[2]}"))
    elif report.when == "call":
        results[report.nodeid] = ("ok", "")


def pytest_collectreport(report):
    if report.failed:
        results[report.nodeid] = ("not ok", "")


@pytest.hookimpl(trylast=True)
def pytest_unconfigure():
    print(f"\n1..{len(results)}")
    for number, (name, (result, note)) in enumerate(results.items(), 1):
        print(f"{result} {number} - {name.replace('#', '_')}{note}")
