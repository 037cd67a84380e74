/*
 * Decides which of a source's events a report or an export is made from. Among the events that
 * match the user's --event and have samples, it accepts the one that best suits the kind of report,
 * and those that count the same thing on another type of core. The others are rejected, because the
 * periods of different events must not be added up.
 *
 * A recording in pipe mode does not say beforehand which events have samples, so the decision can
 * change during a replay: see EVSEL_REPLACES_OTHERS.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/perf/sample-kind.h"
#include "lib/sample/record-source.h"

enum {
	EVSEL_REJECTED,
	EVSEL_ACCEPTED,
	/* The event is accepted, and all that were accepted before are now rejected. */
	EVSEL_REPLACES_OTHERS
};

struct evsel_filter {
	const struct record_source *source;
	/* SAMPLE_ANY accepts every event that matches the name. */
	enum sample_kind kind;
	/* The user's --event, or NULL. "cycles" can match cycles:ppp and cpu_core/cycles/. */
	const char *name;
	/* The decision on each event that has had a sample. */
	struct hashmap decisions;
	/* The best of those, or NULL. */
	const struct evsel *best;
};

void evsel_filter_init(struct evsel_filter *filter, const struct record_source *source,
                       enum sample_kind kind, const char *name);
void evsel_filter_deinit(struct evsel_filter *filter);

/* Whether the event's samples are accepted, or would be if it had any. */
bool evsel_filter_accepts(const struct evsel_filter *filter, const struct evsel *evsel);

/* Records that the event has a sample. Returns one of the EVSEL_ values, or -ENOMEM. */
int evsel_filter_add(struct evsel_filter *filter, const struct evsel *evsel);

/* Whether evsel_filter_add() may return EVSEL_REPLACES_OTHERS during a replay of the source. */
bool evsel_filter_may_restart(const struct evsel_filter *filter);

/*
 * Adds notes to the source that say which events were rejected, and which better event had no
 * samples. Fails only with -ENOMEM.
 */
int evsel_filter_note(const struct evsel_filter *filter, struct record_source *source);
