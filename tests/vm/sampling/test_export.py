"""Exports of a PMU's samples, made by a worker under the installed unit's user and sandbox."""


def test_folded_stacks_have_the_reports_totals(records):
    stacks = [line.rsplit(" ", 1) for line in records["folded"].out.splitlines()]
    top = records["report"].json()["symbols"][0]
    hot = sum(int(weight) for stack, weight in stacks if stack.endswith(";hot_loop"))
    assert (top["symbol"], top["events"]) == ("hot_loop", hot)


def test_a_perf_data_file_gives_the_cgroups_report_again(records):
    assert records["perf"].status == 0, records["perf"].err
    assert records["again"].json()["symbols"] == records["report"].json()["symbols"]
