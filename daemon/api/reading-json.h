/*
 * One Reading of io.pmud.counters as JSON. Writing these is most of what a full reading costs, so
 * what a profile's readings have in common is written once, and copied.
 */
#pragma once

#include "daemon/count/series-reading.h"
#include "daemon/count/series.h"
#include "lib/count/counter-json.h"

/* The JSON that is the same in every reading of one profile. */
struct reading_template {
	const struct profile *profile;
	/* The pieces, one after another, and where each ends. */
	struct buffer text;
	size_t *ends;
	size_t n_events;
	/* For each event. NULL until a counter needs a reason. */
	struct last_reason *reasons;
};

/*
 * The templates of the profiles that have been written so far. This must not outlive those
 * profiles.
 */
struct reading_json {
	struct reading_template *templates;
	size_t count;
	/* For the cgroups that are named in waits. */
	const struct name_table *names;
	bool for_tenant;
	/* Read's parameter waits. */
	bool with_waits;
	struct last_times times;
	/* For reading_json_size(). */
	struct buffer scratch;
};

void reading_json_deinit(struct reading_json *json);

/* Appends an object, with no comma before it. */
void reading_json_write(struct reading_json *json, struct buffer *out, const struct series *series,
                        const struct series_reading *reading);

/* The size of that object, found without writing its counters. Returns 0 if out of memory. */
size_t reading_json_size(struct reading_json *json, const struct series *series,
                         const struct series_reading *reading);
