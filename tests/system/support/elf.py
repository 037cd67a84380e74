"""What binutils find in ELF files, and reports on made-up samples in them."""

import re

from support.harness import run
from support.perfdata import CONTEXT_USER, Event, Recording
from support.recordings import file_report

BASE = 0x7F0000000000


def functions_of(path):
    """{name: (address, size)} of the functions that nm lists with a size."""
    found = re.findall(r"^(\w+) (\w+) [tT] (.+)$", run("nm", "--print-size", path), re.M)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def section_of(path, name):
    """The slice of the file's bytes that holds the section."""
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path))
    offset, size = (int(text, 16) for text in found.groups())
    return slice(offset, offset + size)


def mini_debuginfo_of(path, directory, *names):
    """An ELF file with only those symbols of the program, made as gdb's manual says."""
    run("objcopy", "--only-keep-debug", path, directory / "mini")
    run("objcopy", "--strip-all", *(f"--keep-symbol={name}" for name in names), directory / "mini")
    return (directory / "mini").read_bytes()


def strip_with_debugdata(path, content, stripped):
    section = stripped.with_suffix(".xz")
    section.write_bytes(content)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={section}", path, stripped)
    return stripped


def map_code(recording, pid, path, base=BASE):
    """Maps the file's code as a loader would, with base added to its addresses."""
    found = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E ", run("readelf", "-lW", path))
    for segment in found:
        offset, start, size = (int(text, 16) for text in segment)
        recording.mmap(pid, base + start, size, str(path), offset)


def report_on(addresses_by_file, directory):
    """The stacks report of one sample at each of the addresses."""
    recording = Recording(Event("cycles", "ip tid time"))
    for pid, (path, addresses) in enumerate(addresses_by_file.items(), 1):
        map_code(recording, pid, path)
        for address in addresses:
            recording.sample(pid=pid, ip=BASE + address)
    return file_report("stacks", recording.write(directory / "data"), "--limit", "10000")


def record_chains(chains, path, *files, base=BASE):
    """A recording with a sample for each chain of addresses. Each file is mapped 4 GiB higher."""
    recording = Recording(Event("cycles", "ip tid time callchain"))
    for number, file in enumerate(files):
        map_code(recording, 1, file, base + (number << 32))
    for chain in chains:
        addresses = [base + address for address in chain]
        recording.sample(ip=addresses[0], callchain=[CONTEXT_USER, *addresses])
    return recording.write(path)


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def samples_by_name(result, path=None):
    rows = [row for row in result["symbols"] if not path or row["file"] == str(path)]
    return {row["symbol"]: row["samples"] for row in rows}
