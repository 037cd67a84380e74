/*
 * The mount of the cgroup v2 hierarchy, wherever that is, and access to single cgroups in it.
 *
 * A cgroup's path starts at the root of the hierarchy, as in /proc/PID/cgroup, and not at the mount
 * point. Its ID is its directory's inode number, which no later cgroup at that path has.
 */
#pragma once

#include "lib/base/text.h"

#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroupfs {
	char *mount_point;
	/* The cgroup that the mount point shows: "/", unless only a subtree is mounted. */
	char *root;
	uint64_t root_id;
	int fd;
	/* pmud is in a cgroup namespace, so the paths in /proc/PID/cgroup are not the host's. */
	bool in_namespace;
};

/* Whether paths start at the root of the host's whole hierarchy, whose ID is always 1. */
static inline bool cgroupfs_has_host_paths(const struct cgroupfs *hierarchy)
{
	return !hierarchy->in_namespace || hierarchy->root_id == 1;
}

int cgroupfs_init(struct cgroupfs *hierarchy, struct pmud_error *error);
void cgroupfs_deinit(struct cgroupfs *hierarchy);

/* Picks the mount from the text of a mountinfo file, which it overwrites. Opens nothing. */
int cgroupfs_parse_mountinfo(struct cgroupfs *hierarchy, char *mountinfo, struct pmud_error *error);

/* Turns a cgroup's path into one that is relative to fd. */
const char *cgroupfs_relative_path(const struct cgroupfs *hierarchy, const char *path);

/* Opens a cgroup's directory. Fails with -ENOENT if the one at that path has another ID. */
int cgroupfs_open(const struct cgroupfs *hierarchy, const char *path, uint64_t id);

/* A child's path, or NULL without memory. */
char *cgroupfs_child_path(const char *path, const char *name);

/* The kernel's ID of the cgroup that is at that path now. */
int cgroupfs_get_id(const struct cgroupfs *hierarchy, const char *path, uint64_t *ret);

/* The CPU time that an open cgroup and its descendants have used. */
int cgroupfs_usage_ns(int cgroup_fd, uint64_t *ret);
