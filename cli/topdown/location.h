/* Finds the functions and the lines in which a node arises, by sampling the events that it names.
 */
#pragma once

#include "cli/topdown/run.h"

/*
 * Samples for span_ns. *ret, which the caller owns, is the member "location" of the result, or NULL
 * if there were no samples; a note then says why. Returns the exit status.
 */
int topdown_location_find(struct topdown_run *run, const json_t *node, uint64_t span_ns,
                          json_t **ret);
