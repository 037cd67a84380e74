/* Prints how many of a report's stacks are whole, and why the others are cut. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Prints nothing for a report without callchains. */
void unwinding_print(FILE *out, const json_t *report);
