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
struct origin {
	enum sample_kind kind;
	/* See recipe_identity(). Samples of two origins cannot be added up. */
	uint64_t identity;
	char name[RECIPE_NAME_MAX + 1];
	/* A hash of the name. */
	uint64_t name_key;
	const char *description;
	struct pmud_error note;
};

struct stream {
	LIST_ENTRY(stream) link;
	size_t references;
	struct origin origin;
	char name[RECIPE_NAME_MAX + 1];
	struct record_event event;
	uint64_t leader_config;
};

LIST_HEAD(stream_list, stream);

/* A reference to the stream, which is the same object for the same event. NULL without memory. */
struct stream *stream_get(struct stream_list *streams, const struct origin *origin,
                          const char *name, const struct tap_event *event);

struct stream *stream_ref(struct stream *stream);
void stream_unref(struct stream *stream);
