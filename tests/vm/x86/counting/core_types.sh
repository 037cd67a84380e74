#!/bin/sh
# CPU 0 is a P-core, and CPU 1 an E-core.
profile p loop '[Count]' Events=instructions:u,cpu_atom/instructions/u,r1234:u \
	Events=DTLB_LOAD_MISSES.WALK_COMPLETED:u 'Metric=half = r1234:u + 1'
start_pmud

start_worker loop
work loop 60 0
work loop 40 1
record_read looped loop

record stat pmuctl --json stat --preset topdown -- \
	sh -c 'taskset -c 0 calls 20000; taskset -c 1 calls 20000'
