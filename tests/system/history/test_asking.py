"""Two known phases, a kill, another boot and deleted programs. Then every question is asked."""

import csv
import gzip
import json
import os
import time
from types import SimpleNamespace

import pytest
from pytest import approx

from support.browser import Browser
from support.harness import CGroups, Daemon, counters_of, pmuctl, run, socket_directory
from support.history_store import in_another_boot, keep_history, wait_for_tick, wait_until_written
from support.sampling import SAMPLED, run_sampled, wait_for_readers, write_profile

PAGES = 30000


@pytest.fixture(scope="module")
def past(hierarchy, tmp_path_factory):
    """The old build spins. The new one spins in another function, and touches PAGES pages."""
    cgroups = CGroups(hierarchy, f"pmud-asking-{os.getpid()}.slice")
    files = tmp_path_factory.mktemp("asking")
    with socket_directory() as directory:
        daemon = Daemon(directory, None)
        try:
            yield record_phases(daemon, cgroups, files)
        finally:
            if daemon.process:
                daemon.process.kill()
                daemon.process.wait()
            cgroups.close()


def record_phases(daemon, cgroups, files):
    keep_history(daemon, CPUBudget="100%")
    sections = "[Count]\nEvents=cpu-clock,page-faults\n[Stacks]\nFrequency=997"
    write_profile(daemon, cgroups.path("a"), sections)
    cgroups.make("a")
    daemon.start()
    ranges = []
    for name, commands in ("parse_fast", []), ("parse_slowly", ["fault", PAGES]):
        program = files / f"server-{len(ranges)}"
        renaming = f"--redefine-sym=hot_loop={name}.isra.0"
        run("objcopy", "--strip-debug", "-R", ".note.gnu.build-id", renaming, SAMPLED, program)
        wait_for_tick(daemon)
        start = time.time()
        run_sampled(cgroups, "a", *commands, "spin", 400, program=program)
        wait_for_readers(daemon)
        ranges.append((f"@{start}", f"@{time.time()}"))
        wait_for_tick(daemon)
        program.unlink()
    wait_until_written(daemon)
    daemon.process.kill()
    daemon.process.wait()
    cgroups.remove("a")
    daemon.start(wrapper=in_another_boot(daemon))
    daemon.pmuctl("export", "history", cgroups.path("a"), "-o", files / "copy")
    return SimpleNamespace(daemon=daemon, cgroup=cgroups.path("a"), ranges=ranges, files=files)


@pytest.fixture(params=["daemon", "file"])
def ask(request, past):
    source = ["--socket", past.daemon.socket]
    if request.param == "file":
        source = ["--socket", past.files / "absent", "--input", past.files / "copy"]
    return lambda *words: pmuctl(*source, *words).stdout


def window(past, phase):
    return "--since", past.ranges[phase][0], "--until", past.ranges[phase][1]


def sides(past):
    return "--before", "..".join(past.ranges[0]), "--after", "..".join(past.ranges[1])


def assert_names_the_functions(text):
    shares = {row["symbol"]: (row["before"], row["after"]) for row in json.loads(text)["symbols"]}
    assert shares["parse_slowly"][0] == 0 and shares["parse_slowly"][1] > 0.2
    assert shares["parse_fast"][0] > 0.5 and shares["parse_fast"][1] == 0
    assert max(shares, key=lambda name: shares[name][1] - shares[name][0]) == "parse_slowly"


def test_diff_names_the_function(ask, past):
    assert_names_the_functions(ask("--json", "diff", "stacks", past.cgroup, *sides(past)))


def test_two_exported_files_compare(past):
    for phase in 0, 1:
        source = "--input", past.files / "copy", *window(past, phase)
        pmuctl("export", "history", *source, "-o", past.files / str(phase))
    inputs = "--input", past.files / "0", "--input", past.files / "1"
    assert_names_the_functions(pmuctl("--json", "diff", "stacks", *inputs).stdout)
    diff = json.loads(pmuctl("--json", "diff", "counters", *inputs).stdout)
    assert diff["before"]["toNs"] <= diff["after"]["fromNs"]
    assert (past.files / "0").stat().st_mode & 0o077 == 0


def test_each_phase_reads_right_by_its_time(ask, past):
    for phase, (name, pages) in enumerate([("parse_fast", 0), ("parse_slowly", PAGES)]):
        words = past.cgroup, *window(past, phase)
        report = json.loads(ask("--json", "report", "stacks", *words))
        assert report["symbols"][0]["symbol"] == f"{name}.isra.0"
        rows = csv.DictReader(ask("history", "--csv", "-e", "page-faults", *words).splitlines())
        assert sum(int(row["value"]) for row in rows) == approx(pages, abs=200)


def test_any_step_adds_up_to_the_same(ask, past):
    def faults(*step):
        intervals = json.loads(ask("--json", "history", past.cgroup, *step))["intervals"]
        return [counters_of(each["readings"][0])["page-faults"]["value"] for each in intervals]

    fine, coarse = faults(), faults("--step", "1s")
    assert sum(fine) == sum(coarse) == approx(PAGES, abs=400) and len(coarse) < len(fine)
    assert "page-faults/s" in ask("history", past.cgroup)


def test_top_shows_the_removed_cgroup_as_it_was(ask, past):
    assert past.cgroup in ask("top", "--at", past.ranges[1][0])


def test_the_exporter_serves_the_profile_of_a_past_window(past, serve):
    since, until = past.ranges[0]
    path = f"/debug/pprof/profile?cgroup={past.cgroup}&since={since}&until={until}"
    profile = gzip.decompress(serve(past.daemon, "--pprof").get(path).body)
    assert b"parse_fast" in profile and b"parse_slowly" not in profile


@pytest.mark.slow
def test_the_page_has_the_counters_and_the_graph_of_a_range(past, tmp_path):
    both = "--since", past.ranges[0][0], "--until", past.ranges[1][1]
    past.daemon.pmuctl("export", "html", past.cgroup, *both, "-o", tmp_path / "page.html")
    browser = Browser(tmp_path)
    try:
        page = browser.open(tmp_path / "page.html")
        lanes = page.texts(".lane-labels span:first-child")
        assert lanes == ["cpu-clock, sampled", "cpu-clock", "page-faults"]
        assert {"parse_fast.isra.0", "parse_slowly.isra.0"} <= set(page.texts(".frame"))
        page.drag(".plot", 0, 0.2)
        assert [n for n in page.texts(".frame") if n.startswith("parse")] == ["parse_fast.isra.0"]
        assert page.complaints() == []
    finally:
        browser.driver.quit()
