/*
 * Memory accounting by cgroup, which decides whose data is evicted at a limit. The sample store and
 * the symbol cache, called the owners here, each have their own accounts.
 *
 * Each cgroup has an account. The accounts of a subtree, which is a cgroup that a profile matches
 * with its descendants, form a group. Memory is taken from the largest account of the largest
 * group. So a subtree loses memory only while no other has more, and gains nothing by creating
 * child cgroups.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/base/prioq.h"

/* Identifies the cgroup that memory, descriptors or readers are used for. */
struct cgroup_key {
	uint64_t id;
	/* The same for all the cgroups of one subtree. */
	uint64_t subtree;
};

/* It exists for as long as it has accounts. */
struct account_group {
	uint64_t subtree;
	size_t bytes;
	size_t queue_index;
	/* Largest first. */
	struct prioq accounts;
	/* For the sample store: see struct sample_store. */
	uint64_t cgroup_evicted_ns;
};

/* The first member of the owner's struct for a cgroup. */
struct cgroup_account {
	uint64_t id;
	struct account_group *group;
	size_t bytes;
	size_t queue_index;
};

struct cgroup_accounts {
	struct id_map by_id;
	struct id_map groups_by_subtree;
	/* Largest first. */
	struct prioq groups;
};

/* Every account must have been removed. */
void cgroup_accounts_deinit(struct cgroup_accounts *accounts);

/*
 * Allocates the owner's struct, of that size and zeroed except for the account. NULL if out of
 * memory.
 */
void *cgroup_accounts_add(struct cgroup_accounts *accounts, struct cgroup_key key, size_t size);

/* Frees the owner's struct. Whatever was charged must have been refunded. */
void cgroup_accounts_remove(struct cgroup_accounts *accounts, struct cgroup_account *account);

/* Adds bytes to the account, and group_bytes to its group. Negated amounts are refunds. */
void cgroup_accounts_charge(struct cgroup_accounts *accounts, struct cgroup_account *account,
                            size_t bytes, size_t group_bytes);

/* The largest account of the largest group. There must be one. */
void *cgroup_accounts_largest(const struct cgroup_accounts *accounts);
