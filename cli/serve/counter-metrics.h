/* The counters of one scrape, decoded from the brief replies of io.pmud.counters.Read. */
#pragma once

#include "cli/serve/label-sets.h"
#include "lib/client/reading-decoder.h"

enum {
	/* The state of a row whose state this version does not know. */
	COUNTER_ROW_NO_STATE = -1
};

/* One counter of one reading. Any number may be PMUD_UNKNOWN. */
struct counter_row {
	/* A label. */
	struct label_span event;
	int32_t cpu;
	/* An enum pmud_state. */
	int32_t state;
	int64_t value;
	/* Only the ratio is exported of an event that always had a counter, so both are then 1. */
	int64_t enabled_ns;
	int64_t running_ns;
	int64_t missed_ns;
};

/* Each device has its own scales. All cgroups of a profile share theirs. */
struct counter_scale {
	/* Labels: those that identify the event, and its unit if it has one. */
	struct label_span event;
	struct label_span unit;
	double scale;
};

/* The caller zeroes it before the first use. */
struct counter_metrics {
	struct reading_decoder decoder;
	/* Each label set refers to a range of the array rows. */
	struct label_sets sets;
	struct counter_row *rows;
	size_t n_rows;
	struct counter_scale *scales;
	size_t n_scales;
	/* The event that was last seen at each position in a reading. It usually comes again. */
	struct recent_event *recent_events;
	size_t n_recent_events;
};

void counter_metrics_deinit(struct counter_metrics *metrics);

/* A varlink_decode_fn that adds one reply to a struct counter_metrics. */
void counter_metrics_decode(void *userdata, struct json_reader *reader);
