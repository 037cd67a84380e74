/*
 * The rows for CPUs of totals that are kept for long, in a few bytes for each count where a struct
 * raw_count has 150. A row gets its causes and its fault from the row of sums.
 */
#pragma once

#include "daemon/state/serialize.h"
#include "lib/count/raw-count.h"

/* These take one row of n_events raw counts. */
void packed_row_write(struct buffer *out, const struct raw_count *row, const struct raw_count *sums,
                      size_t n_events);
void packed_row_read(struct deserializer *in, struct raw_count *row, const struct raw_count *sums,
                     size_t n_events);
