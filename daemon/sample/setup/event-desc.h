/*
 * The description of an event as it was opened: all that is needed to decode its samples and to say
 * what they are. It never changes. It is reference-counted, and outlives its sampler for as long as
 * the sample store has samples of it.
 */
#pragma once

#include "lib/perf/event-selection.h"
#include "lib/sample/record.h"

#include <sys/queue.h>

/*
 * The events that one sampler opens together, such as "mem-loads,mem-stores". A report is made from
 * the samples of one set, since the periods of different sets cannot be added up.
 */
struct event_set {
	enum sample_kind kind;
	/* See event_selection_id(). It is 0 for the sideband event. */
	uint64_t identity;
	char name[SELECTION_NAME_MAX + 1];
	/* A hash of the name. */
	uint64_t name_key;
	const char *description;
	/* How and why the events fall short of what the profile asked for, or empty. */
	struct pmud_error note;
};

struct event_desc {
	LIST_ENTRY(event_desc) link;
	size_t references;
	struct event_set event_set;
	char name[SELECTION_NAME_MAX + 1];
	struct evsel event;
	uint64_t leader_config;
};

LIST_HEAD(event_desc_list, event_desc);

/* Returns a reference to the list's equal description, added if need be. NULL if out of memory. */
struct event_desc *event_desc_get(struct event_desc_list *descs, const struct event_set *event_set,
                                  const char *name, const struct sampling_spec *event);

struct event_desc *event_desc_ref(struct event_desc *desc);
void event_desc_unref(struct event_desc *desc);
