"""Tracepoints and breakpoints, counted on the real kernel."""

import subprocess

from support.harness import both_backends, counters_of, x86_only

# If a kernel hid the switch back from a task that preempted the workload, these events would be
# partial: the kernel keeps no count of them for each task.
UNPREEMPTED = ["chrt", "--fifo", "1"]


@both_backends
def test_a_tracepoint_counts_a_known_workload(daemon, cgroups, tmp_path):
    place = tmp_path / "kernel/tracing"
    place.mkdir(parents=True)
    mount = ["unshare", "--mount", "sh", "-c", f'mount -t tracefs none {place} && exec "$@"', "-"]
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "signal:signal_generate")
    daemon.start("--sysfs", tmp_path, wrapper=mount)
    script = f"echo $$ >{cgroups.directory}/a/cgroup.procs; trap : USR1; " + "kill -USR1 $$; " * 70
    subprocess.run(
        [*UNPREEMPTED, "sh", "-c", script + "echo $$ >" + f"{cgroups.directory}/cgroup.procs"],
        check=True,
    )
    counter = daemon.counter(cgroups.path("a"), "signal:signal_generate")
    assert (counter["state"], counter["value"]) == ("counted", 70)


WRITER = """
import ctypes, mmap, os, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x100000
assert libc.mmap(ctypes.c_void_p(0x7654000), 4096, 3, flags, -1, 0) == 0x7654000
word = ctypes.c_uint64.from_address(0x7654000)
word.value = 1
with open(sys.argv[1], "w") as procs:
    procs.write("0")
for turn in range(500):
    ctypes.memmove(0x7654000, b"x", 1)
"""


@x86_only
@both_backends
def test_a_breakpoint_counts_each_write(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "mem:0x7654000/1:w:u/name=hit/,mem:0x7654008/8:w:u")
    daemon.start()
    subprocess.run(
        [*UNPREEMPTED, "/usr/bin/python3", "-c", WRITER, cgroups.directory / "a/cgroup.procs"],
        check=True,
    )
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert [(c["state"], c["value"]) for c in counters.values()] == [
        ("counted", 500),
        ("counted", 0),
    ]
