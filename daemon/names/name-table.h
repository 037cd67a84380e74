/*
 * The names of the pods and containers whose cgroups the daemon has met. A look-up never waits:
 * the first one for a path has the reader process look for the names, and follow them from then on.
 *
 * Names stay after their files have gone, and for the last few thousand cgroups that have been
 * removed. A cgroup has none unless only root could have made it. Otherwise a tenant could learn
 * another's name, or pose as it, by making a cgroup with that container's ID.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "lib/config/pattern.h"

#include <event2/event.h>

struct name_table;

struct name_observer {
	/*
	 * Some cgroups' names have changed, or are no longer pending. is_surprise says that one of
	 * them was not pending: its container has been renamed, or the name is very late.
	 */
	void (*changed)(void *userdata, bool is_surprise);
	/* Comes some seconds after a change. */
	void (*save)(void *userdata);
	void *userdata;
};

int name_table_new(struct event_base *base, const struct cgroupfs *hierarchy,
                   struct name_table **ret);
void name_table_free(struct name_table *table);

void name_table_observe(struct name_table *table, const struct name_observer *observer);

/*
 * The names of the pod or container that the cgroup is, or is in. NULL if it can have none. They
 * are valid until the event loop next runs, and each of them may be unknown.
 */
const struct container_names *name_table_get(struct name_table *table, const char *path);

/* The same, but it has nothing looked for. */
const struct container_names *name_table_find(const struct name_table *table, const char *path);

/* Keeps the table's names valid, and current, until they are released. Both take NULL. */
const struct container_names *name_table_hold(const struct container_names *names);
void name_table_release(const struct container_names *names);

/* name_table_get(), for patterns. */
const struct container_lookup *name_table_lookup(const struct name_table *table);

/* A number that has risen if any name has changed. */
uint64_t name_table_generation(const struct name_table *table);

/*
 * After a start or a reload, callers expect the names of existing containers to work. This is how
 * much longer a wait that began then (CLOCK_MONOTONIC) may last: 0 once the reader has had its
 * first look at them all, has taken too long, or hangs.
 */
uint64_t name_table_settle_left_ns(const struct name_table *table, uint64_t began_ns);

/* Makes that wait. It blocks, so it is only for before the event loop runs. */
void name_table_settle(struct name_table *table);

/* Ends the reader until the next name_table_get(). The names stay. */
void name_table_rest(struct name_table *table);

/* Why some names may be missing, or NULL. */
const char *name_table_problem(const struct name_table *table);

/* The names for a later daemon, as pairs of texts that each end with a NUL. */
void name_table_serialize(const struct name_table *table, struct buffer *out);
void name_table_deserialize(struct name_table *table, const char *bytes, size_t size);
