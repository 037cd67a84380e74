/*
 * Which of a source's events a report or an export is made from. Of the events that the user named
 * and that have samples, it takes the one that best suits the purpose, and those that count the
 * same thing on another kind of core. Periods of unlike events must not be added up.
 *
 * A pipe does not tell beforehand which events have samples, so the choice can change while samples
 * come: see EVSEL_REPLACES_OTHERS.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/perf/sample-kind.h"
#include "lib/sample/record-source.h"

enum {
	EVSEL_REJECTED,
	EVSEL_ACCEPTED,
	/* The event is taken, and all that were taken before are now left out. */
	EVSEL_REPLACES_OTHERS
};

struct evsel_filter {
	const struct record_source *source;
	/* SAMPLE_ANY and SAMPLE_MEMORY take unlike events too: their consumers keep them apart. */
	enum sample_kind purpose;
	/* What the user asked for, or NULL. "cycles" may mean cycles:ppp and cpu_core/cycles/. */
	const char *name;
	/* For each event that has had a sample. */
	struct hashmap verdicts;
	/* The best of those, or NULL. */
	const struct evsel *best;
};

void evsel_filter_init(struct evsel_filter *choice, const struct record_source *source,
                       enum sample_kind purpose, const char *name);
void evsel_filter_deinit(struct evsel_filter *choice);

/* Whether the event's samples are taken, or would be if it had any. */
bool evsel_filter_accepts(const struct evsel_filter *choice, const struct evsel *event);

/* Takes note that the event has a sample. Returns one of CHOICE_, or -ENOMEM. */
int evsel_filter_add(struct evsel_filter *choice, const struct evsel *event);

/* Whether evsel_filter_add() may return EVSEL_REPLACES_OTHERS during a replay of the source. */
bool evsel_filter_may_restart(const struct evsel_filter *choice);

/* Says which samples were left out, and which better event had none. Only -ENOMEM. */
int evsel_filter_note(const struct evsel_filter *choice, struct record_source *source);
