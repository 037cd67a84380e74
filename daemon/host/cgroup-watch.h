/*
 * The cgroups that are of interest, and those on the way to them, kept current through inotify.
 *
 * A notification is only a hint to look at a name again. What stat() then finds decides, so
 * notifications may come late, twice or not at all, and a rescan is the same look at every name.
 */
#pragma once

#include "daemon/host/cgroupfs.h"

#include <event2/event.h>
#include <sys/queue.h>

struct cgroup {
	char *path;
	/* The kernel's. A new cgroup at an old path has a new one. */
	uint64_t id;

	/* The rest is the tree's. */
	const char *name;
	struct cgroup *parent;
	LIST_HEAD(, cgroup) children;
	LIST_ENTRY(cgroup) sibling;
	void *children_by_name;
	int watch;
	uint64_t seen_in_scan;
};

struct cgroup_observer {
	/* Returns enum pattern_match bits. */
	uint32_t (*interest)(void *userdata, const char *path);
	/* A matching cgroup exists. Said again at each rescan; born is set if it is newly made. */
	void (*present)(void *userdata, const struct cgroup *cgroup, bool born);
	/* The cgroup was removed, or is no longer of interest, and is about to be freed. */
	void (*absent)(void *userdata, const struct cgroup *cgroup);
	void *userdata;
};

struct cgroup_watch_health {
	/* Matching cgroups that were gone before they could be looked at. */
	uint64_t missed;
	/* Times that the kernel's queue of notifications overflowed. */
	uint64_t overflows;
	/* Why some cgroups may be found late or not at all. Else empty. */
	struct pmud_error trouble;
};

struct cgroup_watch;

/* The tree is empty until the first rescan. */
int cgroup_watch_new(struct event_base *base, const struct cgroupfs *hierarchy,
                     const struct cgroup_observer *observer, struct cgroup_watch **ret,
                     struct pmud_error *error);

/* Tells the observer nothing. */
void cgroup_watch_free(struct cgroup_watch *tree);

/* For when the observer's interest has changed. */
void cgroup_watch_rescan(struct cgroup_watch *tree);

/* Catches up with all that has happened so far. */
void cgroup_watch_sync(struct cgroup_watch *tree);

/* To be called now and then: it stands in for notifications where those fail. */
void cgroup_watch_maintain(struct cgroup_watch *tree);

const struct cgroup_watch_health *cgroup_watch_health(const struct cgroup_watch *tree);
