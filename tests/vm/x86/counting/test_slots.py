"""A top-down field opens only behind slots, however the profile has written the two."""

import pytest

from machine import x86

MACHINES = x86("icx", "spr")


@pytest.mark.parametrize("label", ["read1", "read2", "read3"])
def test_retiring_is_its_share_of_the_slots(records, expect, label):
    counters = records[label].counters()
    (field,) = (counters[name] for name in counters if "retiring" in name or "0x80" in name)
    assert {counter["state"] for counter in counters.values()} == {"counted"}
    # The model has eight slots for an instruction, of which 40% retire.
    expect(field, 50 * 8 * 0.4, percent=1)
