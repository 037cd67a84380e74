/*
 * The cgroups and devices that an answer has figures for, one for each profile, and their labels.
 * Once settled, no two have the same labels.
 */
#pragma once

#include "cli/serve/exposition.h"

/* Text in the pool, which may move. No answer is so large that 32 bits would not do. */
struct span {
	uint32_t start;
	uint32_t length;
};

struct subject {
	/* A NUL follows each of these two. */
	struct span profile;
	/* Of a cgroup, or the name of a device. */
	struct span path;
	struct span labels;
	uint64_t cgroup_id;
	bool is_device;
	bool gone;
	/* Its figures, in the owner's array. */
	size_t first;
	size_t count;
	/* Once settled: the nearest before it whose path starts its own, or NULL. */
	const struct subject *outer;
};

struct subjects {
	/* The owner may keep text here too. */
	struct buffer pool;
	struct subject *items;
	size_t count;
};

void subjects_deinit(struct subjects *subjects);

/* Reads the member if it is one that names a subject: profile, cgroup, cgroupId, device or gone. */
bool subjects_take_member(struct subjects *subjects, struct subject *subject,
                          struct json_reader *reader);

/*
 * Passes over what is not exported. The same subject twice in a row, as for each CPU, becomes one.
 * Only -ENOMEM.
 */
int subjects_add(struct subjects *subjects, const struct subject *subject);

/* Sorts by path and profile, keeps the live or the latest of each, and labels them. -ENOMEM. */
int subjects_settle(struct subjects *subjects);

/* Reads a string, and keeps it as a label. Empty for null. */
struct span subjects_take_label(struct subjects *subjects, const char *name,
                                struct json_reader *reader);

/* Passes over a value, and keeps its JSON, with a NUL after it. */
struct span subjects_take_json(struct subjects *subjects, struct json_reader *reader);

/* What has been added to the pool since it had that length. */
static inline struct span subjects_span_since(const struct subjects *subjects, size_t start)
{
	return (struct span){ (uint32_t)start, (uint32_t)(subjects->pool.length - start) };
}

static inline const char *subjects_text(const struct subjects *subjects, struct span span)
{
	return subjects->pool.data + span.start;
}

static inline struct labels subjects_labels(const struct subjects *subjects, struct span span)
{
	return (struct labels){ subjects_text(subjects, span), span.length };
}

static inline bool subjects_equal(const struct subjects *subjects, struct span a, struct span b)
{
	return a.length == b.length &&
	       memcmp(subjects_text(subjects, a), subjects_text(subjects, b), a.length) == 0;
}

/* One that is installed over the socket lasts minutes at most, and has a new name each time. */
static inline bool profile_is_exported(const char *name)
{
	return name[0] != '.';
}
