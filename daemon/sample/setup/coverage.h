/*
 * Which samplers each cgroup is sampled by. A profile covers the cgroups that it matches and their
 * descendants, except those that its Exclude= names. Everything here works on paths alone, and does
 * not look at the cgroup hierarchy.
 */
#pragma once

#include "lib/config/profile.h"

#include <limits.h>

/* One profile that has sampling sections. */
struct coverage_rule {
	struct profile *profile;
	/* Masks of the samplers that serve the profile, and of the kinds of its sections. */
	uint32_t samplers;
	uint32_t kinds;
};

struct coverage {
	struct coverage_rule *rules;
	size_t count;
};

/* What the rules say about one cgroup. */
struct cgroup_coverage {
	/* The union of the masks of the rules that cover it. kinds is 0 if none does. */
	uint32_t samplers;
	uint32_t kinds;
	/* The length of the prefix of its path that names its outermost covered ancestor. */
	size_t subtree_length;
	/* Whether a descendant may be covered. */
	bool may_cover_below;
};

/* Iterates over a cgroup's ancestors from the root down, and ends with the cgroup itself. */
struct ancestor_iter {
	/* The cgroup. The other members start as zero. */
	const char *path;
	/* The path of the current ancestor. */
	char text[PATH_MAX];
	size_t length;
};

bool ancestor_iter_next(struct ancestor_iter *iter);

void coverage_deinit(struct coverage *coverage);

/* Adds one section of a profile. A profile's sections must be added one after the other. */
int coverage_add(struct coverage *coverage, struct profile *profile, enum sample_kind kind,
                 uint32_t samplers);

/* Whether other is certain to cover, for at least one kind, every cgroup that coverage covers. */
bool coverage_is_within(const struct coverage *coverage, const struct coverage *other);

/*
 * What is to be sampled and kept. That includes a cgroup which a rule may select once its pending
 * name is known, so that its first samples are not lost. The functions below leave it out.
 */
struct cgroup_coverage coverage_of(const struct coverage *coverage, const char *path);

/* Says whether a profile applies to a cgroup. For an ancestor, id is still that of the cgroup. */
struct profile_filter {
	bool (*admits)(const void *userdata, const struct profile *profile, const char *path,
	               uint64_t id);
	const void *userdata;
};

/* coverage_of() by the rules that the filter admits, or by all if it is NULL. */
struct cgroup_coverage coverage_admitted(const struct coverage *coverage,
                                         const struct profile_filter *filter, const char *path,
                                         uint64_t id);

/*
 * The kinds for which the pattern matches the cgroup, or a covered ancestor of it. With a filter,
 * only the rules that the filter admits are used, and samplers is the union of their masks. Without
 * one, samplers has every bit set.
 */
struct cgroup_coverage coverage_matching(const struct coverage *coverage,
                                         const struct profile_filter *filter, const char *path,
                                         uint64_t id, const struct pattern *pattern);
