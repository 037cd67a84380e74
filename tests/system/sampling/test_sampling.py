"""Sampling on the real kernel. Each page that the workload touches is one fault, in touch_pages."""

import os
import resource
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.harness import BUILD, CPUS, PATIENCE, pmuctl, pmuctl_json, wait_for
from support.sampling import (
    EVERY_FAULT,
    SAMPLED,
    Worker,
    children,
    configure,
    events_in,
    make_sysfs,
    notes,
    process_field,
    refusal,
    report,
    sampler,
    settle,
    status,
    work,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

OWN_TMP = 'exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 "$@"'
OWN_MOUNTS = ["unshare", "--mount", "sh", "-ec"]
CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", OWN_TMP]


@pytest.fixture
def faults(daemon, cgroups):
    """Not yet started. Gives the memory report of a cgroup."""
    configure(daemon)
    write_profile(daemon, cgroups.path("a*"), EVERY_FAULT)
    cgroups.make("a")
    return lambda name="a", **more: report(daemon, "Memory", cgroups.path(name), **more)


def test_the_function_that_faults_in_a_new_cgroup_tops_its_report_after_it_has_exited(
    daemon, cgroups
):
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), "[Memory]\nPeriod=1")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    cgroups.make("new")
    work(cgroups, "new", "fault", 3000)
    cgroups.remove("new")

    result = report(daemon, "Memory", cgroups.path("new"))
    top = result["symbols"][0]
    assert (top["symbol"], top["file"], top["samples"]) == ("touch_pages", str(SAMPLED), 3000)
    assert (result["lost"], result["cgroups"]) == (0, 1)
    assert result["source"] == "page-faults, with page-fault addresses"
    assert "cannot sample loads and stores" in result["sources"][0]["fallback"]
    assert result.get("latency") is None


def test_pmuctl_prints_a_cgroup_s_report(daemon, cgroups, faults):
    daemon.start()
    work(cgroups, "a", "fault", 1000)
    text = daemon.pmuctl("report", "memory", cgroups.path("a"), "--since", "1min").stdout
    assert "touch_pages" in text and "page-faults" in text
    assert "is not sampled" in daemon.pmuctl("report", "stacks", "/nowhere", status=1).stderr


def test_without_a_pmu_a_timer_finds_the_hot_loop_and_its_caller(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Stacks]\nFrequency=1000")
    cgroups.make("a")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    work(cgroups, "a", "spin", 300)

    result = report(daemon, "Stacks", cgroups.path("a"))
    assert result["source"] == "cpu-clock, with frame pointers"
    assert result["symbols"][0]["symbol"] == "hot_loop"
    assert result["events"] == result["samples"] * 1_000_000
    (caller,) = (row for row in result["totals"] if row.get("symbol") == "carry_out")
    assert caller["totalEvents"] > 0.8 * result["events"]


def test_without_a_pmu_branches_say_why_they_cannot_run_and_the_rest_goes_on(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Branches]\n[Stacks]")
    cgroups.make("a")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))

    branches, stacks = status(daemon)["samplers"]
    assert (branches["state"], stacks["state"]) == ("unsupported", "sampling")
    assert "no hardware PMU" in branches["reason"] and branches["reason"] in daemon.log()
    assert branches["reason"] in refusal(daemon, "Branches", cgroups.path("a"))


def test_a_software_event_has_no_branches_even_in_a_cgroup_that_came_later(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), "[Branches]\nEvent=cpu-clock")
    daemon.start()
    cgroups.make("a")
    assert "only the processor's own events" in refusal(daemon, "Branches", cgroups.path("a"))


def test_each_sample_goes_to_its_own_cgroup_and_to_its_ancestors(daemon, cgroups, faults):
    cgroups.make("a/old", "a2")
    daemon.start()
    cgroups.make("a/old/new")
    for name, pages in {"a": 100, "a/old": 200, "a/old/new": 400, "a2": 800}.items():
        work(cgroups, name, "fault", pages)

    seen = {name: events_in(faults(name)) for name in ("a", "a/old", "a/old/new", "a2", "a*")}
    assert seen == {"a": 700, "a/old": 600, "a/old/new": 400, "a2": 800, "a*": 1500}


def test_samples_of_unmatched_and_excluded_cgroups_are_never_stored(daemon, cgroups):
    excluding = f"Exclude={cgroups.path('a/secret')}\n{EVERY_FAULT}"
    write_profile(daemon, cgroups.path("a"), excluding)
    cgroups.make("a/secret/deeper", "b")
    daemon.start()
    for name in ("b", "a/secret", "a/secret/deeper"):
        work(cgroups, name, "fault", 500)
        assert "is not sampled" in refusal(daemon, "Memory", cgroups.path(name))

    assert sampler(daemon)["received"] >= 1500
    assert (sampler(daemon)["stored"], status(daemon)["history"]["bytes"]) == (0, 0)


def test_an_unmatched_parent_does_not_pass_its_sampled_child_off_as_the_whole(
    daemon, cgroups, faults
):
    daemon.start()
    work(cgroups, "a", "fault", 10)
    assert "is not sampled" in refusal(daemon, "Memory", cgroups.root)


def test_an_idle_cgroup_has_an_empty_report_that_says_so(daemon, faults):
    daemon.start()
    result = faults()
    assert (result["samples"], result["symbols"]) == (0, [])
    assert "No sample fell" in notes(result)


def test_in_a_cgroup_namespace_a_new_cgroup_goes_by_the_name_that_pmud_sees(
    daemon, cgroups, hierarchy
):
    cgroups.make("box")
    write_profile(daemon, "/new", EVERY_FAULT)
    enter = f'echo 0 >{cgroups.folder}/box/cgroup.procs && exec unshare --cgroup --mount "$@"'
    mount = f'umount {hierarchy} && mount -t cgroup2 none {hierarchy} && exec "$@"'
    daemon.start(wrapper=["sh", "-c", enter, "sh", "sh", "-c", mount, "sh"])
    cgroups.make("box/new")
    work(cgroups, "box/new", "fault", 100)
    assert events_in(report(daemon, "Memory", "/new")) == 100


def test_cgroups_that_come_and_go_keep_their_samples_and_are_then_forgotten(
    daemon, cgroups, faults
):
    daemon.start()
    cgroups.run("a", "churn", 300)
    result = faults("a/c*")
    assert result["cgroups"] == 300 and result["symbols"][0]["events"] == 300 * 20
    wait_for(lambda: sampler(daemon)["cgroups"] == 1)


def test_descriptors_and_rings_do_not_grow_with_the_cgroups(daemon, cgroups, faults):
    daemon.start()
    before = (daemon.perf_descriptors(), sampler(daemon)["rings"])
    cgroups.make(*(f"a{i}" for i in range(300)))
    assert sampler(daemon)["cgroups"] == 301
    assert (daemon.perf_descriptors(), sampler(daemon)["rings"]) == before
    assert before[1] == os.cpu_count()


def test_one_process_that_moves_is_booked_where_it_was_each_time(daemon, cgroups, faults):
    cgroups.make("a2", "b")
    daemon.start()
    moves = ["join", cgroups.folder / "b", "fault", 200, "join", cgroups.folder / "a2"]
    work(cgroups, "a", "fault", 100, *moves, "fault", 400)
    assert (events_in(faults("a")), events_in(faults("a2"))) == (100, 400)


def test_a_process_older_than_pmud_resolves_and_so_do_its_threads_and_children(
    daemon, cgroups, faults
):
    worker = Worker(cgroups, "a")
    daemon.start()
    worker.do("child", 100)
    assert events_in(faults()) == 100
    worker.do("fault", 200)
    worker.do("thread", 400)
    worker.end()
    assert events_in(faults()) == 700


def test_an_older_process_that_wakes_only_to_exit_has_its_names(daemon, cgroups, faults):
    worker = Worker(cgroups, "a")
    daemon.start()
    for _ in range(20):
        settle(daemon)
    daemon.process.send_signal(signal.SIGSTOP)
    worker.do("fault", 100)
    worker.end()
    daemon.process.send_signal(signal.SIGCONT)
    assert events_in(faults()) == 100


def test_a_report_s_time_begins_when_its_cgroup_was_first_matched(daemon, cgroups, faults):
    cgroups.make("b")
    daemon.start()
    began_ns = time.time_ns()
    write_profile(daemon, cgroups.path("b"), EVERY_FAULT, "later")
    daemon.reload()
    assert faults("a")["fromNs"] < began_ns < faults("b")["fromNs"]


def test_after_an_exec_the_same_addresses_are_the_new_program_s(daemon, cgroups, faults):
    daemon.start()
    worker = Worker(cgroups, "a", BUILD / "tests/programs/sampled-fixed")
    worker.do("fault", 100)
    worker.do("exec", BUILD / "tests/programs/sampled-other")
    worker.do("fault", 300)
    worker.end()
    result = faults()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 300)


@pytest.mark.parametrize("deleted", ["before it is sampled", "after it has exited"])
def test_a_deleted_binary_keeps_its_symbols(daemon, cgroups, faults, deleted):
    program = Path(shutil.copy(SAMPLED, daemon.folder))
    daemon.start()
    worker = Worker(cgroups, "", program)
    if deleted == "before it is sampled":
        program.unlink()
    worker.do("join", cgroups.folder / "a")
    worker.do("fault", 100)
    settle(daemon)
    worker.end()
    program.unlink(missing_ok=True)
    shutil.copy(BUILD / "tests/programs/sampled-other", program)
    assert events_in(faults()) == 100


def test_each_version_of_a_binary_that_is_overwritten_in_place_has_its_own_names(
    daemon, cgroups, faults
):
    program = Path(shutil.copy(BUILD / "tests/programs/sampled-fixed", daemon.folder))
    daemon.start()
    work(cgroups, "a", "fault", 100, program=program)
    settle(daemon)
    program.write_bytes((BUILD / "tests/programs/sampled-other").read_bytes())
    work(cgroups, "a", "fault", 300, program=program)
    result = faults()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 300)

    path = daemon.folder / "exported"
    daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path)
    again = pmuctl_json("report", "memory", "--input", path)
    assert (events_in(again), events_in(again, "touch_other")) == (0, 300)


def test_a_binary_that_is_overwritten_before_it_is_read_lends_no_names_to_the_old_one_s_samples(
    daemon, cgroups, faults
):
    program = Path(shutil.copy(BUILD / "tests/programs/sampled-fixed", daemon.folder))
    daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    work(cgroups, "a", "fault", 100, program=program)
    # A file's times come from a clock that lags by up to a tick.
    time.sleep(0.02)
    program.write_bytes((BUILD / "tests/programs/sampled-other").read_bytes())
    work(cgroups, "a", "fault", 300, program=program)
    daemon.process.send_signal(signal.SIGCONT)
    settle(daemon)

    result = faults()
    assert (events_in(result), events_in(result, "touch_other")) == (0, 300)
    assert result["events"] >= 400 and "it was overwritten" in notes(result)

    path = daemon.folder / "exported"
    said = daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path).stderr
    assert f"No build-id for {program}" in said
    again = pmuctl_json("report", "memory", "--input", path)
    assert (events_in(again), events_in(again, "touch_other")) == (0, 300)


def test_a_binary_in_another_mount_namespace_is_not_taken_for_the_host_s(daemon, cgroups, faults):
    folder = daemon.folder / "bin"
    folder.mkdir()
    shutil.copy(BUILD / "tests/programs/sampled-other", folder / "program")
    script = f'mount -t tmpfs none {folder} && cp {BUILD}/tests/programs/sampled-fixed "$0" && exec "$0" "$@"'
    daemon.start()
    worker = Worker(cgroups, "a", folder / "program", ["unshare", "--mount", "sh", "-c", script])
    worker.do("fault", 100)
    settle(daemon)
    worker.end()
    result = faults()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 0)


def in_daemon_s_mounts(daemon, script):
    """Runs a script while the daemon cannot look, so that it must find the files by path."""
    daemon.process.send_signal(signal.SIGSTOP)
    command = ["nsenter", "--mount", "--target", str(daemon.process.pid), "sh", "-ec", script]
    subprocess.run(command, check=True, timeout=PATIENCE)
    daemon.process.send_signal(signal.SIGCONT)


def test_a_file_with_the_path_and_number_of_another_file_system_s_lends_no_names(
    daemon, cgroups, faults
):
    folder = daemon.folder / "bin"
    folder.mkdir()

    def install(name):
        return (
            f"mount -t tmpfs none {folder}; cp {BUILD}/tests/programs/{name} {folder}/program; "
            f"stat -c %i {folder}/program >>{daemon.folder}/inodes"
        )

    daemon.start(wrapper=[*OWN_MOUNTS, f'{install("sampled-other")}; exec "$@"', "sh"])
    run = f"{folder}/program join {cgroups.folder}/a fault 100"
    in_daemon_s_mounts(daemon, f"unshare --mount sh -ec '{install('sampled-fixed')}; {run}'")
    assert len(set((daemon.folder / "inodes").read_text().split())) == 1
    result = faults()
    assert result["events"] >= 100 and events_in(result, "touch_other") == 0


@pytest.mark.parametrize("mode, named", [("755", 100), ("700", 0)])
def test_on_an_overlay_a_short_process_s_file_is_found_if_it_is_public(
    daemon, cgroups, faults, mode, named
):
    script = f"""
        cd {daemon.folder}; mkdir one two both; mount -t tmpfs none one; mount -t tmpfs none two
        install -m {mode} {SAMPLED} one/program
        mount -t overlay -o lowerdir=one:two,xino=off none both; exec "$@"
    """
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no overlayfs loaded")
    daemon.start(wrapper=[*OWN_MOUNTS, script, "sh"])
    in_daemon_s_mounts(daemon, f"{daemon.folder}/both/program join {cgroups.folder}/a fault 100")
    assert events_in(faults()) == named


@pytest.mark.parametrize(
    "map_is, named", [("its own", 100), ("another user's", 0), ("newer", 0), ("rewritten", 100)]
)
def test_a_jit_that_has_exited_gets_only_its_own_map(daemon, cgroups, faults, map_is, named):
    daemon.start()
    worker = Worker(cgroups, "")
    worker.do("jit", 1)
    path, aside = (Path(f"/tmp/perf-{worker.process.pid}.{end}") for end in ("map", "aside"))
    try:
        daemon.process.send_signal(signal.SIGSTOP)
        worker.do("join", cgroups.folder / "a")
        worker.do("jit", 100)
        if map_is != "rewritten":
            path.rename(aside)
        daemon.process.send_signal(signal.SIGCONT)
        assert events_in(faults(), "jitted touch") == (100 if path.exists() else 0)
        for _ in range(20):
            settle(daemon)
        worker.end()
        wait_for(
            lambda: not [link for link in daemon.descriptors() if link.startswith("/tmp/perf")]
        )
        wait_for(lambda: "/tmp" not in daemon.descriptors())

        if aside.exists():
            aside.rename(path)
        if map_is == "another user's":
            os.chown(path, 65534, 65534)
        elif map_is != "its own":
            path.write_text(path.read_text().replace("jitted touch", "a later process's"))
            os.utime(path, (time.time() + 1,) * 2)
        assert events_in(faults(), "jitted touch") == named
    finally:
        path.unlink(missing_ok=True)
        aside.unlink(missing_ok=True)


def test_a_jit_s_map_is_found_in_its_container_under_its_inner_pid(daemon, cgroups, faults):
    daemon.start()
    worker = Worker(cgroups, "", wrapper=CONTAINER)
    worker.do("jit", 1)
    worker.do("join", cgroups.folder / "a")
    worker.do("jit", 100)
    settle(daemon)
    worker.end()
    assert events_in(faults(), "jitted touch") == 100


def test_a_jit_that_starts_after_the_first_samples_keeps_its_names(daemon, cgroups, faults):
    daemon.start()
    worker = Worker(cgroups, "a", wrapper=CONTAINER)
    worker.do("fault", 10)
    status(daemon)
    worker.do("jit", 100)
    wait_for(lambda: any("perf-1.map" in link for link in daemon.descriptors()))
    worker.end()
    assert events_in(faults(), "jitted touch") == 100


@pytest.mark.parametrize("is_older", [False, True])
def test_code_is_not_named_for_what_took_its_place(daemon, cgroups, faults, is_older):
    if not is_older:
        daemon.start()
    worker = Worker(cgroups, "")
    worker.do("plugin", daemon.folder / "first")
    if is_older:
        daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    worker.do("join", cgroups.folder / "a")
    worker.do("plugin", daemon.folder / "second")
    daemon.process.send_signal(signal.SIGCONT)

    result = faults()
    by_file = {row.get("file"): row["events"] for row in result["symbols"]}
    assert str(daemon.folder / "second") not in by_file
    assert by_file[None if is_older else str(daemon.folder / "first")] >= 100
    assert ("No mapping is known" in notes(result)) == is_older


def test_a_process_with_more_mappings_than_are_kept_keeps_its_symbols(daemon, cgroups, faults):
    daemon.start()
    worker = Worker(cgroups, "a")
    for _ in range(20):
        worker.do("map", 300)
        status(daemon)
    worker.do("fault", 100)
    worker.end()
    assert events_in(faults()) == 100
    assert status(daemon)["history"]["bytes"] < 3 << 20


def test_a_period_is_each_sample_s_weight(daemon, cgroups, faults):
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=page-faults\nPeriod=10")
    daemon.start()
    work(cgroups, "a", "pin", CPUS[0], "fault", 20000)
    result = faults()
    assert result["events"] == 10 * result["samples"]
    assert events_in(result) == pytest.approx(20000, rel=0.05)


def test_the_window_of_a_new_cgroup_is_not_cut_to_its_age(daemon, cgroups, faults):
    daemon.start()
    time.sleep(1)
    made_ns = time.time_ns()
    cgroups.make("a/new")
    work(cgroups, "a/new", "fault", 100)
    assert faults("a/new")["fromNs"] < made_ns - 900_000_000


def test_since_leaves_out_what_is_older(daemon, cgroups, faults):
    daemon.start()
    work(cgroups, "a", "fault", 100)
    time.sleep(1)
    began = time.monotonic()
    work(cgroups, "a", "fault", 200)
    recent = faults(sinceMs=int((time.monotonic() - began) * 1000) + 800)
    assert (events_in(recent), events_in(faults())) == (200, 300)
    assert "Sampling began only" in notes(faults(sinceMs=600_000))


def test_old_samples_go_and_take_their_binaries_with_them(daemon, cgroups, faults):
    daemon.start()
    work(cgroups, "a", "fault", 100)
    settle(daemon)
    assert status(daemon)["history"]["binaries"] > 0
    configure(daemon, History="1s")
    daemon.reload()
    wait_for(lambda: status(daemon)["history"]["binaries"] == 0)
    assert status(daemon)["history"]["bytes"] == 0
    assert faults()["samples"] == 0


@pytest.mark.parametrize("n_children", [0, 100])
def test_a_noisy_cgroup_evicts_only_itself_however_many_children_it_makes(
    daemon, cgroups, faults, n_children
):
    configure(daemon, HistoryMemoryMax="1M")
    noisy = [f"a-noisy/{i}" for i in range(n_children)] or ["a-noisy"]
    cgroups.make(*noisy)
    daemon.start()
    work(cgroups, "a", "fault", 3000)
    for name in noisy:
        work(cgroups, name, "fault", 40000 // len(noisy))

    history = status(daemon)["history"]
    assert history["bytes"] <= 1 << 20 and history["evicted"] > 25000
    assert history["samples"] + history["evicted"] == sampler(daemon)["stored"]
    assert events_in(faults()) == 3000 and "HistoryMemoryMax" not in notes(faults())
    assert "HistoryMemoryMax" in notes(faults("a-noisy"))


def test_after_an_eviction_a_report_covers_the_time_that_it_says(daemon, cgroups, faults):
    configure(daemon, HistoryMemoryMax="1M")
    cgroups.make("a/quiet")
    daemon.start()
    work(cgroups, "a/quiet", "fault", 100)
    began_ns = time.time_ns()
    while status(daemon)["history"]["evicted"] == 0:
        work(cgroups, "a", "fault", 10000)
    result = faults()
    assert result["fromNs"] > began_ns and result["cgroups"] == 1
    assert f"last {(result['toNs'] - result['fromNs']) / 1e9:.1f} s are covered" in notes(result)
    assert events_in(faults("a/quiet")) == 100


def test_a_cgroup_that_has_had_all_its_samples_dropped_is_not_called_idle(daemon, cgroups, faults):
    configure(daemon, HistoryMemoryMax="256K")
    daemon.start()
    cgroups.run("a", "churn", 1000)
    result = faults("a/c*")
    assert 0 < result["cgroups"] < 1000 and "all their samples dropped" in notes(result)


def test_what_a_full_ring_loses_is_counted(daemon, cgroups, faults):
    daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    work(cgroups, "a", "pin", CPUS[0], "fault", 100_000)
    daemon.process.send_signal(signal.SIGCONT)
    status(daemon)
    work(cgroups, "a", "pin", CPUS[0], "fault", 1)

    result = faults()
    assert 0 < result["samples"] < 100_000 <= result["samples"] + result["lost"]
    assert sampler(daemon)["lost"] >= result["lost"]
    assert "the host's samples" in notes(result)
    assert " samples, at most " in daemon.pmuctl("report", "memory", cgroups.path("a")).stdout


def test_over_its_cpu_budget_it_slows_down_and_the_weights_still_add_up(daemon, cgroups, faults):
    configure(daemon, CPUBudget="0.05%")
    daemon.start()
    worker = Worker(cgroups, "a")
    worker.do("pin", CPUS[0])
    pages = 0
    while (slowdown := sampler(daemon)["slowdown"]) == 1:
        worker.do("steady", 30_000)
        pages += 30_000
        assert pages < 900_000
    worker.do("fault", 60_000)
    pages += 60_000

    result = faults()
    assert result["samples"] <= pages - 60_000 + 2 * 60_000 / slowdown + 1000
    assert result["samples"] < result["events"]
    # Each switch of tasks can move up to a period to or from a neighbour.
    slack = max(0.05 * pages, 20 * sampler(daemon)["slowdown"])
    assert events_in(result) == pytest.approx(pages, abs=slack)
    assert "CPUBudget=" in notes(result) and len(result["sources"]) == 1


def test_a_reload_that_changes_the_rate_keeps_the_history(daemon, cgroups, faults):
    daemon.start()
    worker = Worker(cgroups, "a")
    worker.do("pin", CPUS[0])
    worker.do("fault", 1000)
    sections = "[Memory]\nEvent=page-faults\nPeriod=4\n[Stacks]"
    write_profile(daemon, cgroups.path("a"), sections, "renamed")
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()
    assert events_in(faults()) == 1000
    worker.do("fault", 8000)
    assert events_in(faults()) == pytest.approx(9000, rel=0.05)


def test_a_reload_that_changes_nothing_misses_no_sample(daemon, cgroups, faults):
    daemon.start()
    busy = subprocess.Popen([SAMPLED, "join", cgroups.folder / "a", "steady", "20000"])
    cgroups.processes.append(busy)
    while busy.poll() is None:
        daemon.reload()
    assert events_in(faults()) == 20000


def test_a_reload_drops_the_history_of_a_cgroup_that_is_no_longer_matched(daemon, cgroups, faults):
    cgroups.make("a2")
    daemon.start()
    work(cgroups, "a", "fault", 100)
    work(cgroups, "a2", "fault", 200)
    write_profile(daemon, cgroups.path("a2"), EVERY_FAULT)
    daemon.reload()
    assert "is not sampled" in refusal(daemon, "Memory", cgroups.path("a"))
    assert status(daemon)["history"]["samples"] == faults("a2")["samples"] >= 200


def test_two_events_are_never_added_up_and_each_can_be_asked_for(daemon, cgroups, faults):
    daemon.start()
    work(cgroups, "a", "fault", 100)
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=minor-faults\nPeriod=1")
    daemon.reload()
    work(cgroups, "a", "fault", 300)

    assert events_in(faults()) == 300 and "page-faults are left out" in notes(faults())
    assert events_in(faults(event="page-faults")) == 100
    assert "no samples of cycles" in refusal(daemon, "Memory", cgroups.path("a"), event="cycles")


def test_profiles_that_come_to_one_event_share_it_and_count_nothing_twice(daemon, cgroups, faults):
    write_profile(daemon, cgroups.path("a"), "[Memory]\nFrequency=50", "implicit")
    write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=faults\nPeriod=7", "alias")
    daemon.start("--sysfs", make_sysfs(daemon, "none"))
    work(cgroups, "a", "fault", 500)

    shared = sampler(daemon)
    assert shared["profiles"] == ["alias", "implicit", "sampled"]
    assert shared["request"]["period"] == 1 and "ask for different things" in notes(shared)
    assert events_in(faults()) == 500


def test_a_hold_leaves_software_samplers_running(daemon, cgroups, faults):
    daemon.start()
    assert daemon.connect().call("io.pmud.hardware.Hold", more=True)["continues"]
    work(cgroups, "a", "fault", 100)
    assert events_in(faults()) == 100


def test_under_a_limit_on_locked_memory_the_rings_shrink_and_it_says_so(daemon, cgroups, faults):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
        pytest.skip("this host puts no limit on rings")
    daemon.start(
        wrapper=["setpriv", "--bounding-set=-ipc_lock"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 20, 1 << 20)),
    )
    work(cgroups, "a", "fault", 100)
    assert (sampler(daemon)["state"], sampler(daemon)["rings"]) == ("sampling", os.cpu_count())
    assert "LimitMEMLOCK=" in status(daemon)["problems"][0]
    assert events_in(faults()) == 100


def test_counters_that_run_out_of_descriptors_leave_sampling_its_own(daemon, cgroups, faults):
    limit = 128 + 16 * os.cpu_count()
    cgroups.make(*(f"b{i}" for i in range(limit)))
    daemon.write("greedy", cgroups.path("b*"), "page-faults")
    daemon.start(
        "--backend=kernel",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    work(cgroups, "a", "fault", 100)
    assert daemon.status()["descriptors"]["needed"] > limit
    assert events_in(faults()) == 100
    # Clients have a quarter of the limit, and none of it has been taken.
    assert len(daemon.descriptors()) <= limit - limit // 4


def test_status_and_check_describe_the_sections(daemon, cgroups, faults):
    write_profile(daemon, cgroups.path("a"), "[Stacks]\n[Branches]\nFilter=u\nPeriod=5000", "more")
    text = daemon.start("--sysfs", make_sysfs(daemon, "none")).pmuctl("status").stdout
    assert "Sampler of branches: unsupported: this host has no hardware PMU" in text
    assert "Sampler of stacks: sampling" in text and "49 a second on each CPU" in text
    assert "matches nothing" not in text

    (profile,) = pmuctl_json("check", daemon.profiles / "more.conf")["profiles"]
    assert profile["sampling"] == [
        {"kind": "branches", "period": 5000, "filter": "any,u"},
        {"kind": "stacks", "frequency": 49, "callGraph": "fp"},
    ]
    assert "one sample in 5,000 events" in pmuctl("check", daemon.profiles / "more.conf").stdout


@pytest.mark.parametrize(
    "parameters, culprit",
    [
        ({}, "cgroup"),
        ({"cgroup": ""}, "cgroup"),
        ({"cgroup": "/", "sinceMs": 0}, "sinceMs"),
        ({"cgroup": "/", "sinceMs": -1}, "sinceMs"),
        ({"cgroup": "/", "limit": 0}, "limit"),
    ],
)
def test_a_bad_parameter_is_named(daemon, parameters, culprit):
    reply = daemon.start().connect().call("io.pmud.reports.Stacks", parameters)
    assert reply["parameters"] == {"parameter": culprit}


class TestWorkers:
    @pytest.fixture
    def ask(self, daemon, cgroups, faults):
        daemon.start()
        work(cgroups, "a", "fault", 20000)

        def send():
            client = daemon.connect()
            client.send("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
            return client

        return send

    @pytest.fixture
    def stuck(self, daemon, ask):
        """A client, and its worker, which has been stopped in the middle of its work."""

        def catch():
            client = ask()
            while not select.select([client.socket], [], [], 0)[0]:
                for pid in children(daemon.process.pid):
                    with suppress(OSError):
                        if children(pid):
                            os.kill(pid, signal.SIGSTOP)
                            while (state := process_field(pid, "State")[0]) not in "TZ":
                                time.sleep(0.001)
                            if state == "T" and children(pid):
                                return client, pid
                            os.kill(pid, signal.SIGCONT)

        return wait_for(catch)

    def test_more_calls_than_workers_are_all_answered(self, daemon, ask):
        for client in [ask() for _ in range(10)]:
            assert events_in(client.receive()["parameters"]) == 20000
        wait_for(lambda: not children(daemon.process.pid))

    def test_a_stuck_one_holds_up_no_other_client(self, stuck, faults):
        assert events_in(faults()) == 20000

    def test_it_has_no_event_or_socket_of_the_daemon_s_nor_the_right_to_events(self, daemon, stuck):
        _, pid = stuck
        held = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir() if int(fd.name) > 2}
        assert not [link for link in held & set(daemon.descriptors()) if link[0] != "/"]
        assert "perf_event" not in Path(f"/proc/{pid}/maps").read_text()
        assert int(process_field(pid, "CapPrm"), 16) & (1 << 21 | 1 << 38 | 1 << 39) == 0

    def test_it_ends_when_its_client_leaves(self, daemon, stuck):
        stuck[0].socket.close()
        wait_for(lambda: not children(daemon.process.pid))

    def test_its_death_is_an_error_and_the_connection_goes_on(self, stuck):
        client, pid = stuck
        os.kill(pid, signal.SIGKILL)
        assert client.receive()["error"] == "io.pmud.reports.Failed"
        assert client.call("io.systemd.service.Ping") == {"parameters": {}}

    def test_calls_past_the_limit_are_refused(self, daemon, ask):
        daemon.process.send_signal(signal.SIGSTOP)
        clients = [ask() for _ in range(60)]
        daemon.process.send_signal(signal.SIGCONT)
        replies = [client.receive()["parameters"] for client in clients]
        assert 60 - 32 - 4 <= replies.count({"limit": "waitingReports", "maximum": 32}) <= 60 - 32
