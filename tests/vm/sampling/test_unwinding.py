"""Stacks of a program without frame pointers, whose arguments spell them out.

They are sampled by the PMU, on each kernel's verifier, and on arm64 under the installed unit.
"""

import re

import pytest

from machine import ONE_CPU, x86

MACHINES = [ONE_CPU, *x86("skx")]
SHALLOW = [
    "small large dynamic aligned small spin",
    "large signal dynamic spin",
    "sort small spin",
    "small jit large spin",
    "large syscall",
    "small clock",
    "thread large spin",
]
FIRST = ["signal clock"]
CHAINS = {
    "auto": [*SHALLOW, "large " * 200 + "spin", "large altstack signal small spin"],
    "dwarf": SHALLOW,
}
WAYS = {"auto": "unwind tables in BPF", "dwarf": "unwind tables and copies of the stack"}


def inputs(machine):
    chains = {name: " then ".join(steps) for name, steps in {**CHAINS, "first": FIRST}.items()}
    return {"event": "Event=r11" if machine == ONE_CPU else "Event=cycles", **chains}


def expected_frames(chain):
    steps = chain.replace("signal", "signal handler").replace("sort", "sort compare").split()
    start = ["step_started"] if steps[0] == "thread" else ["_start", "main"]
    return (*start, *(f"step_{step}" for step in steps if step != "thread"))


@pytest.mark.parametrize("way", WAYS)
def test_the_stacks_agree_with_the_program_frame_for_frame(records, way):
    (sampler,) = records[f"{way}-status"].json()["sampling"]["samplers"]
    assert (sampler["description"], sampler["notes"]) == (WAYS[way], [])

    found = set()
    for line in records[way].text().splitlines():
        frames = line.rpartition(" ")[0].split(";")
        own = tuple(name for name in frames if re.fullmatch(r"step_\w+|_start|main", name))
        if own[-1:] in [("step_spin",), ("step_syscall",), ("step_clock",)]:
            found.add(own)
    assert found == set(map(expected_frames, FIRST + CHAINS[way]))
