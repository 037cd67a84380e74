"""The units' sandboxes as systemd rates them, and the flags that the programs were built with."""

import re

import pytest

from support.harness import BUILD, PMUCTL, PMUD, run


@pytest.mark.parametrize("unit, most", [("pmud", 2.5), ("pmud-exporter", 1.5)])
def test_the_unit_is_sandboxed(unit, most):
    path = BUILD / f"systemd/{unit}.service"
    rating = run("systemd-analyze", "security", "--offline=true", path)
    assert float(re.search(r"Overall exposure level for \S+: (\S+)", rating)[1]) <= most


@pytest.mark.parametrize("program", [PMUD, PMUCTL], ids=["pmud", "pmuctl"])
def test_the_program_is_hardened(program):
    if "--disable-hardening" in (BUILD / "config.status").read_text():
        pytest.skip("it was configured without")
    text = run("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program)
    for sign in "GNU_RELRO", "BIND_NOW", r"Flags:.* PIE", "__stack_chk_fail", "GNU_STACK.* RW ":
        assert re.search(sign, text), sign
