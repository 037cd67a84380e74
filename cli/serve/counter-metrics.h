/* The counters of one scrape, decoded from the replies of io.pmud.counters.ReadCompact. */
#pragma once

#include "cli/serve/compact-answer.h"

enum {
	/* The state of a counter whose state this version does not know. */
	COUNTER_NO_STATE = -1
};

/* All of a counter but its value. Any time may be PMUD_UNKNOWN. */
struct counter_detail {
	/* An enum pmud_state. */
	int32_t state;
	int64_t enabled_ns;
	int64_t running_ns;
	int64_t missed_ns;
};

struct counter_metrics {
	struct compact_answer answer;
	/* CLOCK_REALTIME: when the daemon took the readings. */
	uint64_t time_ns;
	struct counter_detail *details;
	size_t n_details;
};

/* known is the layout of an earlier answer, or NULL. */
void counter_metrics_init(struct counter_metrics *metrics, struct series_layout *known);
void counter_metrics_deinit(struct counter_metrics *metrics);

/* A varlink_decode_fn that adds one reply to a struct counter_metrics. */
void counter_metrics_decode(void *userdata, struct json_reader *reader);

static inline const struct counter_detail *
counter_metrics_detail(const struct counter_metrics *metrics, const struct compact_value *value)
{
	/* Only the ratio of the times is exported of an event that has always had a counter. */
	static const struct counter_detail always_counted = { PMUD_STATE_COUNTED, 1, 1, 0 };

	return value->detail > 0 ? &metrics->details[value->detail - 1] : &always_counted;
}
