/*
 * Parses spans of time as systemd writes them: "500ms", "1.5s", "1h 30min". A bare number is
 * seconds.
 */
#pragma once

#include "lib/base/clock.h"

#include <pmud/error.h>

int duration_parse(const char *text, uint64_t *ret_ns, struct pmud_error *error);
