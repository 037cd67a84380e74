"""Recordings of one program before and after a deploy, whose numbers the tests know."""

from support.exports import BASE, PID
from support.harness import run
from support.perfdata import Event, Recording

MS = 10**6


def rebuilt(collatz, path, **names):
    """Another build of the program, with some functions renamed and no build-id."""
    renames = [f"--redefine-sym={old}={new}" for old, new in names.items()]
    run("objcopy", "--strip-debug", "-R", ".note.gnu.build-id", *renames, collatz.path, path)
    return path


def clock_recording(collatz, binary, *phases):
    """A phase is its milliseconds, and {function: samples} of 1 ms each, spread evenly."""
    recording = Recording(Event("cpu-clock", "ip tid time period callchain", type=1))
    start = recording.time = 1000 * MS
    recording.comm(PID, binary.name, is_exec=True)
    recording.mmap(PID, BASE, 1 << 20, bytes(binary), inode=binary.stat().st_ino)
    for length, counts in phases:
        times = [((i + 0.5) / n, name) for name, n in counts.items() for i in range(n)]
        for part, name in sorted(times):
            time = start + int(part * length * MS)
            recording.sample(time=time, period=MS, **collatz.stack("main", name))
        start += length * MS
    return recording


def deploy_recordings(collatz, directory):
    """touch_pages goes from 10% of a CPU to 50%. count_steps stays at 30%, under a new suffix.

    The second recording is twice as long, and its program has another name.
    """
    old = rebuilt(collatz, directory / "server-1.9", count_steps="count_steps.isra.0")
    new = rebuilt(collatz, directory / "api", count_steps="count_steps.constprop.3")
    before = clock_recording(collatz, old, (1000, dict(count_steps=300, touch_pages=100)))
    after = clock_recording(collatz, new, (2000, dict(count_steps=600, touch_pages=1000)))
    return before.write(directory / "before.data"), after.write(directory / "after.data")
