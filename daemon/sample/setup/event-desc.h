/*
 * One event as it was opened, which is all that is needed to decode its samples and to say what
 * they are. It never changes, and outlives its sampler for as long as the history holds samples of
 * it.
 */
#pragma once

#include "lib/perf/event-select.h"
#include "lib/sample/record.h"

#include <sys/queue.h>

/* What a report is made from. */
struct event_set {
	enum sample_kind kind;
	/* See event_selection_id(). Samples of two origins cannot be added up. */
	uint64_t identity;
	char name[SELECTION_NAME_MAX + 1];
	/* A hash of the name. */
	uint64_t name_key;
	const char *description;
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

LIST_HEAD(stream_list, event_desc);

/* A reference to the stream, which is the same object for the same event. NULL without memory. */
struct event_desc *stream_get(struct stream_list *descs, const struct event_set *event_set,
                              const char *name, const struct sampling_spec *event);

struct event_desc *stream_ref(struct event_desc *desc);
void stream_unref(struct event_desc *desc);
