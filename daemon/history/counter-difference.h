/* One event's difference over an interval, as the history keeps it: a status and some numbers. */
#pragma once

#include "daemon/count/totals.h"
#include "lib/history/counter-layout.h"

struct counter_difference {
	struct counter_value value;
	/* Bits of enum counter_flags. */
	uint32_t flags;
};

/*
 * before is empty for a new series, and complete then says whether it has been counted for the
 * whole interval. fields gets N_COUNTER_FIELDS numbers.
 */
void counter_difference_init(struct counter_difference *difference, const struct totals *now,
                             size_t event, const struct totals *before, bool complete,
                             uint64_t *fields);

/* Whether two differences of one event are certain to have the same status. */
bool counter_difference_same_status(const struct counter_difference *a,
                                    const struct counter_difference *b);

void counter_difference_put_status(const struct counter_difference *difference,
                                   const struct pmud_event *event, struct buffer *out);
