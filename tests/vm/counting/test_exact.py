"""A loop of known length in a service that starts after pmud."""


def test_raw_event_0x08_reads_the_length_of_the_loop(records, expect):
    expect(records["looped"].counters()["r8:u"], 1000, percent=0.1)


def test_raw_event_0x11_reads_twice_the_length(records, expect):
    expect(records["looped"].counters()["r11:u"], 2000, percent=0.1)


def test_a_sysfs_alias_reads_the_length_too(records, expect):
    expect(records["looped"].counters()["alias"], 1000, percent=0.1)


def test_an_event_without_modifiers_adds_the_kernel(records, expect):
    counters = records["looped"].counters()
    assert counters["r8"]["value"] > counters["r8:u"]["value"]
    expect(counters["r8"], 1000, percent=1)


def test_events_that_fit_are_counted_without_scaling(records):
    for counter in records["looped"].counters().values():
        assert (counter["state"], counter["value"]) == ("counted", counter["raw"])


def test_a_sibling_adds_nothing(records):
    before, after = (records[label].counters()["r8:u"] for label in ("looped", "after-sibling"))
    assert after["value"] == before["value"]


def test_an_unmatched_sibling_has_no_reading(records):
    assert records["sibling"].readings() == []


def test_a_stopped_service_is_gone_with_its_final_total(records, expect):
    assert not records["looped"].reading().get("gone")
    expect(records["stopped"].counters(gone=True)["r8:u"], 1500, percent=0.1)
