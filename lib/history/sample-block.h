/*
 * A block of samples: those of one kind from one cgroup, summed over windows of time.
 *
 * Samples that are alike are one row. A row's stack is a node in the block's tree of stacks, so
 * each distinct stack is there once, whatever the number of windows. The host has blocks too, which
 * have no rows. Their windows say when sampling was on, and what it missed.
 *
 * The windows of all blocks begin and end where the daemon's intervals did, and are merged by one
 * grid. So of two windows that overlap, one contains the other.
 *
 * Where a scraper's profile ended within a window, the cgroup has that window twice, once for the
 * part on each side. Only the scraper's next question tells the parts apart, and a grid joins them.
 */
#pragma once

#include "lib/history/sample-names.h"
#include "lib/perf/sample-kind.h"

enum {
	/* The most frames in a stack. */
	SAMPLE_DEPTH_MAX = 1024
};

/* These numbers are stored. */
enum {
	/* The periods were scaled up, because the event was multiplexed. */
	WINDOW_MULTIPLEXED = 1 << 0,
	/* Rows have been dropped, and others stand in for them: see sample-thinning.h. */
	WINDOW_THINNED = 1 << 1,
	/* Close latencies have been merged, and only contended cache lines have addresses. */
	WINDOW_ROUNDED = 1 << 2,
	/* It had rows, but none is left. */
	WINDOW_DROPPED = 1 << 3,
	/* It is a copy for a tenant, whose numbers of losses say only whether there were any. */
	WINDOW_REDACTED = 1 << 4,
};

/* What the host's windows add up. These numbers are stored. */
enum window_sum {
	/* The time for which the sampler existed, and the daemon ran. */
	WINDOW_SAMPLED_NS,
	/* These four are as in struct gap_counts. */
	WINDOW_LOST,
	WINDOW_THROTTLED,
	WINDOW_PAUSED_NS,
	WINDOW_WAITED_NS,
	/* Lost records about processes and cgroups. */
	WINDOW_LOST_RECORDS,
	/* No sum: how far into a cgroup's window the middle of this part is, or 0 for all of it. */
	WINDOW_PART_NS,
	N_WINDOW_SUMS
};

/* The key is its set, and a time that tells it from the others. */
struct sample_window {
	struct hash_key key;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t sums[N_WINDOW_SUMS];
	/* The most by which CPUBudget= divided the rate. */
	uint32_t slowdown;
	uint32_t flags;
	/* Why sampling was incomplete, or NULL. */
	const char *problem;
};

/* The key is the caller's node, or KEPT_NONE, and the location. A caller has a lower index. */
struct stack_node {
	struct hash_key key;
};

/* These numbers are stored. */
enum row_type {
	ROW_SAMPLES,
	/*
	 * Entries of branch stacks. The node is the branch's target, and its callers are the
	 * source, and then the target and the source of the branch before, if that is known.
	 */
	ROW_BRANCHES,
	/* Such entries without addresses. The node means nothing. */
	ROW_EMPTY_BRANCHES,
	N_ROW_TYPES
};

struct kept_row {
	struct hash_key key;
	uint32_t window;
	uint32_t event;
	uint32_t task;
	uint32_t node;
	/* The location of the data, or KEPT_NONE. */
	uint32_t data;
	/* An enum row_type, an enum cpumode and an enum stack_end. */
	uint8_t type;
	uint8_t mode;
	uint16_t end;
	/* data_src, or a branch's flags without its cycles. */
	uint64_t detail;
	/* The data's, or 0. */
	uint64_t address;
	/* Rows with different values stay apart. sample_block_add_row() sets it. */
	uint64_t latency_class;

	/* The members from here on are sums. A row whose count is 0 has been dropped. */
	uint64_t count;
	uint64_t events;
	/* See struct hist_stat. The latency of a branch is its cycles. */
	double squares;
	double latency_sum;
};

struct sample_block {
	struct sample_names *names;
	struct hashmap windows;
	struct hashmap nodes;
	struct hashmap rows;
};

/* What sample_block_add() changes. All zero changes nothing. */
struct block_transform {
	/* Only the windows whose middle is in this time. A to_ns of 0 is no limit. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* The part of a window goes by its own middle. */
	bool by_parts;
	/* If not NULL, only the windows of the sets that it accepts. */
	bool (*accepts)(const void *userdata, const struct kept_set *set);
	/* If not NULL, the grid by which a window that ends then is merged, or 0 for none. */
	uint64_t (*width_at)(const void *userdata, uint64_t end_ns);
	const void *userdata;
	/* See WINDOW_ROUNDED. */
	bool rounds;
	/* Removes what a tenant may not see, as the daemon does from raw samples. */
	bool redacts;
	/* Leaves out which profiles asked for each set. */
	bool drops_profiles;
};

void sample_block_init(struct sample_block *block, struct sample_names *names);
void sample_block_deinit(struct sample_block *block);

/*
 * These three find or add their argument, whose key they ignore. They record a lack of memory in
 * the names. Windows of one set with the same cell are merged.
 */
uint32_t sample_block_add_window(struct sample_block *block, uint32_t set, uint64_t cell,
                                 const struct sample_window *window);
uint32_t sample_block_add_node(struct sample_block *block, uint32_t caller, uint32_t location);
void sample_block_add_row(struct sample_block *block, struct kept_row *row);

/* Adds another block with the same names. Locations give way to their twins. -ENOMEM or 0. */
int sample_block_add(struct sample_block *block, const struct sample_block *other,
                     const struct block_transform *transform);

/* Replaces the block with what sample_block_add() makes of it, which frees what is not used. */
int sample_block_rewrite(struct sample_block *block, const struct block_transform *transform);

/*
 * Numbers the nodes that rows use, depth first, and gives the others KEPT_NONE. The caller frees
 * the array. NULL if out of memory.
 */
uint32_t *sample_block_rank_nodes(const struct sample_block *block, uint32_t *ret_count);

/* The start of its first window and the end of its last. */
void sample_block_bounds(const struct sample_block *block, uint64_t *ret_from_ns,
                         uint64_t *ret_to_ns);

/* Whether it is an access to a contended cache line, or a mispredicted or aborted branch. */
bool kept_row_is_notable(const struct kept_row *row);

/* sum may be all zero. */
void sample_window_merge(struct sample_window *sum, const struct sample_window *window);

static inline uint64_t sample_window_middle(const struct sample_window *window)
{
	return window->from_ns + (window->to_ns - window->from_ns) / 2;
}

static inline uint64_t sample_window_part_middle(const struct sample_window *window)
{
	const uint64_t part_ns = window->sums[WINDOW_PART_NS];

	return part_ns > 0 ? window->from_ns + part_ns : sample_window_middle(window);
}

/* Whether the window is in the transform's time. */
bool block_transform_spans(const struct block_transform *transform,
                           const struct sample_window *window);

static inline double kept_row_latency(const struct kept_row *row)
{
	return row->events > 0 ? row->latency_sum / (double)row->events : 0;
}

static inline const struct stack_node *sample_block_node(const struct sample_block *block,
                                                         uint32_t index)
{
	return (const struct stack_node *)block->nodes.entries + index;
}

static inline struct sample_window *sample_block_window(const struct sample_block *block,
                                                        size_t index)
{
	return hashmap_at(&block->windows, index);
}

static inline const struct kept_set *sample_block_set(const struct sample_block *block,
                                                      const struct sample_window *window)
{
	return hashmap_at(&block->names->sets, window->key.a);
}
