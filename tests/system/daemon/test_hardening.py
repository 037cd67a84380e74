"""The units' sandboxes as systemd rates them, and the flags that the programs were built with."""

import re
import shutil
import subprocess

import pytest

from support.harness import BUILD, PMUCTL, PMUD, unavailable


def output(*command):
    if not shutil.which(command[0]):
        unavailable(f"{command[0]} is missing")
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("unit, most", [("pmud", 2.5), ("pmud-exporter", 1.5)])
def test_the_unit_is_sandboxed(unit, most):
    path = BUILD / f"systemd/{unit}.service"
    rating = output("systemd-analyze", "security", "--offline=true", path)
    assert float(re.search(r"Overall exposure level for \S+: (\S+)", rating)[1]) <= most


@pytest.mark.parametrize("program", [PMUD, PMUCTL], ids=["pmud", "pmuctl"])
def test_the_program_is_hardened(program):
    if "--disable-hardening" in (BUILD / "config.status").read_text():
        pytest.skip("it was configured without")
    text = output("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program)
    for sign in "GNU_RELRO", "BIND_NOW", r"Flags:.* PIE", "__stack_chk_fail", "GNU_STACK.* RW ":
        assert re.search(sign, text), sign
