"""How samples get their functions' names while processes, mappings and files come and go."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.dsos import FIXED, OTHER
from support.harness import HANG_TIMEOUT_S, pmuctl_json, wait_for
from support.sampling import (
    SAMPLED,
    SampledProcess,
    events_in,
    notes,
    run_sampled,
    sampling_status,
    wait_for_readers,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

OWN_TMP = 'exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 "$@"'
OWN_MOUNTS = ["unshare", "--mount", "sh", "-ec"]
CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", OWN_TMP]


def test_a_process_older_than_pmud_resolves_and_so_do_its_threads_and_children(
    daemon, cgroups, fault_report
):
    workload = SampledProcess(cgroups, "a")
    daemon.start()
    workload.do("child", 100)
    assert events_in(fault_report()) == 100
    workload.do("fault", 200)
    workload.do("thread", 400)
    workload.end()
    assert events_in(fault_report()) == 700


def test_an_older_process_that_wakes_only_to_exit_has_its_names(daemon, cgroups, fault_report):
    workload = SampledProcess(cgroups, "a")
    daemon.start()
    for _ in range(20):
        wait_for_readers(daemon)
    daemon.process.send_signal(signal.SIGSTOP)
    workload.do("fault", 100)
    workload.end()
    daemon.process.send_signal(signal.SIGCONT)
    assert events_in(fault_report()) == 100


def test_after_an_exec_the_same_addresses_are_the_new_programs(daemon, cgroups, fault_report):
    daemon.start()
    workload = SampledProcess(cgroups, "a", FIXED)
    workload.do("fault", 100)
    workload.do("exec", OTHER)
    workload.do("fault", 300)
    workload.end()
    result = fault_report()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 300)


@pytest.mark.parametrize("deleted", ["before it is sampled", "after it has exited"])
def test_a_deleted_binary_keeps_its_symbols(daemon, cgroups, fault_report, deleted):
    program = Path(shutil.copy(SAMPLED, daemon.directory))
    daemon.start()
    workload = SampledProcess(cgroups, "", program)
    if deleted == "before it is sampled":
        program.unlink()
    workload.do("join", cgroups.directory / "a")
    workload.do("fault", 100)
    wait_for_readers(daemon)
    workload.end()
    program.unlink(missing_ok=True)
    shutil.copy(OTHER, program)
    assert events_in(fault_report()) == 100


def test_each_version_of_a_binary_that_is_overwritten_in_place_has_its_own_names(
    daemon, cgroups, fault_report
):
    program = Path(shutil.copy(FIXED, daemon.directory))
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100, program=program)
    wait_for_readers(daemon)
    program.write_bytes(OTHER.read_bytes())
    run_sampled(cgroups, "a", "fault", 300, program=program)
    result = fault_report()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 300)

    path = daemon.directory / "exported"
    daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path)
    again = pmuctl_json("report", "memory", "--input", path)
    assert (events_in(again), events_in(again, "touch_other")) == (0, 300)


def test_a_binary_that_is_overwritten_before_it_is_read_gives_no_names_to_the_old_ones_samples(
    daemon, cgroups, fault_report
):
    program = Path(shutil.copy(FIXED, daemon.directory))
    daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    run_sampled(cgroups, "a", "fault", 100, program=program)
    # A file's times come from a clock that lags by up to a tick.
    time.sleep(0.02)
    program.write_bytes(OTHER.read_bytes())
    run_sampled(cgroups, "a", "fault", 300, program=program)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for_readers(daemon)

    result = fault_report()
    assert (events_in(result), events_in(result, "touch_other")) == (0, 300)
    assert result["events"] >= 400 and "it was overwritten" in notes(result)

    path = daemon.directory / "exported"
    said = daemon.pmuctl("export", "perf", cgroups.path("a"), "-o", path).stderr
    assert f"No build-id for {program}" in said
    again = pmuctl_json("report", "memory", "--input", path)
    assert (events_in(again), events_in(again, "touch_other")) == (0, 300)


def test_a_binary_in_another_mount_namespace_is_not_taken_for_the_hosts(
    daemon, cgroups, fault_report
):
    directory = daemon.directory / "bin"
    directory.mkdir()
    shutil.copy(OTHER, directory / "program")
    script = f'mount -t tmpfs none {directory} && cp {FIXED} "$0" && exec "$0" "$@"'
    daemon.start()
    workload = SampledProcess(
        cgroups, "a", directory / "program", ["unshare", "--mount", "sh", "-c", script]
    )
    workload.do("fault", 100)
    wait_for_readers(daemon)
    workload.end()
    result = fault_report()
    assert (events_in(result), events_in(result, "touch_other")) == (100, 0)


def in_daemons_mounts(daemon, script):
    """Runs a script while the daemon cannot look, so that it must find the files by path."""
    daemon.process.send_signal(signal.SIGSTOP)
    command = ["nsenter", "--mount", "--target", str(daemon.process.pid), "sh", "-ec", script]
    subprocess.run(command, check=True, timeout=HANG_TIMEOUT_S)
    daemon.process.send_signal(signal.SIGCONT)


def test_a_file_with_the_path_and_number_of_another_file_systems_gives_no_names(
    daemon, cgroups, fault_report
):
    directory = daemon.directory / "bin"
    directory.mkdir()

    def install(program):
        return (
            f"mount -t tmpfs none {directory}; cp {program} {directory}/program; "
            f"stat -c %i {directory}/program >>{daemon.directory}/inodes"
        )

    daemon.start(wrapper=[*OWN_MOUNTS, f'{install(OTHER)}; exec "$@"', "sh"])
    run = f"{directory}/program join {cgroups.directory}/a fault 100"
    in_daemons_mounts(daemon, f"unshare --mount sh -ec '{install(FIXED)}; {run}'")
    assert len(set((daemon.directory / "inodes").read_text().split())) == 1
    result = fault_report()
    assert result["events"] >= 100 and events_in(result, "touch_other") == 0


@pytest.mark.parametrize("mode, named", [("755", 100), ("700", 0)])
def test_on_an_overlay_a_short_process_file_is_found_if_it_is_public(
    daemon, cgroups, fault_report, mode, named
):
    script = f"""
        cd {daemon.directory}; mkdir one two both; mount -t tmpfs none one; mount -t tmpfs none two
        install -m {mode} {SAMPLED} one/program
        mount -t overlay -o lowerdir=one:two,xino=off none both; exec "$@"
    """
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no overlayfs loaded")
    daemon.start(wrapper=[*OWN_MOUNTS, script, "sh"])
    in_daemons_mounts(
        daemon, f"{daemon.directory}/both/program join {cgroups.directory}/a fault 100"
    )
    assert events_in(fault_report()) == named


@pytest.mark.parametrize(
    "map_is, named", [("its own", 100), ("another user's", 0), ("newer", 0), ("rewritten", 100)]
)
def test_a_jit_that_has_exited_gets_only_its_own_map(daemon, cgroups, fault_report, map_is, named):
    daemon.start()
    workload = SampledProcess(cgroups, "")
    workload.do("jit", 1)
    path, aside = (Path(f"/tmp/perf-{workload.process.pid}.{end}") for end in ("map", "aside"))
    try:
        daemon.process.send_signal(signal.SIGSTOP)
        workload.do("join", cgroups.directory / "a")
        workload.do("jit", 100)
        if map_is != "rewritten":
            path.rename(aside)
        daemon.process.send_signal(signal.SIGCONT)
        assert events_in(fault_report(), "jitted touch") == (100 if path.exists() else 0)
        for _ in range(20):
            wait_for_readers(daemon)
        workload.end()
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
        assert events_in(fault_report(), "jitted touch") == named
    finally:
        path.unlink(missing_ok=True)
        aside.unlink(missing_ok=True)


def test_a_jits_map_is_found_in_its_container_under_its_inner_pid(daemon, cgroups, fault_report):
    daemon.start()
    workload = SampledProcess(cgroups, "", wrapper=CONTAINER)
    workload.do("jit", 1)
    workload.do("join", cgroups.directory / "a")
    workload.do("jit", 100)
    wait_for_readers(daemon)
    workload.end()
    assert events_in(fault_report(), "jitted touch") == 100


def test_a_jit_that_starts_after_the_first_samples_keeps_its_names(daemon, cgroups, fault_report):
    daemon.start()
    workload = SampledProcess(cgroups, "a", wrapper=CONTAINER)
    workload.do("fault", 10)
    sampling_status(daemon)
    workload.do("jit", 100)
    wait_for(lambda: any("perf-1.map" in link for link in daemon.descriptors()))
    workload.end()
    assert events_in(fault_report(), "jitted touch") == 100


@pytest.mark.parametrize("is_older", [False, True])
def test_code_is_not_named_for_what_took_its_place(daemon, cgroups, fault_report, is_older):
    if not is_older:
        daemon.start()
    workload = SampledProcess(cgroups, "")
    workload.do("plugin", daemon.directory / "first")
    if is_older:
        daemon.start()
    daemon.process.send_signal(signal.SIGSTOP)
    workload.do("join", cgroups.directory / "a")
    workload.do("plugin", daemon.directory / "second")
    daemon.process.send_signal(signal.SIGCONT)

    result = fault_report()
    by_file = {row.get("file"): row["events"] for row in result["symbols"]}
    assert str(daemon.directory / "second") not in by_file
    assert by_file[None if is_older else str(daemon.directory / "first")] >= 100
    assert ("No mapping is known" in notes(result)) == is_older


def test_a_process_with_more_mappings_than_are_kept_keeps_its_symbols(
    daemon, cgroups, fault_report
):
    daemon.start()
    workload = SampledProcess(cgroups, "a")
    for _ in range(20):
        workload.do("map", 300)
        sampling_status(daemon)
    workload.do("fault", 100)
    workload.end()
    assert events_in(fault_report()) == 100
    assert sampling_status(daemon)["history"]["bytes"] < 3 << 20
