/*
 * What perf record learns from the host that it runs on, and a history of records lacks. Each adds
 * nothing where the host does not tell.
 */
#pragma once

#include "lib/export/perf-encode.h"

/* Where the kernel and its modules are, without which perf names no kernel address. */
void perf_host_put_kernel_maps(const struct record_source *source, struct buffer *out);

/* The contents of two header sections, both of which perf c2c insists on. */
void perf_host_put_cpu_counts(struct buffer *out);
void perf_host_put_nodes(struct buffer *out);
