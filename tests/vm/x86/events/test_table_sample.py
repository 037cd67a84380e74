"""A seeded part of test_table_events.py, which CI has time for."""

from machine import x86
from x86 import tables

pytestmark = tables.needs_tables
MACHINES = x86(*tables.CORE_FILES)
SCRIPT = "table_events.sh"
EVENTS_OF_EACH_TABLE = 40


def inputs(machine):
    return tables.inputs(machine, EVENTS_OF_EACH_TABLE)


def test_the_driver_writes_what_encode_claims_and_the_event_counts(records, machine):
    assert tables.faults(records, machine, EVENTS_OF_EACH_TABLE) == []
