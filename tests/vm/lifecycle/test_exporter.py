"""pmuctl serve under its installed unit."""

import pytest


def values(record, family):
    lines = record.text().splitlines()
    return [float(line.split()[-1]) for line in lines if line.startswith(f"{family}{{")]


def test_a_scrape_has_the_scaled_totals_and_their_shares(records):
    scrape = records["scrape"]
    assert values(scrape, "pmud_events_total") == pytest.approx([200e6] * 12, 0.05)
    shares = values(scrape, "pmud_event_running_ratio")
    assert len(shares) == 12 and all(0.3 < share < 0.7 for share in shares)
    assert scrape.text().count('unit="work-loop.service",event="e1",state="estimated"} 1') == 1


def test_the_exporter_has_no_privilege_no_network_and_no_other_socket(records):
    process = records["process"].fields(":")
    assert process["Uid"].split()[0] not in ("0", records["owner"].text().strip())
    assert int(process["CapBnd"], 16) == 0 and process["Seccomp"] == "2"
    assert len(set(records["networks"].text().split())) == 2
    assert records["sockets"].text().split() == ["io.pmud"]


def test_a_scrape_fails_while_pmud_is_stopped(records):
    assert " 503 " in records["down"].text() and "pmud is not running" in records["down"].text()
    assert " 200 " in records["back"].text()


def test_only_root_and_the_group_are_answered(records):
    assert values(records["member"], "pmud_events_total")
    refusal = records["stranger"].text()
    assert " 403 " in refusal and "usermod -aG pmud stranger" in refusal
    assert "work-loop" not in refusal


def test_the_manuals_drop_ins_set_a_token_and_an_address(records):
    labels = "with-token", "wrong-token", "member-without-token"
    assert [records[label].text().split()[1] for label in labels] == ["200", "403", "200"]


def test_the_positions_of_scrapers_outlast_a_restart(records):
    inode, size = records["cursors"].text().split()
    assert int(size) > 0 and records["cursors-again"].text().split() == [inode, size]
