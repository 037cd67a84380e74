/*
 * A depth-first walk over the directories of the cgroup hierarchy, parents before their children.
 *
 * Tenants can nest cgroups as deeply as they like, so the walk does not recurse, and it holds no
 * descriptor while it calls the visitor. Cgroups may come and go meanwhile: one that has been
 * removed is skipped, and that is not a failure.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "lib/config/pattern.h"

#include <errno.h>

/* A cgroup that the walk has reached. The strings last until the walk has left it. */
struct cgroup_walk_entry {
	const char *path;
	/* The last component of the path. */
	const char *name;
	uint64_t id;
	/* Bits of enum pattern_match. With PATTERN_MAY_MATCH_BELOW the walk descends. */
	uint32_t match;
	/* For the visitor: what its enter() has stored for this cgroup, and for the parent. */
	void *data;
	void *parent_data;
};

/* A callback that returns a negative errno ends the walk, which then returns that. */
struct cgroup_visitor {
	/*
	 * Returns bits of enum pattern_match. With none, the cgroup and its subtree are skipped at
	 * no cost in system calls, unless the walk starts there. If this is NULL, everything
	 * matches.
	 */
	uint32_t (*match)(void *userdata, const char *path);
	/* Comes before the directory is listed. It may set entry->data, and clear entry->match. */
	int (*enter)(void *userdata, struct cgroup_walk_entry *entry);
	/* Comes after the children, unless the directory could not be listed. It may be NULL. */
	void (*leave)(void *userdata, const struct cgroup_walk_entry *entry);
	/* The named child cannot be examined or, with NULL, the entry cannot be listed. */
	int (*failed)(void *userdata, const struct cgroup_walk_entry *entry, const char *child_name,
	              int code);
	void *userdata;
};

/* Walks from the root. Besides the visitor's errors, it can fail with -ENOMEM. */
int cgroup_walk(const struct cgroupfs *hierarchy, const struct cgroup_visitor *visitor);

/* The same from the cgroup with that path and ID, whose entry gets parent_data. */
int cgroup_walk_subtree(const struct cgroupfs *hierarchy, const struct cgroup_visitor *visitor,
                        const char *path, uint64_t id, void *parent_data);

/* Whether another walk would fail in the same way. A tenant can cause these failures at will. */
static inline bool cgroup_walk_error_is_permanent(int code)
{
	return code == -EACCES || code == -ENAMETOOLONG;
}
