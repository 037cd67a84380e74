/*
 * Where things are in a perf.data file: the magic, the fixed header, the table of events and the
 * table of features. What they hold goes into a struct data_header.
 */
#pragma once

#include "lib/perfdata/header.h"
#include "lib/perfdata/input.h"

/* Whether the first 8 bytes of a file are those of a recording. */
bool data_layout_is_magic(const void *bytes);

/* Fails if no record could be understood without what is missing. */
int data_layout_read(struct data_header *header, struct data_input *input,
                     struct pmud_error *error);
