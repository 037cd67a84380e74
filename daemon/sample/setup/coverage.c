#include "daemon/sample/setup/coverage.h"

#include "lib/base/array.h"

bool ancestor_iter_next(struct ancestor_iter *iter)
{
	const size_t done = iter->length;

	if (iter->path[done] == '\0')
		return false;
	iter->length = done == 0 ? 1 : done + 1 + strcspn(iter->path + done + 1, "/");
	if (iter->length >= sizeof(iter->text))
		return false;
	memcpy(iter->text + done, iter->path + done, iter->length - done);
	iter->text[iter->length] = '\0';
	return true;
}

void coverage_deinit(struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->count; i++)
		profile_unref(coverage->rules[i].profile);
	free(coverage->rules);
	*coverage = (struct coverage){};
}

int coverage_add(struct coverage *coverage, struct profile *profile, enum sample_kind kind,
                 uint32_t samplers)
{
	struct coverage_rule *rule =
		coverage->count > 0 ? &coverage->rules[coverage->count - 1] : NULL;

	if (!rule || rule->profile != profile) {
		rule = ARRAY_APPEND(coverage->rules, coverage->count);
		if (!rule)
			return -ENOMEM;
		rule->profile = profile_ref(profile);
	}
	rule->samplers |= samplers;
	rule->kinds |= sample_kind_mask(kind);
	return 0;
}

bool coverage_is_within(const struct coverage *coverage, const struct coverage *other)
{
	for (size_t i = 0; i < coverage->count; i++) {
		const struct profile *profile = coverage->rules[i].profile;
		size_t j = 0;

		while (j < other->count &&
		       !text_equal(other->rules[j].profile->name, profile->name))
			j++;
		if (j == other->count ||
		    !match_keeps(&other->rules[j].profile->match, &profile->match))
			return false;
	}
	return true;
}

static void apply_rule(const struct coverage_rule *rule, const char *path, bool takes_pending,
                       struct cgroup_coverage *covered)
{
	const struct match *match = &rule->profile->match;
	struct ancestor_iter iter = { .path = path };
	const uint32_t selected = PATTERN_MATCHES | (takes_pending ? PATTERN_AWAITS_NAME : 0U);
	const uint32_t excluded = PATTERN_MATCHES | (takes_pending ? 0U : PATTERN_AWAITS_NAME);
	uint32_t matches = PATTERN_MAY_MATCH_BELOW;
	size_t subtree_length = 0;

	while ((subtree_length > 0 || (matches & PATTERN_MAY_MATCH_BELOW)) &&
	       ancestor_iter_next(&iter)) {
		matches = match_cgroup(match, iter.text);
		if (subtree_length == 0 && (matches & selected))
			subtree_length = iter.length;
		else if (subtree_length > 0 && (match_excludes(match, iter.text) & excluded))
			subtree_length = 0;
	}

	if (subtree_length > 0 || (matches & PATTERN_MAY_MATCH_BELOW))
		covered->may_cover_below = true;
	if (subtree_length == 0)
		return;
	if (covered->kinds == 0 || subtree_length < covered->subtree_length)
		covered->subtree_length = subtree_length;
	covered->samplers |= rule->samplers;
	covered->kinds |= rule->kinds;
}

struct cgroup_coverage coverage_admitted(const struct coverage *coverage,
                                         const struct profile_filter *filter, const char *path,
                                         uint64_t id)
{
	struct cgroup_coverage covered = {};

	for (size_t i = 0; i < coverage->count; i++)
		if (!filter ||
		    filter->admits(filter->userdata, coverage->rules[i].profile, path, id))
			apply_rule(&coverage->rules[i], path, false, &covered);
	return covered;
}

struct cgroup_coverage coverage_of(const struct coverage *coverage, const char *path)
{
	struct cgroup_coverage covered = {};

	for (size_t i = 0; i < coverage->count; i++)
		apply_rule(&coverage->rules[i], path, true, &covered);
	return covered;
}

struct cgroup_coverage coverage_matching(const struct coverage *coverage,
                                         const struct profile_filter *filter, const char *path,
                                         uint64_t id, const struct pattern *pattern)
{
	const struct cgroup_coverage all = { .samplers = UINT32_MAX, .kinds = UINT32_MAX };
	struct cgroup_coverage covered =
		filter ? coverage_admitted(coverage, filter, path, id) : all;
	struct ancestor_iter iter = { .path = path };
	uint32_t kinds = 0;

	while (covered.kinds != 0 && ancestor_iter_next(&iter))
		if (pattern_match(pattern, iter.text) & PATTERN_MATCHES)
			kinds |= coverage_admitted(coverage, filter, iter.text, id).kinds;
	covered.kinds &= kinds;
	return covered;
}
