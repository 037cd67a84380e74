/*
 * Prints the report of memory accesses. The report has a set of tables for each event and
 * operation: one in the report itself, and the rest in its member "others". A set's "scope" says
 * what it covers.
 */
#pragma once

#include "cli/report/section.h"
#include "lib/base/buffer.h"

/* The cache and memory levels at which the data was found. */
extern const struct report_section memory_levels_section;

/* The operation that a set covers, such as "loads", or NULL if the samples do not say. */
const char *memory_scope_operation(const json_t *tables);

/* Appends a one-line heading for a set: its operation, latency threshold, samples and event. */
void memory_scope_describe(const json_t *tables, struct buffer *out);
