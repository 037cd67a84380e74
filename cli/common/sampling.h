/* Sampling, as `check` and `status` show it. */
#pragma once

#include "lib/config/sampling-section.h"

#include <jansson.h>

/* A line for each section of a profile. */
void sampling_print_sections(const struct sampling_sections *sections, const char *indent);

/* The same as the member "sampling": an array of io.pmud.reports.Request. */
void sampling_write_sections(struct buffer *out, const struct sampling_sections *sections);

/* Takes a reply of GetSamplers, and prints nothing if there are none. Returns the exit status. */
int sampling_print_status(const json_t *status);
