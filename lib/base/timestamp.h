/*
 * Moments as people write them, in the local zone unless they name another. pmuctl(1) lists the
 * forms, which are those of journalctl. All numbers are nanoseconds of CLOCK_REALTIME, above 0.
 */
#pragma once

#include "lib/base/clock.h"

#include <pmud/error.h>

/*
 * Fails with -EINVAL for text that is no time, and with -ERANGE for a time after now_ns, or a local
 * time that a change of the zone's offset skipped or repeated.
 */
int timestamp_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns, struct pmud_error *error);

/* "TIME..TIME", where an empty end is now. The start must be before the end. */
int timestamp_parse_range(const char *text, uint64_t now_ns, uint64_t *ret_from_ns,
                          uint64_t *ret_to_ns, struct pmud_error *error);

struct timestamp_text {
	char text[80];
};

/* "2024-03-09 14:05:00", which parses again: a time that came twice is followed by its offset. */
struct timestamp_text timestamp_format(uint64_t ns);

/* "2024-03-09 14:05:00 to 14:20:00". The end has a date only if that is another. */
struct timestamp_text timestamp_format_range(uint64_t from_ns, uint64_t to_ns);

/* RFC 3339, with milliseconds: "2024-03-09T14:05:00.250+01:00". */
struct timestamp_text timestamp_format_rfc3339(uint64_t ns);
