/* The table of encodings that encode and check print: a row for each event on each of its PMUs. */
#pragma once

#include "lib/plan/fit-prediction.h"

/*
 * The last column says whether each event fits the PMU or, if prediction is NULL, where its name
 * comes from. indent may be NULL. Returns the exit status.
 */
int event_table_print(const struct pmud_event_list *list, const struct fit_prediction *prediction,
                      const char *indent);
