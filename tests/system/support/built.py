"""What the tests read from the results of the build. No test reads the product's source."""

import functools
import os
import re
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, PMUD, run


@functools.cache
def strings_in(program):
    """The constant strings of a program. The linker may store one as the tail of a longer one."""
    # A string that is an array inside a struct with pointers is in the second section.
    sections = "--only-section=.rodata", "--only-section=.data.rel.ro"
    with tempfile.NamedTemporaryFile() as copy:
        run("objcopy", "-O", "binary", *sections, program, copy.name)
        data = Path(copy.name).read_bytes()
    runs = re.findall(rb"([\t\n -~]+)(\0?)", data)
    return {text.decode() for text, terminator in runs if terminator}


def find_strings(pattern, program):
    """The matches of a regular expression in the constant strings of a program."""
    return {found for text in strings_in(program) for found in re.findall(pattern, text)}


@functools.cache
def interface_descriptions():
    """{name: text} of the varlink interfaces that are compiled into pmud."""
    found = find_strings(r"(?ms)^interface ([a-z]+(?:\.[a-z]+)+)$(.*)", PMUD)
    return {name: f"interface {name}{rest}" for name, rest in found}


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """The directory that "make install" has filled, as its DESTDIR."""
    root = tmp_path_factory.mktemp("installation")
    plain = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MF"))}
    run("make", "-C", BUILD, "install", f"DESTDIR={root}", env=plain)
    return root


@pytest.fixture
def headers(installation):
    """The installed headers of libpmud."""
    return sorted(installation.glob("**/include/pmud/*.h"))
