"""systemctl reload and SIGHUP. The worker retires 200 million instructions after each step."""

import json
import re


def test_a_reload_keeps_totals(records, expect):
    assert records["reload"].status == 0
    expect(records["reloaded"].counters(profile="first")["r8:u"], 400, percent=0.1)


def test_a_new_profile_counts_as_soon_as_the_reload_returns(records, expect):
    expect(records["reloaded"].counters(profile="second")["r11:u"], 400, percent=0.1)


def test_a_reload_with_a_broken_file_fails_visibly(records):
    assert records["broken-reload"].status != 0
    assert "pmud.service" in records["broken-reload"].err


def test_the_service_outlives_a_failed_reload(records):
    assert records["broken-unit"].fields() == records["started"].fields()


def test_the_last_good_version_of_a_broken_file_goes_on(records, expect):
    assert records["broken-status"].profile("first")["state"] == "stale"
    expect(records["broken"].counters(profile="first")["r8:u"], 600, percent=0.1)


def test_the_journal_has_the_problem_in_fields(records):
    entries = map(json.loads, records["journal"].text().splitlines())
    (entry,) = (entry for entry in entries if "Evnets" in entry["MESSAGE"])
    assert re.fullmatch("[0-9a-f]{32}", entry["MESSAGE_ID"])
    assert entry["PMUD_PROFILE"] == "first"
    assert entry["CONFIG_FILE"] == "/etc/pmud/profiles.d/first.conf"
    assert entry["CONFIG_LINE"] == "5"


def test_sighup_picks_up_a_new_profile(records, expect):
    expect(records["hung-up"].counters(profile="third")["r8:u"], 200, percent=0.1)


def test_sighup_keeps_the_service_and_its_totals(records, expect):
    assert records["hung-up-unit"].fields() == records["started"].fields()
    expect(records["hung-up"].counters(profile="first")["r8:u"], 800, percent=0.1)
