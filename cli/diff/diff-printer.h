/* Prints the JSON of a comparison as text. Both functions return the exit status. */
#pragma once

#include "lib/perf/sample-kind.h"

#include <jansson.h>

/* For the result of report_diff(). */
int diff_print_samples(enum sample_kind kind, const json_t *diff);

/* For the result of counter_diff(). */
int diff_print_counters(const json_t *diff);
