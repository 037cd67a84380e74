/*
 * Reads the parts of a perf.data file that are outside its records: the magic, the file header, the
 * table of attrs and the table of feature sections. Their content goes into a struct perf_header.
 */
#pragma once

#include "lib/perfdata/input-file.h"
#include "lib/perfdata/perf-header.h"

/* Whether 8 bytes are the magic that a perf.data file starts with. */
bool file_layout_is_magic(const void *bytes);

/*
 * Fails only if the damage leaves no record readable. Damage to a feature section sets
 * header->feature_error.
 */
int file_layout_read(struct perf_header *header, struct input_file *input,
                     struct pmud_error *error);
