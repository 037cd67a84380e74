/*
 * The cgroups and devices that an answer has figures for, one for each profile, and their labels.
 * Once settled, no two have the same labels.
 */
#pragma once

#include "cli/serve/exposition.h"

/* Text in the pool, which may move. No answer is so large that 32 bits would not do. */
struct label_span {
	uint32_t start;
	uint32_t length;
};

struct label_set {
	/* A NUL follows each of these two. */
	struct label_span profile;
	/* Of a cgroup, or the name of a device. */
	struct label_span path;
	struct label_span labels;
	uint64_t cgroup_id;
	bool is_device;
	bool gone;
	/* Its figures, in the owner's array. */
	size_t first;
	size_t count;
	/* Once settled: the nearest before it whose path starts its own, or NULL. */
	const struct label_set *outer;
};

struct label_sets {
	/* The owner may keep text here too. */
	struct buffer pool;
	struct label_set *items;
	size_t count;
};

void label_sets_deinit(struct label_sets *sets);

/* Reads the member if it is one that names a subject: profile, cgroup, cgroupId, device or gone. */
bool label_sets_take_member(struct label_sets *sets, struct label_set *set,
                            struct json_reader *reader);

/*
 * Passes over what is not exported. The same subject twice in a row, as for each CPU, becomes one.
 * Only -ENOMEM.
 */
int label_sets_add(struct label_sets *sets, const struct label_set *set);

/* Sorts by path and profile, keeps the live or the latest of each, and labels them. -ENOMEM. */
int label_sets_finish(struct label_sets *sets);

/* Reads a string, and keeps it as a label. Empty for null. */
struct label_span label_sets_take_label(struct label_sets *sets, const char *name,
                                        struct json_reader *reader);

/* Passes over a value, and keeps its JSON, with a NUL after it. */
struct label_span label_sets_take_json(struct label_sets *sets, struct json_reader *reader);

/* What has been added to the pool since it had that length. */
static inline struct label_span label_sets_span_since(const struct label_sets *sets, size_t start)
{
	return (struct label_span){ (uint32_t)start, (uint32_t)(sets->pool.length - start) };
}

static inline const char *label_sets_text(const struct label_sets *sets, struct label_span span)
{
	return sets->pool.data + span.start;
}

static inline struct labels label_sets_labels(const struct label_sets *sets, struct label_span span)
{
	return (struct labels){ label_sets_text(sets, span), span.length };
}

static inline bool label_sets_equal(const struct label_sets *sets, struct label_span a,
                                    struct label_span b)
{
	return a.length == b.length &&
	       memcmp(label_sets_text(sets, a), label_sets_text(sets, b), a.length) == 0;
}

/* One that is installed over the socket lasts minutes at most, and has a new name each time. */
static inline bool profile_is_exported(const char *name)
{
	return name[0] != '.';
}
