/*
 * The owners of samples, for a report with --by: cgroups, processes or threads. Each owner that has
 * a sample gets an index, from 0. All that is known about it comes from the report's own records.
 *
 * A cgroup is known by its path. A process lasts from a fork or an exec to the next one with its
 * PID, so neither a reused PID nor the next program of a process continues an owner.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/string-pool.h"
#include "lib/symbol/maps.h"

enum owner_kind {
	OWNER_NONE,
	OWNER_CGROUP,
	OWNER_PROCESS,
	OWNER_THREAD,
	N_OWNER_KINDS
};

/* As --by takes them. That of OWNER_NONE is NULL. */
extern const char *const owner_kind_names[N_OWNER_KINDS];

/* OWNER_NONE if the name is NULL or unknown. */
enum owner_kind owner_kind_from_name(const char *name);

struct owners {
	enum owner_kind kind;
	/* Of struct owner, in the order of their indexes. */
	struct hashmap entries;
	/* A struct task_counts for each TID. */
	struct hashmap tasks;
	struct string_pool cgroup_paths;
	/* Some sample had the field that tells its owner. */
	bool is_recorded;
};

void owners_init(struct owners *owners, enum owner_kind kind);
void owners_deinit(struct owners *owners);

/* Must get every fork and comm record, in time order. Ignores others. Fails only with -ENOMEM. */
int owners_update(struct owners *owners, const struct record *record);

/* Gives the index of a sample's owner. The maps must outlive owners. Fails only with -ENOMEM. */
int owners_add(struct owners *owners, const struct maps *maps, const struct record *record,
               uint32_t *ret_index);

/* Fails with -ENODATA if there were samples, and none of them says who owns it. */
int owners_check(const struct owners *owners, struct pmud_error *error);

/* Writes the members that identify an owner, into a JSON object that the caller has begun. */
void owners_write(const struct owners *owners, uint32_t index, struct buffer *out);
