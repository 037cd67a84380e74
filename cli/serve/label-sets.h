/*
 * The label sets of one answer from the daemon. A label set stands for one profile together with
 * one cgroup or device, and has the labels that all of its series share. After label_sets_finish(),
 * no two sets have the same labels, which Prometheus would reject.
 */
#pragma once

#include "cli/serve/exposition.h"
#include "lib/base/container-names.h"
#include "lib/base/hash.h"

/*
 * A piece of the text in a pool, such as label_sets.pool. It is kept as an offset because the pool
 * may be reallocated. No answer is large enough to need offsets of more than 32 bits.
 */
struct label_span {
	uint32_t start;
	uint32_t length;
};

struct label_set {
	/* These two are from label_sets_copy(). path is a cgroup's path or a device's name. */
	struct label_span profile;
	struct label_span path;
	/* Those that are known are from label_sets_copy() too. */
	struct label_span names[N_CONTAINER_NAMES];
	uint64_t cgroup_id;
	bool is_device;
	bool gone;
	/* Its places in a struct series_layout. Without CPUs, its values are sums. */
	uint32_t profile_index;
	uint32_t first_cpu;
	uint32_t n_cpus;
	size_t first_value;

	/* label_sets_finish() sets the rest. */
	struct label_span labels;
	/* The part of them that is the same for every profile. */
	struct label_span cgroup_labels;
	uint64_t path_hash;
	/* Of all that the labels are made from, but for the profile. */
	uint64_t labels_hash;
	/* The nearest earlier set whose path is a prefix of this one's, or NULL. */
	const struct label_set *prefix;
};

struct label_sets {
	/* The text of every span. The caller may append its own labels. */
	struct buffer pool;
	struct label_set *items;
	size_t count;
};

void label_sets_deinit(struct label_sets *sets);

/* Copies text into the pool, with a NUL after it. */
struct label_span label_sets_copy(struct label_sets *sets, const char *text, size_t length);

/* Adds a set, unless its profile is not exported. Fails only with -ENOMEM. */
int label_sets_add(struct label_sets *sets, const struct label_set *set);

/*
 * Sorts the sets by path and profile, and makes their labels. Of several cgroups with one path it
 * keeps the live one, or else the newest. Hashes start from seed. Fails only with -ENOMEM.
 */
int label_sets_finish(struct label_sets *sets, uint64_t seed);

static inline const char *label_sets_string(const struct label_sets *sets, struct label_span span)
{
	return sets->pool.data + span.start;
}

/* Appends a label with one of the set's names, if that is known. */
void label_sets_put_name(const struct label_sets *sets, const struct label_set *set,
                         enum container_name which, struct buffer *out);

/* The text that has been appended to the pool since its length was start. */
static inline struct label_span label_span_since(const struct buffer *pool, size_t start)
{
	return (struct label_span){ (uint32_t)start, (uint32_t)(pool->length - start) };
}

static inline struct label_text label_span_text(const struct buffer *pool, struct label_span span)
{
	return (struct label_text){ span.length > 0 ? pool->data + span.start : "", span.length };
}

static inline uint64_t label_span_hash(const struct buffer *pool, struct label_span span,
                                       uint64_t seed)
{
	return hash_add_text(hash_add(seed, span.length), label_span_text(pool, span).data,
	                     span.length);
}

static inline bool label_spans_equal(const struct buffer *pool, struct label_span a,
                                     struct label_span b)
{
	return a.length == b.length &&
	       (a.start == b.start ||
	        memcmp(pool->data + a.start, pool->data + b.start, a.length) == 0);
}

/*
 * The name of a profile that was installed over the socket starts with a dot. Such a profile lasts
 * minutes at most and has a new name each time, so it is not exported.
 */
static inline bool label_sets_exports_profile(const char *name)
{
	return name[0] != '.';
}
