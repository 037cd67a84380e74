"""What pmud says will become of each event, against what the driver then does with it."""

import pytest

from machine import x86

MACHINES = x86("skx")


def prediction(records, label):
    return records[f"{label}-status"].profile("p")["events"]


def samplers(records, label):
    return records[f"{label}-status"].json()["sampling"]["samplers"]


@pytest.mark.parametrize(
    "label, fit",
    [
        ("room", "fits"),
        ("samplers", "multiplexes"),
        ("overlap", "multiplexes"),
        ("apart", "fits"),
        ("pinned", "never"),
        ("foreign", "never"),
        ("weak", "multiplexes"),
    ],
)
def test_the_prediction_comes_true(records, label, fit):
    assert {event["fit"] for event in prediction(records, label)} == {fit}
    counters = records[label].counters(profile="p").values()
    ran = {(c["runningNs"] > 0, c["runningNs"] == c["enabledNs"]) for c in counters}
    if fit == "multiplexes":
        assert (True, False) in ran and (False, False) not in ran
    else:
        assert ran == {(fit == "fits",) * 2}


def test_samplers_are_named_where_they_take_the_counters(records):
    cause = "5 hardware events, of profile p and the sampling of [Memory], [Stacks]"
    cause += ", are multiplexed"
    (checked,) = records["samplers-check"].json()["profiles"]
    assert cause in prediction(records, "samplers")[0]["fitReason"]
    assert cause in checked["plan"]["counters"][0]["reason"]
    assert cause in checked["plan"]["samplingReason"]
    assert all(cause in " ".join(sampler["notes"]) for sampler in samplers(records, "samplers"))
    assert [sampler["notes"] for sampler in samplers(records, "room")] == [[]]


def test_an_event_that_was_never_scheduled_blames_pmuds_own_events(records):
    waiting = [c for c in records["crowded"].counters().values() if c["state"] == "notScheduled"]
    assert waiting
    assert all("pmud's own events and samplers are multiplexed" in c["reason"] for c in waiting)


def test_pinned_events_are_blamed_on_whoever_has_them(records):
    assert "pinned events of profile q" in prediction(records, "pinned")[0]["fitReason"]
    assert "pmud's own pinned" in records["pinned"].counters(profile="p")["r1"]["reason"]
    assert "sleep (PID" in prediction(records, "foreign")[0]["fitReason"]
    assert "pmud's own" not in records["foreign"].counters()["r1"]["reason"]


def test_a_weak_group_is_broken_up_only_if_it_must_be(records):
    groups = [event.get("group") for event in prediction(records, "weak")]
    assert groups == [None] * 4 + ["r5"] * 2
