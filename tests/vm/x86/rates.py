"""What the model of qemu/events.c counts for each instruction."""

CYCLES = 2
SLOTS = 8
# Of the worker's loop.
BRANCHES = 1 / 16


def rate(*codes):
    """Of those events together. An event with no meaning in the model has its code as its rate."""
    return sum(codes) / 65536


def raw_event(machine, code):
    """As Events= takes it: that code in user mode on every type of core, under the name `raw`."""
    pmus = ["cpu_core", "cpu_atom"] if machine.model == "adl" else ["cpu"]
    return ",".join(f"{pmu}/config={code:#x},name=raw/u" for pmu in pmus)
