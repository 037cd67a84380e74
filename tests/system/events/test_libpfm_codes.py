"""libpfm4's spellings get the vendor's codes, also where libpfm4 has another or none."""

import pytest

from support.harness import pmuctl, x86_only
from support.perfmon import SPR, config_words, encode

pytestmark = x86_only


# Intel's table has event 0xa4 with unit mask 0x02. libpfm4 4.13 has event 0.
@pytest.mark.parametrize(
    "text, register",
    [
        ("TOPDOWN:BACKEND_BOUND_SLOTS:u=1", 0x5102A4),
        ("TOPDOWN:BACKEND_BOUND_SLOTS:u=1:k=0", 0x5102A4),
        ("TOPDOWN:k=1:BACKEND_BOUND_SLOTS", 0x5202A4),
        ("TOPDOWN:BACKEND_BOUND_SLOTS:c=2:i=1:e=1", 0x2D702A4),
        ("topdown.backend_bound_slots.u=1", 0x5102A4),
        ("spr::TOPDOWN:BACKEND_BOUND_SLOTS", 0x5302A4),
        # The table has a threshold of 1, which libpfm4 lacks.
        ("ARITH:IDIV_ACTIVE:u=1", 0x15108B0),
        ("ARITH:IDIV_ACTIVE:c=3", 0x35308B0),
    ],
)
def test_a_wrong_code_is_corrected_however_the_event_is_spelt(text, register):
    assert config_words(encode(SPR[0], [text])[text], "perfevtsel")[0] == register


def test_another_models_wrong_code_is_corrected_too():
    text = "spr::TOPDOWN:BACKEND_BOUND_SLOTS"
    assert encode("AuthenticAMD-25-11", [text])[text]["config"] == "0x2a4"


def test_a_model_that_libpfm4_lacks_takes_its_spelling_with_modifiers():
    text = "L2_LINES_IN:ALL:u=1:c=1"
    assert encode("GenuineIntel-6-CF", [text])[text]["perfevtsel"] == "0x1511f25"


def test_a_wrong_code_is_not_joined_with_another_unit_mask():
    text = "TOPDOWN:BACKEND_BOUND_SLOTS:MEMORY_BOUND_SLOTS"
    pmuctl("encode", "--cpu", SPR[0], text, status=1)


# Intel's manual lists these as the architectural events.
ARCHITECTURAL = {
    "UNHALTED_CORE_CYCLES": 0x003C,
    "INSTRUCTION_RETIRED": 0x00C0,
    "UNHALTED_REFERENCE_CYCLES": 0x013C,
    "LLC_REFERENCES": 0x4F2E,
    "LLC_MISSES": 0x412E,
    "BRANCH_INSTRUCTIONS_RETIRED": 0x00C4,
    "MISPREDICTED_BRANCH_RETIRED": 0x00C5,
}


@pytest.mark.parametrize(
    "cpu, prefix",
    [("GenuineIntel-6-55", "ix86arch::"), ("GenuineIntel-6-AD", ""), ("GenuineIntel-6-97", "")],
)
def test_the_architectural_events_encode_on_any_host(cpu, prefix):
    codes = {f"{prefix}{name}:c=1:u": 0x1510000 | code for name, code in ARCHITECTURAL.items()}
    assert {
        name: config_words(e, "perfevtsel")[0] for name, e in encode(cpu, codes).items()
    } == codes
