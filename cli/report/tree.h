/* Prints the call trees of a stacks report, within the width of the screen at any depth. */
#pragma once

#include "cli/report/section.h"

/* Prints nothing if the report has no trees. */
void tree_print(struct report_view *view);
