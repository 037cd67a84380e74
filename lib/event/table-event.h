/* One event of the vendors' JSON tables, turned into the terms that Linux takes for it. */
#pragma once

#include "lib/base/cleanup.h"

#include <jansson.h>
#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>

struct table_event {
	char *name;
	char *description;
	/* As in a sysfs alias. NULL for a free-running counter whose code is not known. */
	char *terms;
	/* The uncore unit as the table names it, such as "iMC", or NULL. */
	char *unit;
	/* The general counters that can count it, a bit each. */
	uint32_t counters;
	bool deprecated;
};

int table_event_init(struct table_event *event, const json_t *json, bool amd,
                     struct pmud_error *error);
void table_event_deinit(struct table_event *event);

/*
 * If the text starts with the event's name, returns the rest, which is empty or starts with ':'.
 * Otherwise returns NULL.
 */
const char *table_event_match(const struct table_event *event, const char *text);
