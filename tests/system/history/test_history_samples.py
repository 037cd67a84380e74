"""Samples in the history. Each page that the workload touches is one fault, in touch_pages."""

import base64
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from support.exports import by_leaf, read_folded
from support.harness import pmuctl, pmuctl_json, wait_for
from support.history_store import S, in_another_boot, keep_history
from support.recordings import zstd
from support.sampling import (
    SAMPLED,
    SampledProcess,
    events_in,
    live_report,
    not_sampled_reason,
    notes,
    run_sampled,
    write_profile,
)
from support.tenants import ALICE, BOB, ClientInCGroup, connect_as

pytestmark = pytest.mark.usefixtures("drop_samples")
FAULTS = "[Stacks]\nEvent=page-faults\nPeriod=1\n[Memory]\nEvent=page-faults\nPeriod=1\n"


def record_often(daemon, **settings):
    return keep_history(daemon, CPUBudget="100%", **settings)


def quiet_moment():
    """A time with ticks between it and all the work."""
    time.sleep(0.25)
    moment = time.time_ns()
    time.sleep(0.25)
    return moment


def wait_until_stored(state, moment):
    def newest_ns():
        with closing(sqlite3.connect(f"file:{state}/history.db?mode=ro", uri=True)) as store:
            return store.execute("SELECT max(to_ns) FROM blocks WHERE kind = 17").fetchone()[0]

    wait_for(lambda: (newest_ns() or 0) > moment)


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


def stop(daemon):
    daemon.process.terminate()
    assert daemon.process.wait() == 0


def rows(report, table="symbols"):
    keys = ("symbol", "file", "samples", "events", "totalSamples")
    return sorted(tuple(str(row.get(key)) for key in keys) for row in report[table])


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"DiskMax": "16M"}, marks=pytest.mark.slow)],
    ids=["named later", "named at once"],
)
def test_each_phase_reads_right_after_a_kill_a_reboot_and_deleted_binaries(
    daemon, cgroups, tmp_path, settings
):
    state = record_often(daemon, **settings)
    a, program = cgroups.path("a"), shutil.copy(SAMPLED, tmp_path / "server")
    write_profile(daemon, a, FAULTS)
    cgroups.make("a")
    daemon.start()
    server = SampledProcess(cgroups, "a", program)
    start = quiet_moment()
    server.do("fault", 700)
    middle = quiet_moment()
    server.do("jit", 300)
    end = quiet_moment()
    phases = [{"fromNs": start, "toNs": middle}, {"fromNs": middle, "toNs": end}]
    raw = [live_report(daemon, "Stacks", a, tree=True, by="thread", **phase) for phase in phases]
    raw_memory = live_report(daemon, "Memory", a, **phases[0])
    assert (raw[0]["fromNs"], raw[0]["toNs"]) == pytest.approx((start, middle), abs=S / 100)
    wait_until_stored(state, end)

    kill(daemon)
    server.end()
    cgroups.remove("a")
    program.unlink()
    daemon.start(wrapper=in_another_boot(daemon))

    first, second = (
        live_report(daemon, "Stacks", a, tree=True, by="thread", **phase) for phase in phases
    )
    assert (events_in(first), events_in(second)) == (700, 0)
    assert second["symbols"][0]["samples"] == 300 and "/tmp/perf-" in second["symbols"][0]["file"]
    for kept, live, phase in zip((first, second), raw, phases):
        assert rows(kept) == rows(live) and rows(kept, "totals") == rows(live, "totals")
        assert (kept["unwinding"], kept["owners"]) == (live["unwinding"], live["owners"])
        assert (kept["fromNs"], kept["toNs"]) == pytest.approx(tuple(phase.values()), abs=S / 4)
        assert kept["durationNs"] == pytest.approx(kept["toNs"] - kept["fromNs"], rel=0.01)
    assert first["toNs"] == second["fromNs"]
    memory = live_report(daemon, "Memory", a, **phases[0])
    assert memory["instructions"][0] == raw_memory["instructions"][0]
    assert memory["instructions"][0]["code"]["source"].endswith("sampled.c")
    assert memory["mappings"][0] == raw_memory["mappings"][0]

    ranges = [f"@{p['fromNs'] / S:.3f}..@{p['toNs'] / S:.3f}" for p in phases]
    changes = daemon.pmuctl("diff", "stacks", a, "--before", ranges[0], "--after", ranges[1])
    assert "touch_pages" in changes.stdout
    assert "pmud or the host was down" in notes(live_report(daemon, "Stacks", a))
    assert "no longer kept" in not_sampled_reason(daemon, "Stacks", a, toNs=start - 3600 * S)


def test_a_restart_costs_nothing_and_a_file_has_it_all(daemon, cgroups, tmp_path):
    record_often(daemon, RecordInterval="1h")
    a = cgroups.path("a")
    write_profile(daemon, a, FAULTS)
    cgroups.make("a/child")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100)
    stop(daemon)
    daemon.start()
    run_sampled(cgroups, "a/child", "fault", 20)
    daemon.reload()
    run_sampled(cgroups, "a", "fault", 3)

    assert events_in(live_report(daemon, "Stacks", a)) == 123
    assert events_in(live_report(daemon, "Memory", cgroups.path("a/child"))) == 20
    assert "is not sampled" in not_sampled_reason(daemon, "Stacks", cgroups.path(""))
    daemon.pmuctl("export", "folded", a, "-o", tmp_path / "folded")
    assert by_leaf(read_folded(tmp_path / "folded"))["touch_pages"] == 123
    raw = daemon.pmuctl("export", "perf", a, "-o", tmp_path / "perf.data")
    assert "go back only to" in raw.stderr

    file = tmp_path / "history"
    daemon.pmuctl("export", "history", a, "-o", file)
    assert events_in(pmuctl_json("report", "stacks", "--input", file)) == 123
    assert events_in(pmuctl_json("report", "memory", f"{a}/child", "--input", file)) == 20
    pmuctl("export", "pprof", "--input", file, "-o", tmp_path / "pprof")
    pmuctl("export", "html", "--input", file, "-o", tmp_path / "html")
    assert "touch_pages" in (tmp_path / "html").read_text()
    refused = pmuctl("export", "perf", "--input", file, "-o", tmp_path / "none", status=1)
    assert "no raw samples" in refused.stderr


def test_a_tenant_gets_only_its_own_past_and_nothing_of_the_kernel(daemon, cgroups):
    record_often(daemon)
    sections = "[Stacks]\nFrequency=2000\n[Memory]\nEvent=page-faults\nPeriod=1\n[Access]\nSelf=yes"
    write_profile(daemon, cgroups.path("*"), sections)
    a = cgroups.path("a")
    cgroups.make("a", "b")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 50)
    cgroups.remove("a")
    cgroups.make("a")
    run_sampled(cgroups, "a", "fault", 8000)
    run_sampled(cgroups, "b", "fault", 7)
    stop(daemon)
    daemon.start()

    def asked(kind, cgroup):
        return tenant.call(f"io.pmud.reports.{kind}", {"cgroup": cgroup, "by": "cgroup"})

    def kernel_rows(report):
        return [row for row in report["totals"] if row.get("file") == "[kernel.kallsyms]"]

    tenant = ClientInCGroup(daemon, cgroups, "a")
    assert events_in(live_report(daemon, "Memory", a)) == 8050
    assert events_in(asked("Memory", cgroups.path("*"))["parameters"]) == 8000
    assert asked("Memory", cgroups.path("b"))["error"] == "io.pmud.reports.NotSampled"
    assert any(row.get("symbol") for row in kernel_rows(live_report(daemon, "Stacks", a)))
    assert [row.get("symbol") for row in kernel_rows(asked("Stacks", a)["parameters"])] == [None]


def test_a_path_that_is_given_away_takes_nothing_with_it(daemon, cgroups, tmp_path):
    def grant(user):
        sections = f"[Count]\nEvents=page-faults\n{FAULTS}[Access]\nUser={user}"
        write_profile(daemon, a, sections, "own")

    def faults_seen():
        reply = connect_as(daemon, BOB).call("io.pmud.reports.Memory", {"cgroup": a})
        return events_in(reply["parameters"])

    a = cgroups.path("a")
    record_often(daemon, RecordInterval="1h")
    grant(ALICE)
    write_profile(daemon, a, f"[Count]\nEvents=cs\n[Access]\nUser={BOB}", "overview")
    write_profile(daemon, a, FAULTS, "hidden-twin")
    write_profile(daemon, cgroups.path("b"), "[Stacks]\nEvent=major-faults\nPeriod=1", "other")
    cgroups.make("a", "a/child", "b")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 50)
    run_sampled(cgroups, "a/child", "fault", 7)
    cgroups.remove("a/child")
    cgroups.remove("a")
    grant(BOB)
    daemon.reload()
    cgroups.make("a")
    run_sampled(cgroups, "a", "fault", 300)
    daemon.reload()

    assert faults_seen() == 300
    read = connect_as(daemon, BOB).call("io.pmud.counters.Read", {"profile": "own"})
    assert len(read["parameters"]["readings"]) == 1
    stop(daemon)
    daemon.start()
    assert events_in(live_report(daemon, "Memory", a)) == 357
    assert faults_seen() == 300

    tenant = connect_as(daemon, BOB)
    tenant.send("io.pmud.history.Export", {"cgroup": a}, more=True)
    with open(tmp_path / "file", "wb") as file:
        while "data" in (reply := tenant.receive()["parameters"]):
            file.write(base64.b64decode(reply["data"]))
    with closing(sqlite3.connect(tmp_path / "file")) as file:
        frames = b"".join(data for (data,) in file.execute("SELECT data FROM blocks"))
    text = zstd("-d", data=frames)
    assert b"touch_pages" in text
    assert b"hidden-twin" not in text and b"major-faults" not in text


@pytest.mark.slow
def test_names_outlast_their_symbols_once_the_hour_is_merged(daemon, cgroups, tmp_path):
    state = record_often(daemon)
    a, program = cgroups.path("a"), shutil.copy(SAMPLED, tmp_path / "server")
    write_profile(daemon, a, "[Stacks]\nFrequency=2000")
    cgroups.make("a")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 8000, "spin", 50, program=program)
    before = live_report(daemon, "Stacks", a)
    stop(daemon)
    program.unlink()

    # Moves all that is stored to three hours ago, as a boot of its own.
    with closing(sqlite3.connect(state / "history.db")) as store, store:
        ago = 3 * 3600 * S
        store.execute("UPDATE blocks SET from_ns = from_ns - ?1, to_ns = to_ns - ?1", [ago])
        store.execute("UPDATE clocks SET from_ns = from_ns - ?1, to_ns = to_ns - ?1", [ago])
        assert store.execute("SELECT count(*) FROM blocks WHERE kind = 16").fetchone()[0] > 1
    (daemon.profiles / "sampled.conf").unlink()
    daemon.start(wrapper=in_another_boot(daemon))

    def levels():
        with closing(sqlite3.connect(f"file:{state}/history.db?mode=ro", uri=True)) as store:
            return set(store.execute("SELECT kind, level FROM blocks WHERE kind >= 16"))

    wait_for(lambda: levels() == {(17, 2)})
    after = live_report(daemon, "Stacks", a, sinceMs=4 * 3600_000)
    assert rows(after, "totals") == rows(before, "totals")
    assert {row["file"] for row in after["symbols"] if row.get("symbol")} >= {
        str(program),
        "[kernel.kallsyms]",
    }
