/* Writes encoded events as JSON, in the one form that pmuctl and the socket share. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

enum {
	EVENT_FLAG_COUNT = 8
};

struct event_flag {
	const char *json_name;
	/* As in struct perf_event_attr. */
	const char *name;
	bool set;
};

void event_get_flags(const struct pmud_event *event,
                     struct event_flag ret[static EVENT_FLAG_COUNT]);

/* The name of the first event of its group, or NULL for an event that stands alone. */
const char *event_group_name(const struct pmud_event_list *list, const struct pmud_event *event);

/* Writes the array "events", with one object for each PMU of each event that is not hidden. */
void event_list_write_json(struct buffer *out, const struct pmud_event_list *list);
