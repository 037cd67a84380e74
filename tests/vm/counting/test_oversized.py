"""A group that is larger than the PMU."""


def test_the_extra_member_is_unsupported_with_a_reason(records):
    extra = records["looped"].counters()["e7"]
    assert (extra["state"], extra.get("value")) == ("unsupported", None)
    assert "split the group" in extra["reason"]


def test_the_members_that_fit_count(records, expect):
    for number in range(1, 7):
        counter = records["looped"].counters()[f"e{number}"]
        assert counter["state"] == "counted"
        expect(counter, 500, percent=0.1)
