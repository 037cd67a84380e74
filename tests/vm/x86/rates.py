"""What the model of qemu/events.c counts for each instruction."""

CYCLES = 2
SLOTS = 8
# Of the worker's loop.
BRANCHES = 1 / 16


def rate(*codes):
    """Of those events together. An event with no meaning in the model has its code as its rate."""
    return sum(codes) / 65536
