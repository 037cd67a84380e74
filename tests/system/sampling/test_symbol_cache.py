"""The symbol cache: when it closes a file, whose symbols it evicts, and who may see them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.dsos import FIXED, OTHER, install, renamed, run_and_delete
from support.harness import run, unavailable, wait_for
from support.processes import stopped
from support.sampling import (
    SAMPLED,
    SampledProcess,
    configure,
    events_in,
    notes,
    run_sampled,
    sampling_status,
    wait_for_readers,
)
from support.tenants import ALICE, connect_as

pytestmark = pytest.mark.usefixtures("drop_samples")


@pytest.fixture
def mount(daemon):
    """Mounts on a new directory of that name. A file system that the kernel lacks is skipped."""
    made = []

    def make(name, kind, options="mode=755", source="none"):
        if kind not in Path("/proc/filesystems").read_text().split():
            pytest.skip(f"this kernel has no {kind} loaded")
        (daemon.directory / name).mkdir()
        run("mount", "-t", kind, "-o", options, source, daemon.directory / name)
        made.append(daemon.directory / name)
        return made[-1]

    yield make
    for directory in reversed(made):
        subprocess.run(["umount", "--lazy", "--quiet", directory])


def unmounts(directory):
    return subprocess.run(["umount", directory], capture_output=True).returncode == 0


def lines_of(value):
    """(address, "source:line") of every piece of code in a report that has a line."""
    if isinstance(value, dict) and value.get("line"):
        return {(value["address"], f"{value['source']}:{value['line']}")}
    items = value.values() if isinstance(value, dict) else value if type(value) is list else []
    return set().union(*map(lines_of, items))


@pytest.mark.parametrize("has_build_id", [True, False])
def test_an_exited_programs_file_system_can_go_and_its_names_and_lines_stay(
    daemon, cgroups, shared_report, mount, has_build_id
):
    directory = mount("disk", "tmpfs")
    removal = [] if has_build_id else ["--remove-section", ".note.gnu.build-id"]
    run("objcopy", *removal, FIXED, directory / "program")
    daemon.start()
    workload = SampledProcess(cgroups, "a", directory / "program")
    workload.do("fault", 100)
    wait_for_readers(daemon)
    workload.end()
    wait_for(lambda: unmounts(directory))

    result = shared_report()
    assert events_in(result) == 100
    lines = {(address, line) for address, line in lines_of(result) if "sampled.c" in line}
    assert lines
    for address, line in lines:
        expected = run("addr2line", "-e", FIXED, address).split()[0]
        assert Path(line).name == Path(expected).name


@pytest.mark.parametrize("written", ["before pmud looks", "just before the end", "anew"])
def test_a_jits_map_is_let_go_after_its_exit_and_is_kept_whole(
    daemon, cgroups, shared_report, mount, written
):
    directory = mount("tmp", "tmpfs")
    script = f'exec 3<"$0"; mount --bind {directory} /tmp; exec /proc/self/fd/3 "$@"'
    daemon.start()
    workload = SampledProcess(cgroups, "a", wrapper=["unshare", "--mount", "sh", "-ec", script])
    with stopped(daemon.process):
        workload.do("jit", 1)
        if written == "just before the end":
            (directory / f"perf-{workload.process.pid}.map").unlink()
    wait_for_readers(daemon)
    with stopped(daemon.process):
        if written == "anew":
            (directory / f"perf-{workload.process.pid}.map").unlink()
        workload.do("jit", 100)
        workload.end()
    wait_for(lambda: unmounts(directory))
    assert events_in(shared_report(), "jitted touch") == 100


@pytest.mark.parametrize(
    "user, mode, named", [(0, 0o600, 100), (ALICE, 0o644, 100), (ALICE, 0o600, 0)]
)
def test_a_jit_that_ends_unseen_has_roots_map_if_its_parent_could_read_that(
    daemon, cgroups, shared_report, user, mode, named
):
    """The parent becomes that user once its child has run."""
    script = f"""
        {SAMPLED} join {cgroups.directory}/a jit 100 & wait
        exec setpriv --reuid={user} sh -c "echo $!; exec sleep infinity"
    """
    daemon.start()
    with stopped(daemon.process):
        cgroups.processes.append(subprocess.Popen(["sh", "-ec", script], stdout=subprocess.PIPE))
        path = Path(f"/tmp/perf-{int(cgroups.processes[-1].stdout.readline())}.map")
        path.chmod(mode)
    try:
        assert events_in(shared_report(), "jitted touch") == named
    finally:
        path.unlink()


def test_copies_of_one_build_are_kept_once(daemon, cgroups, shared_report):
    daemon.start()
    counts = []
    for name in "ab":
        run_and_delete(daemon, cgroups, name, Path(shutil.copy(SAMPLED, daemon.directory / name)))
        counts.append(sampling_status(daemon)["history"]["binaries"])
    assert counts[0] == counts[1]
    assert (events_in(shared_report("a")), events_in(shared_report("b"))) == (100, 100)


def test_a_copied_build_id_neither_changes_nor_reads_another_files_names(
    daemon, cgroups, shared_report
):
    daemon.start()
    copy = renamed(FIXED, "copied_name")
    run_and_delete(daemon, cgroups, "a", install(daemon.directory / "copy", copy))
    run_and_delete(daemon, cgroups, "b", Path(shutil.copy(FIXED, daemon.directory)), 200)
    run("strip", "-o", daemon.directory / "stripped", FIXED)
    run_and_delete(daemon, cgroups, "a", daemon.directory / "stripped", 400)

    copier, victim = shared_report("a"), shared_report("b")
    assert (events_in(copier, "copied_name"), events_in(copier)) == (100, 0)
    assert (events_in(victim, "copied_name"), events_in(victim)) == (0, 200)


@pytest.mark.parametrize("mode, named", [(0o755, 100), (0o700, 0)])
def test_a_build_id_leads_a_tenant_only_to_a_public_debug_file(
    daemon, cgroups, shared_report, mode, named
):
    if not Path("/usr/lib/debug").is_dir():
        unavailable("there is no /usr/lib/debug to mount over")
    build_id = run("readelf", "-n", FIXED).split("Build ID: ")[1].split()[0]
    directory = daemon.directory / "debug/.build-id" / build_id[:2]
    directory.mkdir(parents=True)
    shutil.copy(FIXED, directory / f"{build_id[2:]}.debug")
    directory.chmod(mode)
    run("strip", "-o", daemon.directory / "stripped", FIXED)
    script = f'mount --bind {daemon.directory}/debug /usr/lib/debug; exec "$@"'
    daemon.start(wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
    run_sampled(cgroups, "a", "fault", 100, program=daemon.directory / "stripped")

    seen = connect_as(daemon, ALICE).call("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
    assert (events_in(shared_report()), events_in(seen["parameters"])) == (100, named)


@pytest.mark.parametrize("service, crowd", [("b", "a"), ("a/service", "a/crowd"), ("b", "a/{}")])
def test_a_cgroup_of_many_programs_loses_only_its_own_names_and_is_told(
    daemon, cgroups, shared_report, service, crowd
):
    count = 80
    configure(daemon, SymbolMemoryMax="256K")
    cgroups.make(*({service, *map(crowd.format, range(count))} - {"a", "b"}))
    daemon.start()
    run_and_delete(daemon, cgroups, service, Path(shutil.copy(FIXED, daemon.directory)))
    programs = [
        install(daemon.directory / f"short{i}", renamed(FIXED, f"touch_{i:05}"))
        for i in range(count)
    ]
    for i, program in enumerate(programs):
        run_sampled(cgroups, crowd.format(i), "fault", 10, program=program)
    wait_for_readers(daemon)
    for program in programs:
        program.unlink()

    history = sampling_status(daemon)["history"]
    assert 200 << 10 < history["symbolBytes"] <= history["symbolBytesMaximum"] == 256 << 10
    assert events_in(shared_report(service)) == 100
    crowded = shared_report("a")
    assert 0 < sum(events_in(crowded, f"touch_{i:05}") for i in range(count)) < 10 * count
    assert "dropped to stay within SymbolMemoryMax=" in notes(crowded)


def test_short_programs_do_not_use_up_the_descriptors_for_a_services_names(
    daemon, cgroups, shared_report
):
    daemon.start(wrapper=["prlimit", f"--nofile={256 + 16 * os.cpu_count()}"])
    for i in range(20 + os.cpu_count()):
        run_sampled(
            cgroups, "a", "fault", 1, program=shutil.copy(FIXED, daemon.directory / f"short{i}")
        )
    wait_for_readers(daemon)
    run_and_delete(daemon, cgroups, "b", Path(shutil.copy(OTHER, daemon.directory)))
    assert events_in(shared_report("b"), "touch_other") == 100


class TestOverlay:
    """Its layers number their own inodes, so a mapping does not say which file it is of."""

    @pytest.fixture
    def overlay(self, daemon, mount):
        """one/dir/program and two/mine have one inode number."""
        one, two = mount("one", "tmpfs"), mount("two", "tmpfs")
        for layer in one, two:
            (layer / "dir").mkdir()
        shutil.copy(OTHER, one / "dir/program")
        shutil.copy(FIXED, two / "mine")
        assert (one / "dir/program").stat().st_ino == (two / "mine").stat().st_ino
        return lambda: mount("both", "overlay", f"lowerdir={one}:{two},xino=off")

    @pytest.mark.parametrize("closed_by", ["mode", "group"])
    def test_a_tenant_is_not_shown_the_names_of_a_file_in_a_closed_directory(
        self, daemon, cgroups, shared_report, overlay, closed_by
    ):
        (daemon.directory / "one/dir").chmod({"mode": 0o700, "group": 0o705}[closed_by])
        both = overlay()
        daemon.start()
        script = f"""
            mount -t tmpfs none {both}/dir; touch {both}/dir/program
            mount --bind {both}/mine {both}/dir/program
            exec {both}/dir/program join {cgroups.directory}/a fault 100
        """
        with stopped(daemon.process):
            run("unshare", "--mount", "sh", "-ec", script)
        client = connect_as(daemon, ALICE)
        seen = client.call("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})["parameters"]
        assert seen["events"] >= 100 and events_in(seen, "touch_other") == 0
        assert "No symbols for program: its process had exited" in notes(seen)

    def test_a_cgroup_that_was_seen_to_run_a_closed_file_has_its_names_in_short_runs_too(
        self, daemon, cgroups, shared_report, overlay
    ):
        (daemon.directory / "one/dir").chmod(0o700)
        program = overlay() / "dir/program"
        daemon.start()
        SampledProcess(cgroups, "a", program).do("fault", 100)
        wait_for_readers(daemon)
        with stopped(daemon.process):
            for name in "ab":
                run_sampled(cgroups, name, "fault", 200, program=program)
        assert [events_in(shared_report(name), "touch_other") for name in "ab"] == [300, 0]


@pytest.mark.parametrize("mode, named", [(0o755, 100), (0o700, 0)])
def test_on_btrfs_a_short_process_file_is_found_if_all_can_reach_it(
    daemon, cgroups, shared_report, mount, mode, named
):
    if not shutil.which("mkfs.btrfs") or not Path("/dev/loop-control").exists():
        pytest.skip("this needs btrfs-progs and a loop device")
    image = daemon.directory / "image"
    image.touch()
    os.truncate(image, 128 << 20)
    run("mkfs.btrfs", "--quiet", "--mixed", image)
    volume = mount("disk", "btrfs", "loop", image) / "volume"
    run("btrfs", "subvolume", "create", volume)
    volume.chmod(mode)
    program = shutil.copy(SAMPLED, volume)
    daemon.start()
    with stopped(daemon.process):
        run_sampled(cgroups, "a", "fault", 100, program=program)
    wait_for_readers(daemon)
    assert events_in(shared_report()) == named
