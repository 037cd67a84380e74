/*
 * Where things are in a perf.data file: the magic, the fixed header, the table of events and the
 * table of features. What they hold goes into a struct data_header.
 */
#pragma once

#include "lib/perfdata/input-file.h"
#include "lib/perfdata/perf-header.h"

/* Whether the first 8 bytes of a file are those of a recording. */
bool file_layout_is_magic(const void *bytes);

/* Fails if no record could be understood without what is missing. */
int data_layout_read(struct data_header *header, struct data_input *input,
                     struct pmud_error *error);
