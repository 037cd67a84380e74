/*
 * Sums the raw samples that have not been summed yet into blocks: one for each cgroup and kind, and
 * one of the host for each kind. Their times are CLOCK_MONOTONIC.
 */
#pragma once

#include "daemon/sample/sampling.h"
#include "daemon/sample/store/pull-ends.h"
#include "lib/history/sample-block.h"

struct sum_params {
	/* Where the last sum ended, and the present. A late sample counts to the first window. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* The length of a window. */
	uint64_t width_ns;
	/* These divide a cgroup's windows into parts. */
	const struct pull_ends *pull_ends;
	uint32_t kinds;
	/*
	 * If there are more entries of branch stacks than this, the streams with more than an even
	 * share give only some of their stacks, which stand for the rest. 0 is no limit.
	 */
	uint64_t branches_max;
	/* The longest wait for mappings and symbols that are still missing. */
	uint64_t wait_ns;

	/* Optional: whether to take a cgroup. */
	bool (*takes_cgroup)(void *userdata, const char *path, uint64_t id);
	/*
	 * Whether the extract, or for NULL the kernel's symbols, will be there when the blocks are
	 * read. If not, the file is named now.
	 */
	bool (*keeps_symbols)(void *userdata, const struct symbol_entry *entry);
	void *userdata;
};

/* The key is the cgroup's ID, or HISTORY_HOST, and the kind. */
struct cgroup_sum {
	struct hash_key key;
	/* NULL for the host. */
	const struct store_cgroup *cgroup;
	struct sample_block block;
};

struct sample_sums {
	struct sample_names names;
	/* Of struct cgroup_sum. */
	struct hashmap blocks;
};

/* It blocks, and may be called once in a worker. The sums must not move. Fails with -ENOMEM. */
int sample_sums_init(struct sample_sums *sums, struct sampling *sampling,
                     const struct sum_params *params);
void sample_sums_deinit(struct sample_sums *sums);
