"""Call chains whose frames in user space come later, from 'perf record --call-graph fp,defer'."""

import re
import shutil
import struct

import pytest

from support import perfdata
from support.exports import PID, export, pprof, read_folded
from support.harness import pmuctl, shared_data
from support.perfdata import (
    CONTEXT_KERNEL,
    CONTEXT_USER_DEFERRED,
    KERNEL,
    Event,
    Recording,
    records_of,
)
from support.recordings import dump, dump_piped, file_report, ips, perf_text, zstd

IN_KERNEL = 0xFFFF_FFFF_8100_0000
# Where main's call returns to in the real recording. perf 7.2 finds it in 1,597 of 1,609 samples.
IN_MAIN, WITH_MAIN, SAMPLES = 0x562ACD7B1219, 1597, 1609


@pytest.fixture
def real(tmp_path):
    return shutil.copyfile(shared_data("data/deferred-callchains.data"), tmp_path / "real.data")


def recorded(**options):
    return Recording(Event("cycles", "ip tid time period callchain weight"), **options)


def in_kernel(recording, cookie, ip=IN_KERNEL, **values):
    chain = [CONTEXT_KERNEL, ip, CONTEXT_USER_DEFERRED, cookie]
    recording.sample(mode=KERNEL, ip=ip, callchain=chain, **{"pid": PID, **values})


def chains(samples):
    return [[int(address, 16) for address in sample["callchain"]] for sample in samples]


def test_each_real_sample_gets_the_chain_with_its_cookie(real):
    data = real.read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    records = [
        (kind, struct.unpack(f"<{len(body) // 8}Q", body))
        for kind, body in records_of(data[offset : offset + size])
        if kind in (perfdata.SAMPLE, perfdata.CALLCHAIN_DEFERRED)
    ]
    later = {words[0]: words[2:-2] for kind, words in records if kind != perfdata.SAMPLE}
    samples = sorted((words[2], words[5:]) for kind, words in records if kind == perfdata.SAMPLE)
    expected = [
        [word for word in chain[:-2] if word != CONTEXT_KERNEL] + list(later[chain[-1]])
        for _, chain in samples
    ]
    assert chains(dump(real)) == expected and len(expected) == SAMPLES
    assert sum(IN_MAIN in chain for chain in expected) == WITH_MAIN


def test_the_report_has_the_real_callers_and_no_frame_without_a_mapping(real):
    result = file_report("stacks", real)
    totals = {row["file"]: row["totalSamples"] for row in result["totals"]}
    assert totals["/w/work"] == WITH_MAIN and None not in totals
    assert result["samples"] == SAMPLES and "deferred" not in "".join(result["notes"])


def test_the_exports_have_the_real_callers(real):
    stacks = read_folded(export("folded", real))
    assert sum(n for stack, n in stacks.items() if "[work]" in stack) == WITH_MAIN * 250000
    assert not any("[unknown]" in stack for stack in stacks)
    assert "[unknown]" not in export("html", real).read_text().split('id="data"')[1].split("</")[0]

    raw = pprof(export("pprof", real), "-raw")
    location = re.search(rf"(\d+): {IN_MAIN - 1:#x} ", raw)[1]
    rows = re.findall(r"^ +(\d+) +\d+: ([\d ]+)$", raw, re.MULTILINE)
    assert sum(int(n) for n, stack in rows if location in stack.split()) == WITH_MAIN


def test_a_perf_that_knows_no_deferral_reads_the_export(real):
    path = export("perf", real)
    assert perf_text("script", "-D", "-i", path).count(f": {IN_MAIN:016x}\n") == WITH_MAIN
    assert "unknown" not in perf_text("report", "--stats", "-i", path).lower()
    assert "name = cpu-clock" in perf_text("report", "--header-only", "-i", path)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_threads_wait_apart_and_samples_keep_their_order_and_fields(form, order):
    recording = recorded(order=order)
    in_kernel(recording, 5, ip=1, weight=11)
    in_kernel(recording, 5, ip=2, weight=12, tid=PID + 1)
    recording.sample(ip=3, callchain=[3], weight=13)
    for _ in range(3):
        recording.end_round()
    recording.deferred(5, [20, 21], pid=PID, tid=PID + 1)
    in_kernel(recording, 5, ip=4, weight=14)
    recording.deferred(5, [10], pid=PID)
    recording.deferred(5, [10], pid=PID)
    # Taken on the way out of the kernel, after the chain was written.
    in_kernel(recording, 5, ip=5, weight=15)
    samples, said = dump_piped(getattr(recording, form)())
    assert chains(samples) == [[1, 10], [2, 20, 21], [3], [4, 10], [5, 10]] and said == ""
    assert [sample["weight"] for sample in samples] == [11, 12, 13, 14, 15]


def test_one_chain_serves_the_samples_of_every_event():
    events = [Event(name, "identifier ip tid time callchain") for name in ("dummy", "a", "b")]
    recording = Recording(*events)
    for ip in 1, 2:
        recording.sample(events[ip], ip=ip, callchain=[ip, CONTEXT_USER_DEFERRED, 9])
    recording.deferred(9, [7])
    assert chains(dump_piped(recording.as_file())[0]) == [[1, 7], [2, 7]]


def test_chains_are_found_by_cookie_where_records_do_not_name_their_thread():
    recording = Recording(Event("cycles", "ip tid callchain", sample_id_all=0))
    in_kernel(recording, 5, ip=1)
    in_kernel(recording, 6, ip=2, tid=PID + 1)
    recording.deferred(6, [20])
    recording.deferred(5, [10])
    assert chains(dump_piped(recording.as_file())[0]) == [[1, 10], [2, 20]]


def test_a_chain_that_never_comes_is_said_to_be_missing_and_adds_no_root(collatz, tmp_path):
    recording = recorded()
    collatz.map_into(recording)
    # Its chain was lost, its thread exits, and the recording ends.
    in_kernel(recording, collatz.at("touch_pages"))
    in_kernel(recording, 2)
    recording.deferred(2, [collatz.at("run_rounds"), collatz.at("main")], pid=PID)
    in_kernel(recording, 3, tid=PID + 1)
    recording.sideband(perfdata.EXIT, recording.pack("4iQ", PID, 1, PID + 1, 1, 0))
    in_kernel(recording, 4)
    path = recording.write(tmp_path / "in.data")

    assert read_folded(export("folded", path)) == {
        ("[kernel.kallsyms]",): 3000,
        ("main", "run_rounds", "[kernel.kallsyms]"): 1000,
    }
    assert [len(chain) for chain in chains(dump(path))] == [1, 3, 1, 1]
    note = "deferred part of 3 call chains never came"
    assert (
        note in "".join(file_report("stacks", path)["notes"])
        and note in pmuctl("dump", path).stderr
    )
    for kind in "perf", "pprof", "folded", "html":
        assert note in pmuctl("export", kind, "--input", path, "-o", tmp_path / "out").stderr


def test_a_sample_inside_execve_is_called_by_the_new_program(collatz, tmp_path):
    recording = recorded()
    in_kernel(recording, 1)
    collatz.map_into(recording)
    recording.deferred(1, [collatz.at("main")], pid=PID)
    stacks = read_folded(export("folded", recording.write(tmp_path / "in.data")))
    assert stacks == {("main", "[kernel.kallsyms]"): 1000}


def test_a_chain_that_perf_has_joined_is_in_user_space(collatz, tmp_path):
    recording = recorded()
    collatz.map_into(recording)
    user = [collatz.at("run_rounds"), collatz.at("main")]
    chain = [CONTEXT_KERNEL, IN_KERNEL, CONTEXT_USER_DEFERRED, *user]
    recording.sample(pid=PID, mode=KERNEL, ip=IN_KERNEL, callchain=chain)
    stacks = read_folded(export("folded", recording.write(tmp_path / "in.data")))
    assert stacks == {("main", "run_rounds", "[kernel.kallsyms]"): 1000}


def test_a_joined_chain_ends_where_a_record_is_full():
    recording = recorded()
    recording.sample(ip=1, weight=9, callchain=[*[1] * 5000, CONTEXT_USER_DEFERRED, 8])
    recording.deferred(8, [2] * 5000)
    (sample,), _ = dump_piped(recording.as_file())
    other_words = 1 + 4 + 1 + 1 + 1
    assert len(sample["callchain"]) == 65535 // 8 - other_words and sample["weight"] == 9


def test_a_thread_that_sleeps_past_the_queues_limit_keeps_its_callers():
    recording = Recording(Event("cycles", "ip tid callchain"))
    in_kernel(recording, 1, ip=1)
    filler = zstd(data=struct.pack("<IHH", 21, 0, 32768).ljust(32768, b"\0") * 128)
    for _ in range(40):
        recording.record(perfdata.COMPRESSED, filler)
        recording.record(perfdata.COMPRESSED, zstd(data=b"") * 80)
    recording.sample(ip=2, callchain=[2])
    recording.deferred(1, [10], pid=PID)
    samples, said = dump_piped(recording.as_file())
    assert ips(samples) == [2, 1] and chains(samples) == [[2], [1, 10]] and said == ""
