/*
 * Which of a source's events a report or an export is made from. Of the events that the user named
 * and that have samples, it takes the one that best suits the purpose, and those that count the
 * same thing on another kind of core. Periods of unlike events must not be added up.
 *
 * A pipe does not tell beforehand which events have samples, so the choice can change while samples
 * come: see CHOICE_REPLACES.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/perf/sample-kind.h"
#include "lib/sample/source.h"

enum {
	CHOICE_LEFT_OUT,
	CHOICE_TAKEN,
	/* The event is taken, and all that were taken before are now left out. */
	CHOICE_REPLACES
};

struct choice {
	const struct record_source *source;
	/* SAMPLE_ANY and SAMPLE_MEMORY take unlike events too: their consumers keep them apart. */
	enum sample_kind purpose;
	/* What the user asked for, or NULL. "cycles" may mean cycles:ppp and cpu_core/cycles/. */
	const char *name;
	/* For each event that has had a sample. */
	struct hashmap verdicts;
	/* The best of those, or NULL. */
	const struct record_event *best;
};

void choice_init(struct choice *choice, const struct record_source *source,
                 enum sample_kind purpose, const char *name);
void choice_deinit(struct choice *choice);

/* Whether the event's samples are taken, or would be if it had any. */
bool choice_has(const struct choice *choice, const struct record_event *event);

/* Takes note that the event has a sample. Returns one of CHOICE_, or -ENOMEM. */
int choice_admit(struct choice *choice, const struct record_event *event);

/* Whether choice_admit() may return CHOICE_REPLACES during a replay of the source. */
bool choice_may_change(const struct choice *choice);

/* Says which samples were left out, and which better event had none. Only -ENOMEM. */
int choice_note(const struct choice *choice, struct record_source *source);
