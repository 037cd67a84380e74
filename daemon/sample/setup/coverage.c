#include "daemon/sample/setup/coverage.h"

#include "lib/base/array.h"

#include <limits.h>

/* A cgroup's ancestors from the root down, and then the cgroup itself. */
struct lineage {
	const char *path;
	size_t length;
	char text[PATH_MAX];
};

static bool lineage_next(struct lineage *lineage)
{
	const size_t done = lineage->length;

	if (lineage->path[done] == '\0')
		return false;
	lineage->length = done == 0 ? 1 : done + 1 + strcspn(lineage->path + done + 1, "/");
	if (lineage->length >= sizeof(lineage->text))
		return false;
	memcpy(lineage->text + done, lineage->path + done, lineage->length - done);
	lineage->text[lineage->length] = '\0';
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
	rule->kinds |= 1U << kind;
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

static void apply(const struct coverage_rule *rule, const char *path, struct cover *cover)
{
	const struct match *match = &rule->profile->match;
	struct lineage lineage = { .path = path };
	uint32_t matches = PATTERN_MAY_MATCH_BELOW;
	size_t owner_length = 0;

	while ((owner_length > 0 || (matches & PATTERN_MAY_MATCH_BELOW)) &&
	       lineage_next(&lineage)) {
		matches = match_cgroup(match, lineage.text);
		if (owner_length == 0 && (matches & PATTERN_MATCHES))
			owner_length = lineage.length;
		else if (owner_length > 0 && match_excludes(match, lineage.text))
			owner_length = 0;
	}

	cover->reaches_below |= owner_length > 0 || (matches & PATTERN_MAY_MATCH_BELOW);
	if (owner_length == 0)
		return;
	if (cover->kinds == 0 || owner_length < cover->owner_length)
		cover->owner_length = owner_length;
	cover->samplers |= rule->samplers;
	cover->kinds |= rule->kinds;
}

static struct cover cover_through(const struct coverage *coverage,
                                  const struct profile_filter *filter, const char *path,
                                  uint64_t id)
{
	struct cover cover = {};

	for (size_t i = 0; i < coverage->count; i++)
		if (!filter ||
		    filter->admits(filter->userdata, coverage->rules[i].profile, path, id))
			apply(&coverage->rules[i], path, &cover);
	return cover;
}

struct cover coverage_of(const struct coverage *coverage, const char *path)
{
	return cover_through(coverage, NULL, path, 0);
}

void coverage_visit_owners(const struct coverage_rule *rule, const char *path,
                           void (*visit)(void *userdata, const char *owner), void *userdata)
{
	struct cover cover = {};

	apply(rule, path, &cover);
	if (cover.kinds == 0)
		return;
	for (struct lineage lineage = { .path = path }; lineage_next(&lineage);)
		if (match_cgroup(&rule->profile->match, lineage.text) & PATTERN_MATCHES)
			visit(userdata, lineage.text);
}

struct cover coverage_named_by(const struct coverage *coverage, const struct profile_filter *filter,
                               const char *path, uint64_t id, const struct pattern *pattern)
{
	const struct cover all = { .samplers = UINT32_MAX, .kinds = UINT32_MAX };
	struct cover cover = filter ? cover_through(coverage, filter, path, id) : all;
	struct lineage lineage = { .path = path };
	uint32_t kinds = 0;

	while (cover.kinds != 0 && lineage_next(&lineage))
		if (pattern_match(pattern, lineage.text) & PATTERN_MATCHES)
			kinds |= cover_through(coverage, filter, lineage.text, id).kinds;
	cover.kinds &= kinds;
	return cover;
}
