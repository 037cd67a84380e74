"""Recordings from real hardware, and what perf and pmuctl each read in a recording."""

import json
import os
import re
import shutil
import subprocess
from functools import cache

import pytest

from support.harness import HANG_TIMEOUT_S, PMUCTL, pmuctl, pmuctl_json, shared_data, unavailable
from support.perfdata import Event, Recording

# Those of ../shared/data/recordings that perf 6.1 reads.
READABLE = (
    "arm64-three-events branch-amd-spec branch-skx-propeller branch-skylake-cycles "
    "branch-snb-raw-callchain callchain-snb hybrid-raptorlake lost-samples-group "
    "mem-coffeelake-load-store mem-skx-weight-struct pipe-group-6.8 throttle-snb"
).split()

# perf's name for a sample_type bit, for the field of perf script, and how that prints it.
SCRIPT_FIELDS = (
    ("TID", "pid,tid", r"(?P<pid>-?\d+)/(?P<tid>-?\d+)"),
    ("CPU", "cpu", r"\[(?P<cpu>\d+)\]"),
    ("TIME", "time", r"(?P<timeNs>[\d.]+):"),
    ("IP", "period,event", r"(?P<period>\d+) +(?P<event>\S+):"),
    ("ADDR", "addr", r"(?P<addr>\w+)"),
    ("DATA_SRC", "data_src", r"(?P<dataSrc>\w+) \|.*BLK +\S+"),
    ("WEIGHT", "weight", r"(?P<weight>\d+)"),
    ("IP", "ip", r"(?P<ip>\w+)"),
)


def hardware_recording(name):
    return shared_data(f"data/recordings/{name}.data")


def perf(*arguments, home=None, **options):
    """Runs perf, and returns its output as bytes. Its build-id cache is under home, if given."""
    if not shutil.which("perf"):
        unavailable("perf is missing; Debian has it in linux-perf")
    if arguments[0] == "record" and os.geteuid() != 0:
        unavailable("recording needs root")
    environment = {**os.environ, "HOME": str(home or "/dev/null"), "LC_ALL": "C"}
    done = subprocess.run(
        ["perf", *arguments],
        capture_output=True,
        timeout=HANG_TIMEOUT_S,
        env=environment,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def perf_text(*arguments, **options):
    return perf(*arguments, **options).decode(errors="replace")


def branch_of(text):
    source, target, prediction, in_tx, abort, cycles = text.split("/")[:6]
    flags = prediction == "M", prediction == "P", in_tx == "X", abort == "A"
    branch = {"from": source, "to": target}
    branch |= zip(("mispred", "predicted", "inTx", "abort"), flags)
    return branch | ({"cycles": int(cycles)} if cycles != "0" else {})


@cache
def perf_samples(path):
    """The samples that perf script prints, with the member names of pmuctl dump."""
    recorded = re.search(r"sample_type: (\S+),", perf_text("evlist", "-v", "-f", "-i", path))[1]
    bits = recorded.replace("WEIGHT_STRUCT", "WEIGHT").split("|")
    fields = [row for row in SCRIPT_FIELDS if row[0] in bits]
    names = ",".join([row[1] for row in fields] + ["brstack"] * ("BRANCH_STACK" in bits))
    pattern = re.compile(" *" + " +".join(row[2] for row in fields) + "(?P<rest>.*)")
    samples = []
    for line in perf_text("script", "-G", "--ns", "-f", "-F", names, "-i", path).splitlines():
        sample = pattern.fullmatch(line).groupdict()
        rest = sample.pop("rest")
        for key, text in sample.items():
            if key in ("ip", "addr", "dataSrc"):
                sample[key] = f"0x{text}"
            elif key != "event":
                sample[key] = int(text.replace(".", ""))
        if "BRANCH_STACK" in bits:
            sample["branches"] = [branch_of(text) for text in rest.split()]
        samples.append(sample)
    return samples


def dump(path, **options):
    return [json.loads(line) for line in pmuctl("dump", "-j", path, **options).stdout.splitlines()]


def dump_piped(data, status=0):
    """Pipes a recording into pmuctl dump. Returns the samples and its standard error."""
    command = [PMUCTL, "dump", "--json", "-"]
    done = subprocess.run(command, input=data, capture_output=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()


def numbered_recording(count, fields="ip tid time", **options):
    """A recording whose samples have the ips 1, 2, 3..."""
    recording = Recording(Event("cycles", fields), **options)
    for ip in range(1, count + 1):
        recording.sample(ip=ip)
    return recording


def ips(samples):
    return [int(sample["ip"], 16) for sample in samples]


def zstd(*options, data):
    try:
        return subprocess.run(["zstd", "-c", *options], input=data, capture_output=True).stdout
    except FileNotFoundError:
        unavailable("zstd is missing")


def file_report(kind, path, *arguments, **options):
    return pmuctl_json("report", kind, "--input", path, *arguments, **options)


both_byte_orders = pytest.mark.parametrize("order", "<>", ids=["little", "big"])
