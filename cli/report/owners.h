/* Prints which cgroups, processes or threads own a report's samples. Without --by, nothing. */
#pragma once

#include "cli/report/section.h"

/* The owners of all samples, and then those of each function's own samples. */
void owners_print(struct report_view *view);

/* The owners of each function with all that it called. */
void owners_print_totals(struct report_view *view);
