"""What the daemon keeps of sampled programs: when it lets go, who pays, who sees and who waits."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import fuse
from support.harness import BUILD, run, unavailable, wait_for
from support.sampling import (
    EVERY_FAULT,
    SAMPLED,
    Worker,
    configure,
    events_in,
    notes,
    process_field,
    readers,
    report,
    settle,
    status,
    work,
    write_profile,
)
from support.tenants import ALICE, connect_as

pytestmark = pytest.mark.usefixtures("drop_samples")

FIXED, OTHER = BUILD / "tests/programs/sampled-fixed", BUILD / "tests/programs/sampled-other"
TIMED_OUT = "did not answer in time"


@pytest.fixture
def faults(daemon, cgroups):
    """Not yet started. Gives the memory report of the cgroup a or b."""
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), f"{EVERY_FAULT}[Access]\nUser={ALICE}")
    cgroups.make("a", "b")
    return lambda name="a": report(daemon, "Memory", cgroups.path(name), limit=1000)


@pytest.fixture
def mount(daemon):
    """Mounts on a new directory of that name. A file system that the kernel lacks is skipped."""
    made = []

    def make(name, kind, options="mode=755", source="none"):
        if kind not in Path("/proc/filesystems").read_text().split():
            pytest.skip(f"this kernel has no {kind} loaded")
        (daemon.folder / name).mkdir()
        run("mount", "-t", kind, "-o", options, source, daemon.folder / name)
        made.append(daemon.folder / name)
        return made[-1]

    yield make
    for folder in reversed(made):
        subprocess.run(["umount", "--lazy", "--quiet", folder])


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: process_field(process.pid, "State") == "T")
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def run_and_delete(daemon, cgroups, name, program, pages=100):
    """So that its names can only come from what the daemon has kept."""
    worker = Worker(cgroups, name, program)
    worker.do("fault", pages)
    settle(daemon)
    worker.end()
    program.unlink()


def renamed(program, symbol):
    """The same build-id, with another name of the same length for touch_pages."""
    assert len(symbol) == len("touch_pages")
    return program.read_bytes().replace(b"touch_pages\0", symbol.encode() + b"\0")


def install(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def unmounts(folder):
    return subprocess.run(["umount", folder], capture_output=True).returncode == 0


def lines_of(value):
    """(address, "source:line") of every piece of code in a report that has a line."""
    if isinstance(value, dict) and value.get("line"):
        return {(value["address"], f"{value['source']}:{value['line']}")}
    items = value.values() if isinstance(value, dict) else value if type(value) is list else []
    return set().union(*map(lines_of, items))


@pytest.mark.parametrize("has_build_id", [True, False])
def test_an_exited_program_s_file_system_can_go_and_its_names_and_lines_stay(
    daemon, cgroups, faults, mount, has_build_id
):
    folder = mount("disk", "tmpfs")
    removal = [] if has_build_id else ["--remove-section", ".note.gnu.build-id"]
    run("objcopy", *removal, FIXED, folder / "program")
    daemon.start()
    worker = Worker(cgroups, "a", folder / "program")
    worker.do("fault", 100)
    settle(daemon)
    worker.end()
    wait_for(lambda: unmounts(folder))

    result = faults()
    assert events_in(result) == 100
    lines = {(address, line) for address, line in lines_of(result) if "sampled.c" in line}
    assert lines
    for address, line in lines:
        expected = run("addr2line", "-e", FIXED, address).split()[0]
        assert Path(line).name == Path(expected).name


@pytest.mark.parametrize("written", ["before pmud looks", "just before the end", "anew"])
def test_a_jit_s_map_is_let_go_after_its_exit_and_is_kept_whole(
    daemon, cgroups, faults, mount, written
):
    folder = mount("tmp", "tmpfs")
    script = f'exec 3<"$0"; mount --bind {folder} /tmp; exec /proc/self/fd/3 "$@"'
    daemon.start()
    worker = Worker(cgroups, "a", wrapper=["unshare", "--mount", "sh", "-ec", script])
    with stopped(daemon.process):
        worker.do("jit", 1)
        if written == "just before the end":
            (folder / f"perf-{worker.process.pid}.map").unlink()
    settle(daemon)
    with stopped(daemon.process):
        if written == "anew":
            (folder / f"perf-{worker.process.pid}.map").unlink()
        worker.do("jit", 100)
        worker.end()
    wait_for(lambda: unmounts(folder))
    assert events_in(faults(), "jitted touch") == 100


@pytest.mark.parametrize(
    "user, mode, named", [(0, 0o600, 100), (ALICE, 0o644, 100), (ALICE, 0o600, 0)]
)
def test_a_jit_that_ends_unseen_has_root_s_map_if_its_parent_could_read_that(
    daemon, cgroups, faults, user, mode, named
):
    """The parent becomes that user once its child has run."""
    script = f"""
        {SAMPLED} join {cgroups.folder}/a jit 100 & wait
        exec setpriv --reuid={user} sh -c "echo $!; exec sleep infinity"
    """
    daemon.start()
    with stopped(daemon.process):
        cgroups.processes.append(subprocess.Popen(["sh", "-ec", script], stdout=subprocess.PIPE))
        path = Path(f"/tmp/perf-{int(cgroups.processes[-1].stdout.readline())}.map")
        path.chmod(mode)
    try:
        assert events_in(faults(), "jitted touch") == named
    finally:
        path.unlink()


def test_copies_of_one_build_are_kept_once(daemon, cgroups, faults):
    daemon.start()
    counts = []
    for name in "ab":
        run_and_delete(daemon, cgroups, name, Path(shutil.copy(SAMPLED, daemon.folder / name)))
        counts.append(status(daemon)["history"]["binaries"])
    assert counts[0] == counts[1]
    assert (events_in(faults("a")), events_in(faults("b"))) == (100, 100)


def test_a_forged_build_id_neither_changes_nor_reads_another_s_names(daemon, cgroups, faults):
    daemon.start()
    forged = renamed(FIXED, "forged_name")
    run_and_delete(daemon, cgroups, "a", install(daemon.folder / "forged", forged))
    run_and_delete(daemon, cgroups, "b", Path(shutil.copy(FIXED, daemon.folder)), 200)
    run("strip", "-o", daemon.folder / "stripped", FIXED)
    run_and_delete(daemon, cgroups, "a", daemon.folder / "stripped", 400)

    forger, victim = faults("a"), faults("b")
    assert (events_in(forger, "forged_name"), events_in(forger)) == (100, 0)
    assert (events_in(victim, "forged_name"), events_in(victim)) == (0, 200)


@pytest.mark.parametrize("mode, named", [(0o755, 100), (0o700, 0)])
def test_a_build_id_leads_a_tenant_only_to_a_public_debug_file(
    daemon, cgroups, faults, mode, named
):
    if not Path("/usr/lib/debug").is_dir():
        unavailable("there is no /usr/lib/debug to mount over")
    build_id = run("readelf", "-n", FIXED).split("Build ID: ")[1].split()[0]
    folder = daemon.folder / "debug/.build-id" / build_id[:2]
    folder.mkdir(parents=True)
    shutil.copy(FIXED, folder / f"{build_id[2:]}.debug")
    folder.chmod(mode)
    run("strip", "-o", daemon.folder / "stripped", FIXED)
    script = f'mount --bind {daemon.folder}/debug /usr/lib/debug; exec "$@"'
    daemon.start(wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
    work(cgroups, "a", "fault", 100, program=daemon.folder / "stripped")

    seen = connect_as(daemon, ALICE).call("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
    assert (events_in(faults()), events_in(seen["parameters"])) == (100, named)


@pytest.mark.parametrize("service, crowd", [("b", "a"), ("a/service", "a/crowd"), ("b", "a/{}")])
def test_a_cgroup_of_many_programs_loses_only_its_own_names_and_is_told(
    daemon, cgroups, faults, service, crowd
):
    count = 80
    configure(daemon, SymbolMemoryMax="256K")
    cgroups.make(*({service, *map(crowd.format, range(count))} - {"a", "b"}))
    daemon.start()
    run_and_delete(daemon, cgroups, service, Path(shutil.copy(FIXED, daemon.folder)))
    programs = [
        install(daemon.folder / f"short{i}", renamed(FIXED, f"touch_{i:05}")) for i in range(count)
    ]
    for i, program in enumerate(programs):
        work(cgroups, crowd.format(i), "fault", 10, program=program)
    settle(daemon)
    for program in programs:
        program.unlink()

    history = status(daemon)["history"]
    assert 200 << 10 < history["symbolBytes"] <= history["symbolBytesMaximum"] == 256 << 10
    assert events_in(faults(service)) == 100
    crowded = faults("a")
    assert 0 < sum(events_in(crowded, f"touch_{i:05}") for i in range(count)) < 10 * count
    assert "dropped to stay within SymbolMemoryMax=" in notes(crowded)


def test_short_programs_do_not_use_up_the_descriptors_for_a_service_s_names(
    daemon, cgroups, faults
):
    daemon.start(wrapper=["prlimit", f"--nofile={256 + 16 * os.cpu_count()}"])
    for i in range(20 + os.cpu_count()):
        work(cgroups, "a", "fault", 1, program=shutil.copy(FIXED, daemon.folder / f"short{i}"))
    settle(daemon)
    run_and_delete(daemon, cgroups, "b", Path(shutil.copy(OTHER, daemon.folder)))
    assert events_in(faults("b"), "touch_other") == 100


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
        self, daemon, cgroups, faults, overlay, closed_by
    ):
        (daemon.folder / "one/dir").chmod({"mode": 0o700, "group": 0o705}[closed_by])
        both = overlay()
        daemon.start()
        script = f"""
            mount -t tmpfs none {both}/dir; touch {both}/dir/program
            mount --bind {both}/mine {both}/dir/program
            exec {both}/dir/program join {cgroups.folder}/a fault 100
        """
        with stopped(daemon.process):
            run("unshare", "--mount", "sh", "-ec", script)
        client = connect_as(daemon, ALICE)
        seen = client.call("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})["parameters"]
        assert seen["events"] >= 100 and events_in(seen, "touch_other") == 0
        assert "No symbols for program: its process had exited" in notes(seen)

    def test_a_cgroup_that_was_seen_to_run_a_closed_file_has_its_names_in_short_runs_too(
        self, daemon, cgroups, faults, overlay
    ):
        (daemon.folder / "one/dir").chmod(0o700)
        program = overlay() / "dir/program"
        daemon.start()
        Worker(cgroups, "a", program).do("fault", 100)
        settle(daemon)
        with stopped(daemon.process):
            for name in "ab":
                work(cgroups, name, "fault", 200, program=program)
        assert [events_in(faults(name), "touch_other") for name in "ab"] == [300, 0]


@pytest.mark.parametrize("mode, named", [(0o755, 100), (0o700, 0)])
def test_on_btrfs_a_short_process_s_file_is_found_if_all_can_reach_it(
    daemon, cgroups, faults, mount, mode, named
):
    if not shutil.which("mkfs.btrfs") or not Path("/dev/loop-control").exists():
        pytest.skip("this needs btrfs-progs and a loop device")
    image = daemon.folder / "image"
    image.touch()
    os.truncate(image, 128 << 20)
    run("mkfs.btrfs", "--quiet", "--mixed", image)
    volume = mount("disk", "btrfs", "loop", image) / "volume"
    run("btrfs", "subvolume", "create", volume)
    volume.chmod(mode)
    program = shutil.copy(SAMPLED, volume)
    daemon.start()
    with stopped(daemon.process):
        work(cgroups, "a", "fault", 100, program=program)
    settle(daemon)
    assert events_in(faults()) == named


# One thread waits for a page of the file with the lock on the mappings held, and another queues
# for that lock, which keeps every later reader out too.
LOCK_HOLDER = """
import ctypes, mmap, os, sys, threading
page = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 4096, mmap.MAP_PRIVATE)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
memory = os.open("/proc/self/mem", os.O_RDONLY)
libc = ctypes.CDLL(None)
read = ctypes.c_int(memory), ctypes.create_string_buffer(1), 1, ctypes.c_ulong(address)
steps = [(libc.pread, read), (libc.mprotect, (ctypes.c_ulong(address), 4096, mmap.PROT_READ))]

def step(fd, function, arguments):
    os.read(fd, 1)
    function(*arguments)

for fd, (function, arguments) in zip(map(int, sys.argv[2:]), steps):
    thread = threading.Thread(target=step, args=(fd, function, arguments))
    thread.start()
    print(thread.native_id, flush=True)
while sys.stdin.buffer.raw.read(1):
    os.write(1, b"\\n")
"""


def is_stuck(thread):
    """The first wait for a FUSE server is one that a signal can end."""
    where = Path(f"/proc/{thread}/wchan").read_text()
    return process_field(thread, "State") == "D" or where == "request_wait_answer"


class TestHung:
    """Nothing is timed. The server stays stopped, so whatever waits for it never answers."""

    @pytest.fixture
    def server(self, daemon):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            unavailable("there is no /dev/fuse")
        made = fuse.Server(daemon.folder / "fuse", FIXED)
        yield made
        made.close()

    def check_that_b_is_served(self, daemon, cgroups, faults):
        """Its program is deleted before the report, so the daemon must have read it meanwhile."""
        program = install(daemon.folder / "healthy", renamed(FIXED, "healthy_one"))
        worker = Worker(cgroups, "b", program)
        worker.do("fault", 100)
        assert events_in(faults("b"), "healthy_one") == 100
        settle(daemon)
        worker.end()
        program.unlink()
        result = faults("b")
        assert events_in(result, "healthy_one") == 100 and TIMED_OUT not in notes(result)

    @pytest.mark.parametrize("process", ["runs", "has exited"])
    def test_a_hung_file_system_holds_up_only_its_own_names(
        self, daemon, cgroups, faults, server, process
    ):
        daemon.start()
        with stopped(daemon.process):
            workers = [Worker(cgroups, "a", server.program) for _ in range(6)]
            for worker in workers:
                worker.do("fault", 100)
                if process == "has exited":
                    worker.end()
            work(cgroups, "a", "fault", 200, program=OTHER)
            server.process.send_signal(signal.SIGSTOP)

        own = daemon.connect()
        own.send("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
        self.check_that_b_is_served(daemon, cgroups, faults)
        hung = own.receive()["parameters"]
        assert (events_in(hung), events_in(hung, "touch_other")) == (0, 200)
        assert f"No symbols for program: its file system or its process {TIMED_OUT}" in notes(hung)

        server.process.send_signal(signal.SIGCONT)
        assert events_in(faults()) == 600

    def test_reports_on_a_hung_cgroup_s_known_files_do_not_wait(
        self, daemon, cgroups, faults, server
    ):
        daemon.start()
        Worker(cgroups, "a", server.program).do("fault", 100)
        settle(daemon)
        with stopped(server.process):
            assert events_in(faults()) == 100

    def test_a_process_that_holds_the_lock_on_its_mappings_holds_up_nobody_else(
        self, daemon, cgroups, faults, server
    ):
        pipes = [os.pipe() for _ in range(2)]
        ends = [pipe[0] for pipe in pipes]
        command = [sys.executable, "-c", LOCK_HOLDER, server.program, *map(str, ends)]
        holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=ends, bufsize=0
        )
        cgroups.processes.append(holder)
        threads = [int(holder.stdout.readline()) for _ in pipes]
        write_profile(daemon, cgroups.path("a"), "[Memory]\nEvent=context-switches\nPeriod=1", "cs")
        daemon.start()

        with stopped(server.process):
            with stopped(daemon.process):
                (cgroups.folder / "a/cgroup.procs").write_text(str(holder.pid))
                holder.stdin.write(b"x")
                holder.stdout.readline()
                for thread, (_, pipe) in zip(threads, pipes):
                    os.write(pipe, b"x")
                    wait_for(lambda: is_stuck(thread))
            self.check_that_b_is_served(daemon, cgroups, faults)
            assert process_field(threads[1], "State") == "D"
        for fd in sum(pipes, ()):
            os.close(fd)


def test_a_reader_that_is_killed_is_replaced(daemon, cgroups, faults):
    daemon.start()
    (first,) = wait_for(lambda: readers(daemon.process.pid))
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{first}").exists())
    run_and_delete(daemon, cgroups, "a", Path(shutil.copy(SAMPLED, daemon.folder)))
    assert events_in(faults()) == 100


def test_a_reader_of_a_daemon_that_is_not_root_has_only_the_capabilities_for_files(
    daemon, cgroups, faults
):
    needed = {"dac_read_search": 2, "sys_ptrace": 19, "checkpoint_restore": 40}
    granted = ",".join(f"+{name}" for name in [*needed, "perfmon", "sys_admin", "ipc_lock"])
    os.chown(daemon.folder, 64100, 64100)
    wrapper = ["setpriv", "--reuid=64100", "--regid=64100", "--clear-groups"]
    daemon.start(wrapper=[*wrapper, f"--inh-caps={granted}", f"--ambient-caps={granted}"])
    (daemon.folder / "closed").mkdir(0o700)
    run_and_delete(daemon, cgroups, "a", Path(shutil.copy(SAMPLED, daemon.folder / "closed")))
    assert events_in(faults()) == 100

    reader = readers(daemon.process.pid)[0]
    assert int(process_field(reader, "CapPrm"), 16) == sum(1 << bit for bit in needed.values())
    assert "perf_event" not in Path(f"/proc/{reader}/maps").read_text()


def test_a_large_file_waits_its_turn_and_gets_its_names(daemon, cgroups, faults):
    names = [f"a/{i}" for i in range(4)]
    cgroups.make(*names)
    daemon.start()
    programs = [
        install(daemon.folder / name[2], renamed(FIXED, f"large_no_{name[2]}_")) for name in names
    ]
    for program in programs:
        os.truncate(program, 32 << 20)
    with stopped(daemon.process):
        for name, program in zip(names, programs):
            work(cgroups, name, "fault", 100, program=program)
    settle(daemon)
    for program in programs:
        program.unlink()
    result = faults()
    assert [events_in(result, f"large_no_{i}_") for i in range(4)] == [100] * 4
