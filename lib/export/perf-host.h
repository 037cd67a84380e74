/*
 * The facts that "perf record" reads from the host, and that the daemon's sample store lacks. Each
 * function appends nothing if the host does not provide its data.
 */
#pragma once

#include "lib/export/perf-encode.h"

/* MMAP records for the kernel and its modules. Without them perf resolves no kernel address. */
void perf_host_put_kernel_maps(const struct record_source *source, struct buffer *out);

/* The sections HEADER_NRCPUS and HEADER_NUMA_TOPOLOGY, both of which "perf c2c" requires. */
void perf_host_put_cpu_counts(struct buffer *out);
void perf_host_put_nodes(struct buffer *out);
