/* Prints the result of 'pmuctl topdown' as text. pmuctl-topdown(1) describes its JSON. */
#pragma once

#include <jansson.h>

/* Returns the exit status. */
int topdown_print(const json_t *result);
