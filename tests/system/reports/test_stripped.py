"""The names that stripped files still hold, against nm of the same files with their symbols."""

import lzma
import os
import re
import struct
from collections import Counter

import pytest

from support.dsos import FIXED, OTHER
from support.elf import (
    build_id_of,
    functions_of,
    mini_debuginfo_of,
    record_chains,
    report_on,
    samples_by_name,
    section_of,
    strip_with_debugdata,
)
from support.exports import export, pprof_places, read_folded
from support.harness import pmuctl, run

GO = """\
package main

type table struct{ sum int }

//go:noinline
func (t *table) add(n int) { t.sum += n }

func main() { new(table).add(1) }
"""


@pytest.fixture(scope="module")
def go_build(tmp_path_factory):
    """Gives a function that returns a program, and the same program linked without symbols."""
    cache = tmp_path_factory.mktemp("cache")

    def build(mode="exe", linker="internal", **environment):
        directory = tmp_path_factory.mktemp("go")
        (directory / "main.go").write_text(GO)
        environment = {**os.environ, "GOCACHE": str(cache), "CC": "gcc", **environment}
        for name, strip in ("whole", ""), ("stripped", "-s -w"):
            flags = f"-ldflags={strip} -linkmode={linker}"
            command = "go", "build", f"-buildmode={mode}", flags, "-o", name, "main.go"
            run(*command, cwd=directory, env=environment)
        return directory / "whole", directory / "stripped"

    return build


def clear_relocated_words(path):
    """As lld does, leaves the value of each pointer to its relocation alone."""
    data = bytearray(path.read_bytes())
    segments = [
        [int(field, 16) for field in line.split()[1:5]]
        for line in run("readelf", "-lW", path).splitlines()
        if " LOAD " in line
    ]
    for line in run("readelf", "-rW", path).splitlines():
        if "_RELATIVE" in line:
            address = int(line.split()[0], 16)
            for offset, start, _, size in segments:
                if start <= address < start + size:
                    struct.pack_into("Q", data, address - start + offset, 0)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "mode, linker, environment",
    [
        ("exe", "internal", {}),
        ("pie", "internal", {}),
        ("exe", "external", {}),
        ("pie", "external", {}),
        # Each of these compiles Go's library again.
        pytest.param("exe", "internal", {"GOARCH": "s390x"}, marks=pytest.mark.slow),
        pytest.param("exe", "internal", {"GOARCH": "386"}, marks=pytest.mark.slow),
    ],
    ids=["plain", "pie", "external", "external pie", "big-endian", "32-bit"],
)
def test_a_stripped_go_program_has_the_functions_of_nm(
    mode, linker, environment, go_build, tmp_path
):
    whole, stripped = go_build(mode, linker, **environment)
    if mode == "pie":
        clear_relocated_words(stripped)
    addresses, expected = [], Counter()
    for name, (start, size) in functions_of(whole).items():
        # The table abbreviates the names of generic functions.
        if name.startswith(("main.", "runtime.")) and "[" not in name:
            addresses += start, start + size - 1
            expected[name.removesuffix(".abi0")] += 2
    assert expected["main.(*table).add"] == 2 and len(expected) > 500
    assert samples_by_name(report_on({stripped: addresses}, tmp_path)) == expected


def test_a_stripped_go_program_has_the_lines_and_inlined_calls_of_its_dwarf(go_build, tmp_path):
    whole, stripped = go_build()
    start, size = functions_of(whole)["runtime.mallocgc"]
    chains = [[address] for address in range(start, start + size, 5)]
    from_dwarf, from_table = (
        pprof_places(export("pprof", record_chains(chains, tmp_path / "data", path, base=0)))
        for path in (whole, stripped)
    )
    assert from_table == from_dwarf
    assert len(from_table) == len(chains) and max(map(len, from_table.values())) >= 3


def test_a_stripped_function_is_a_row_by_its_start(tmp_path):
    run("strip", "-o", tmp_path / "stripped", FIXED)
    entries = re.findall(r"FDE .* pc=(\w+)\.\.", run("readelf", "-wf", FIXED))
    functions = [
        (start, size)
        for start, size in functions_of(FIXED).values()
        if f"{start:016x}" in entries and size > 1
    ]
    addresses = [address for start, size in functions for address in (start, start + size - 1)]
    rows = report_on({tmp_path / "stripped": addresses}, tmp_path)["symbols"]
    assert len(functions) > 3
    assert {row["start"]: row["samples"] for row in rows} == {hex(f[0]): 2 for f in functions}
    assert {(row["symbol"], row["buildId"]) for row in rows} == {(None, build_id_of(FIXED))}

    name = f"stripped+{functions[0][0]:#x}"
    assert name in pmuctl("report", "stacks", "--input", tmp_path / "data", "--limit", "99").stdout
    assert (f"[{name}]",) in read_folded(export("folded", tmp_path / "data"))


def test_c_code_in_a_stripped_go_program_gets_no_go_name(go_build, tmp_path):
    whole, stripped = go_build(linker="external")
    functions = functions_of(whole)
    addresses = [functions[name][0] for name in ("threadentry", "main.main")]
    result = report_on({stripped: addresses}, tmp_path)
    assert samples_by_name(result) == {None: 1, "main.main": 1}


def test_a_damaged_go_table_costs_only_its_own_files_names(go_build, tmp_path):
    whole, stripped = go_build()
    addresses = [functions_of(whole)["main.main"][0]]
    table = section_of(stripped, ".gopclntab").start
    original = stripped.read_bytes()
    functions = table + struct.unpack_from("<Q", original, table + 64)[0]
    faults = {
        "magic": (table, "<I", 0xFFFFFFFA),
        "count": (table + 8, "<Q", 2**62),
        "text": (table + 24, "<Q", 2**40),
        "names": (table + 32, "<Q", 2**63),
        "functions": (table + 64, "<Q", 2**64 - 8),
        "start": (functions + 80, "<I", 1),
        "record": (functions + 84, "<I", 2**32 - 4),
    }
    # Since Go 1.26, the address of the code is in that section instead.
    if b".go.module\0" in original:
        del faults["text"]
    for name, (offset, layout, value) in faults.items():
        data = bytearray(original)
        struct.pack_into(layout, data, offset, value)
        (tmp_path / name).write_bytes(data)
    files = [*(tmp_path / name for name in faults), stripped]
    result = report_on(dict.fromkeys(files, addresses), tmp_path)
    names = [samples_by_name(result, path) for path in files]
    assert names == [{None: 1}] * len(faults) + [{"main.main": 1}]
    assert "crashed" not in "".join(result["notes"])


@pytest.mark.parametrize("preset", [0, 9])
def test_gnu_debugdata_names_the_functions_that_it_has_and_no_others(preset, tmp_path):
    functions = functions_of(FIXED)
    content = lzma.compress(mini_debuginfo_of(FIXED, tmp_path, "hot_loop", "main"), preset=preset)
    stripped = strip_with_debugdata(FIXED, content, tmp_path / "stripped")
    addresses = [functions[name][0] for name in ("hot_loop", "main", "call_hot_loop")]
    result = report_on({stripped: addresses}, tmp_path)
    assert samples_by_name(result) == {"hot_loop": 1, "main": 1, None: 1}


def test_bad_gnu_debugdata_costs_only_its_own_files_names(tmp_path):
    mini = mini_debuginfo_of(FIXED, tmp_path, "touch_pages")
    good = lzma.compress(mini)
    contents = {
        "cut": good[:-20],
        "changed": good[:200] + bytes([good[200] ^ 1]) + good[201:],
        "plain": mini,
        "text": lzma.compress(b"no program"),
        "nothing": lzma.compress(b""),
        "other": lzma.compress(mini_debuginfo_of(OTHER, tmp_path, "touch_other")),
        "huge": lzma.compress(mini.ljust(2**27 + 1, b"\0"), preset=0),
        "good": good,
    }
    files = [strip_with_debugdata(FIXED, data, tmp_path / name) for name, data in contents.items()]
    result = report_on(dict.fromkeys(files, [functions_of(FIXED)["touch_pages"][0]]), tmp_path)
    names = [samples_by_name(result, path) for path in files]
    assert names == [{None: 1}] * (len(files) - 1) + [{"touch_pages": 1}]
    assert "crashed" not in "".join(result["notes"])
