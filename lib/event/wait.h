/*
 * The events that measure waiting. They are no perf events: their attr has a type that the kernel
 * never assigns, and the daemon gets their counts elsewhere.
 */
#pragma once

#include "lib/event/event.h"

#define EVENT_TYPE_WAIT 0x7fffff00

/* attr.config. Saved state holds these numbers. All but the last come from a cgroup's files. */
enum wait_event {
	WAIT_EVENT_CPU_STALL,
	WAIT_EVENT_MEMORY_STALL,
	WAIT_EVENT_IO_STALL,
	WAIT_EVENT_THROTTLED_TIME,
	WAIT_EVENT_RUN_DELAY,
};

enum {
	WAIT_FILE_EVENTS = WAIT_EVENT_RUN_DELAY
};

static inline bool event_is_wait(const struct pmud_event *event)
{
	return event->attr.type == EVENT_TYPE_WAIT && event->failure == 0;
}

static inline bool event_is_run_delay(const struct pmud_event *event)
{
	return event_is_wait(event) && event->attr.config == WAIT_EVENT_RUN_DELAY;
}

static inline bool event_is_in_cgroup_file(const struct pmud_event *event)
{
	return event_is_wait(event) && event->attr.config < WAIT_FILE_EVENTS;
}

static inline bool event_list_has_run_delay(const struct pmud_event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (event_is_run_delay(&list->events[i]))
			return true;
	return false;
}
