/*
 * Which samplers a cgroup's samples are wanted from. A profile covers the cgroups that it matches
 * and their descendants, but for those that its Exclude= names.
 */
#pragma once

#include "lib/config/profile.h"

struct coverage_rule {
	struct profile *profile;
	/* A bit for each sampler that serves the profile, and for each of its kinds. */
	uint32_t samplers;
	uint32_t kinds;
};

struct coverage {
	struct coverage_rule *rules;
	size_t count;
};

struct cover {
	uint32_t samplers;
	uint32_t kinds;
	/* How much of the path names the outermost cgroup that is covered. */
	size_t owner_length;
	/* Whether a descendant may be covered. */
	bool reaches_below;
};

void coverage_deinit(struct coverage *coverage);

/* Adds to the last rule if that is the same profile's. */
int coverage_add(struct coverage *coverage, struct profile *profile, enum sample_kind kind,
                 uint32_t samplers);

/* Whether the other surely covers every cgroup that this one does, for some kind or other. */
bool coverage_is_within(const struct coverage *coverage, const struct coverage *other);

struct cover coverage_of(const struct coverage *coverage, const char *path);

/* If the rule covers the cgroup: those that its profile matches, from the root down to it. */
void coverage_visit_owners(const struct coverage_rule *rule, const char *path,
                           void (*visit)(void *userdata, const char *owner), void *userdata);

/* Says whether a profile's rule is to count for a cgroup. An ancestor has its descendant's id. */
struct profile_filter {
	bool (*admits)(const void *userdata, const struct profile *profile, const char *path,
	               uint64_t id);
	const void *userdata;
};

/*
 * The kinds for which the pattern names the cgroup, or a covered ancestor of it. With a filter it
 * is as if there were no other rules, and samplers is theirs. Without, samplers has every bit.
 */
struct cover coverage_named_by(const struct coverage *coverage, const struct profile_filter *filter,
                               const char *path, uint64_t id, const struct pattern *pattern);
