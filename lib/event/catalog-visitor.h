/*
 * The callback of a walk over event names. Each source of names, such as sysfs or libpfm4, calls
 * the visitor for each of its names.
 */
#pragma once

#include "lib/event/event.h"

/* The strings are valid only during the call. */
struct catalog_entry {
	/* The name as it is written in a profile's Events=. */
	const char *name;
	const char *pmu;
	enum event_source source;
	/* May be NULL. */
	const char *description;
	bool deprecated;
};

struct catalog_visitor {
	int (*visit)(void *userdata, const struct catalog_entry *entry);
	void *userdata;
	/* The first failure is kept, and the visitor is not called again. */
	int failure;
};

static inline void catalog_visit_entry(struct catalog_visitor *visitor,
                                       const struct catalog_entry *entry)
{
	if (visitor->failure >= 0)
		visitor->failure = visitor->visit(visitor->userdata, entry);
}

/* For a name that is not deprecated. */
static inline void catalog_visit(struct catalog_visitor *visitor, const char *name, const char *pmu,
                                 enum event_source source, const char *description)
{
	catalog_visit_entry(visitor,
	                    &(struct catalog_entry){ name, pmu, source, description, false });
}
