/*
 * Follows the cgroups that an observer wants, and their ancestors, with inotify.
 *
 * A notification only selects a name to check again, and stat() shows what is there. So it does no
 * harm if notifications come late, twice or not at all: a rescan looks at every name.
 */
#pragma once

#include "daemon/host/cgroupfs.h"

#include <event2/event.h>
#include <sys/queue.h>

struct watched_cgroup {
	/* The kernel's ID. A new cgroup at an old path has a new one. */
	uint64_t id;

	/* From here to the path, the members are private to cgroup-watch.c. */
	const char *name;
	struct watched_cgroup *parent;
	LIST_HEAD(, watched_cgroup) children;
	LIST_ENTRY(watched_cgroup) sibling;
	void *children_by_name;
	/* The inotify watch descriptor, or -1. */
	int wd;
	uint64_t seen_in_scan;

	char path[];
};

struct cgroup_observer {
	/* Whether the observer wants the cgroup, or any below it, as bits of enum pattern_match. */
	uint32_t (*interest)(void *userdata, const char *path);
	/* A matching cgroup exists. Repeated at each rescan. is_new: it has just been created. */
	void (*present)(void *userdata, const struct watched_cgroup *cgroup, bool is_new);
	/* The cgroup was removed, or is no longer wanted, and is about to be freed. */
	void (*absent)(void *userdata, const struct watched_cgroup *cgroup);
	void *userdata;
};

struct cgroup_watch_health {
	/* Matching cgroups that were gone before they could be looked at. */
	uint64_t missed;
	/* Times that the kernel's queue of notifications overflowed. */
	uint64_t overflows;
	/* Why some cgroups may be found late or not at all. Empty if all is well. */
	struct pmud_error problem;
};

struct cgroup_watch;

/* The new watch reports no cgroup until the first rescan. */
int cgroup_watch_new(struct event_base *base, const struct cgroupfs *hierarchy,
                     const struct cgroup_observer *observer, struct cgroup_watch **ret,
                     struct pmud_error *error);

/* Does not call the observer. */
void cgroup_watch_free(struct cgroup_watch *watch);

/* Looks at every cgroup again. Call it when the observer wants other cgroups than before. */
void cgroup_watch_rescan(struct cgroup_watch *watch);

/* Handles the notifications that are queued, without waiting for the event loop. */
void cgroup_watch_sync(struct cgroup_watch *watch);

/* Call it once a second. It rescans if inotify cannot be relied on. */
void cgroup_watch_maintain(struct cgroup_watch *watch);

const struct cgroup_watch_health *cgroup_watch_health(const struct cgroup_watch *watch);
