/*
 * Whom User= and Group= let read a cgroup. A removed cgroup keeps the readers that it had, whoever
 * is given its path afterwards.
 *
 * A list of readers is text, since the history stores it. Each item is a user or a group, a space,
 * a profile's name and a slash, as in "u1000 web/g33 default/".
 */
#pragma once

#include "daemon/state/serialize.h"
#include "lib/base/buffer.h"
#include "lib/base/hashmap.h"

struct configuration;

/* The readers of the cgroups that were gone at the last reload, and that are still in memory. */
struct removed_cgroups {
	struct hashmap by_id;
};

void removed_cgroups_init(struct removed_cgroups *removed);
void removed_cgroups_deinit(struct removed_cgroups *removed);

/* Adds the cgroup, with the readers that it has under that configuration. */
int removed_cgroups_add(struct removed_cgroups *removed, const struct configuration *configuration,
                        uint64_t id, const char *path);

void removed_cgroups_serialize(const struct removed_cgroups *removed, struct buffer *out);
void removed_cgroups_deserialize(struct removed_cgroups *removed, struct deserializer *in);

/* NULL if it is not one of them. */
const char *removed_cgroups_find_readers(const struct removed_cgroups *removed, uint64_t id);

/* Appends the list for a cgroup or, if the path has no leading slash, for a device. */
void cgroup_readers_list(const struct configuration *configuration, uint64_t id, const char *path,
                         struct buffer *out);
