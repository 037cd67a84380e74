"""Call stacks from the LBR, on calls.c.

leaf() sets up no frame, so a walk of the frame pointers would skip middle(), which calls it.
"""

from machine import x86

MACHINES = x86("skx", "icx", "spr", "adl")


def test_the_lbr_gives_every_caller_of_the_hot_function(records):
    report = records["report"].json()
    assert "LBR call stacks" in report["source"]
    assert report["samples"] >= 100

    hottest = report["symbols"][0]
    rows = (row for row in report["totals"] if row.get("file") == hottest["file"])
    totals = {row.get("symbol"): row["totalEvents"] for row in rows}
    assert hottest["symbol"] == "leaf" and hottest["events"] > 0.9 * report["events"]
    assert totals["main"] >= totals["middle"] >= totals["leaf"] == hottest["events"]
