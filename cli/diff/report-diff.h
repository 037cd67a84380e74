/*
 * Compares two reports of one kind, and keeps only what changed by more than sampling can explain.
 * If nothing changed, the chance that any row appears is at most 1 in 1,000, however many functions
 * there are. pmuctl-diff(1) describes the JSON.
 */
#pragma once

#include "cli/diff/significance.h"
#include "lib/perf/sample-kind.h"

#include <jansson.h>

/*
 * The reports should have their default number of rows. rows_max, unless it is 0, limits each table
 * of the result. The caller owns that. NULL if memory runs out.
 *
 * "symbols" is the functions whose share changed, the most telling first. Each has "symbol",
 * "file", the shares "before" and "after", and "work": "more", "less" or "same", by its events per
 * second.
 */
json_t *report_diff(enum sample_kind kind, const json_t *before, const json_t *after,
                    size_t rows_max);

/* Only "symbols" of two stacks reports, with that chance of listing any row by mistake. */
json_t *report_diff_functions(const json_t *before, const json_t *after, double chance);
