"""The Debian package's life: install, start, read, upgrade, remove, purge."""

import pytest


@pytest.mark.parametrize("step", ["install", "start", "upgrade", "reinstall", "remove", "purge"])
def test_the_step_succeeds(records, step):
    assert records[step].status == 0, records[step].err


def test_only_the_exporter_is_optional(records):
    assert records["enabled"].out.split() == ["enabled", "enabled", "disabled"]


def test_an_upgrade_starts_a_new_daemon_and_keeps_the_totals(records, expect):
    before, after = (records[label].counters()["instructions"] for label in ("before", "after"))
    assert records["old"].fields()["MainPID"] != records["new"].fields()["MainPID"]
    assert (after["state"], after["sinceNs"]) == ("counted", before["sinceNs"])
    expect(after, 200, 2)


def test_an_upgrade_restarts_the_exporter_where_it_runs_and_nowhere_else(records):
    old, new = (records[f"{label}-exporter"].fields() for label in ("old", "new"))
    assert new["ActiveState"] == "active" and new["MainPID"] not in ("0", old["MainPID"])
    for label in "exporter-unasked", "exporter-disabled":
        assert records[label].out.split() == ["inactive"] * 2


def test_a_removal_leaves_no_process_and_no_socket(records):
    assert records["running"].out == records["units"].text() == ""


def test_a_removal_keeps_the_history(records):
    assert "history.db" in records["kept"].text().split()


def test_a_purge_leaves_no_file(records):
    assert records["left"].out.split() == []
