"""perf stat, with or without --bpf-counters."""

import fcntl
import os
import select
import time
from collections import Counter

from cgroups import CGroups
from figures import Figures
from tool import EVENTS, PATIENCE, Cannot, Counted, Tool


class Perf(Tool):
    def __init__(self, cgroups: CGroups, binary: str, *options: str) -> None:
        self.output, writer = os.pipe()
        self.pending = bytearray()
        # perf is not to pay for a slow reader, nor for stderr, which it does not buffer.
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        command = [binary, "stat", *options, "-a", "-x,", "--log-fd", str(writer)]
        command += ["-I", str(cgroups.interval * 1000), "-e", ",".join(EVENTS)]
        # A list of 10,000 names is too long for one argument. The expression is a basic one.
        command += ["--for-each-cgroup", f"^{cgroups.name}/[0-9][0-9]*$"]
        try:
            super().__init__(cgroups, command, [writer])
        finally:
            os.close(writer)

    def close(self) -> None:
        super().close()
        os.close(self.output)

    def wait_until_counting(self) -> None:
        self.read()

    def measure_reading(self, figures: Figures) -> None:
        figures.reading = self.cost_of(self.read, self.cgroups.paths())
        figures.footprint = self.footprint()

    def read(self) -> Counted:
        wanted = self.cgroups.size * len(EVENTS)
        patience = PATIENCE + self.cgroups.interval
        deadline = time.monotonic() + patience
        have = self.pending.count(b"\n")
        while have < wanted:
            if not select.select([self.output], [], [], max(0, deadline - time.monotonic()))[0]:
                raise Cannot(f"no full reading within {patience} s")
            if not (chunk := os.read(self.output, 1 << 20)):
                raise self.last_words()
            self.pending += chunk
            have += chunk.count(b"\n")
        *lines, self.pending = self.pending.split(b"\n", wanted)

        good: Counter[str] = Counter()
        for line in lines:
            if len(fields := line.decode().split(",")) < 6:
                raise Cannot(f"unexpected output: {line.decode()}")
            _, value, _, event, cgroup, running_ns, *_ = fields
            if event in EVENTS and not value.startswith("<") and int(running_ns) > 0:
                good[f"/{cgroup}"] += 1
        return {cgroup for cgroup, events in good.items() if events == len(EVENTS)}
