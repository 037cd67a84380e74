"""Fails the daemon's allocations and system calls, one at a time."""

import contextlib
import ctypes
import errno
import mmap
import os

from support.harness import BUILD

# A place is one allocation or system call of a code path. Every STRIDEth is failed, or with 0 only
# a few. "./dev failures" sets it to 1.
STRIDE = int(os.environ.get("FAILURE_STRIDE", 0))


class Countdown(ctypes.Structure):
    """struct countdown of tests/programs/countdown.h."""

    _fields_ = [(name, ctypes.c_int64) for name in "allocations calls code number active".split()]


class FaultInjector:
    """kind is "allocations", or the name of the error that calls fail with."""

    SAMPLE_SIZE = 6

    def __init__(self, daemon, kind):
        path = daemon.directory / "countdown"
        path.write_bytes(bytes(ctypes.sizeof(Countdown)))
        with open(path, "r+b") as file:
            self.countdown = Countdown.from_buffer(mmap.mmap(file.fileno(), 0))
        self.countdown.code = getattr(errno, kind, 0)
        self.member = "calls" if self.countdown.code else "allocations"
        self.wrapper = [BUILD / "tests/programs/fail-call"] if self.countdown.code else []
        self.wrapper += ["env", f"LD_PRELOAD={BUILD}/tests/programs/fail-allocation.so"]
        self.n_passed = self.n_failed = 0
        daemon.environment.update(
            FAILURE_COUNTDOWN=str(path), ASAN_OPTIONS="verify_asan_link_order=0:exitcode=99"
        )

    @contextlib.contextmanager
    def at(self, place):
        """Within the block, fails the allocation or call with that number, from 1. 0 fails none."""
        setattr(self.countdown, self.member, place)
        try:
            yield
        finally:
            left = getattr(self.countdown, self.member)
            setattr(self.countdown, self.member, 0)
            self.n_passed = place - left
            self.n_failed += place > 0 and left <= 0

    def try_each(self, trial):
        """Calls trial(place) for each place to fail.

        The trial must use at(place). It first runs with place 0, to count the places.
        """
        # The median: the first run may do more work, and a timer's work may fall into any.
        count = sorted(trial(0) or self.n_passed for _ in range(3))[1]
        stride = STRIDE or count // self.SAMPLE_SIZE + 1
        for place in range(1 + stride // 2, count + 1, stride):
            try:
                trial(place)
            except Exception:
                print(f"at {place} of {count} {self.member}; call {self.countdown.number}")
                raise
        print(f"failed {self.n_failed} of {count} {self.member}")
        assert self.n_failed > 0
