"""Every core event of Intel's tables for Skylake server, Sapphire Rapids and Alder Lake."""

from machine import x86
from x86 import tables

pytestmark = tables.needs_tables
MACHINES = x86(*tables.CORE_FILES)
SECONDS = 1800
inputs = tables.inputs


def test_the_driver_writes_what_encode_claims_and_the_event_counts(records, machine):
    assert tables.faults(records, machine) == []
