"""Runs tests/programs/known-stack, and compares the daemon's stacks with its arguments."""

import collections
import subprocess

from support.exports import read_folded
from support.harness import BUILD, wait_for_exit

KNOWN_STACK = BUILD / "tests/programs/known-stack"
# The frames that a step adds besides its own. Those of the C library vary, and are left out.
EXTRA_FRAMES = {
    "sort": ["step_compare"],
    "signal": ["step_handler"],
    "library": ["in_library"],
}


def start_known_stack(cgroups, name, milliseconds, steps, program=KNOWN_STACK, wrapper=()):
    command = [*wrapper, program, cgroups.directory / name, str(milliseconds), *steps]
    cgroups.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    return cgroups.processes[-1]


def run_known_stack(*arguments, **options):
    """Returns what it has printed."""
    process = start_known_stack(*arguments, **options)
    assert wait_for_exit(process) == 0
    with process.stdout:
        return process.stdout.read()


def expected_frames(steps):
    """The program's own functions, from the outermost."""
    frames = ["_start", "main"]
    for step in steps:
        if step == "thread":
            frames = ["step_started"]
        elif isinstance(step, str):
            frames += [f"step_{step}", *EXTRA_FRAMES.get(step, [])]
    return tuple(frames)


def own_stacks(daemon, cgroup, directory):
    """The shares of the stacks in the last step, reduced to the program's own functions."""
    daemon.pmuctl("export", "folded", cgroup, "-o", directory / "folded")
    return own_stacks_in(directory / "folded")


def own_stacks_in(folded):
    stacks = collections.Counter()
    for frames, weight in read_folded(folded).items():
        own = [
            name for name in frames if name.startswith(("step_", "_start", "main", "in_library"))
        ]
        if own[-1:] in (["step_spin"], ["step_syscall"], ["step_clock"]):
            stacks[tuple(own)] += weight
    return {frames: weight / stacks.total() for frames, weight in stacks.items()}
