/*
 * A pattern that names cgroups: a glob over paths, or a glob over unit names. Matching takes time
 * in proportion to the path's depth times the pattern's, however many ** the pattern holds.
 */
#pragma once

#include "lib/base/text.h"

#include <pmud/error.h>

enum {
	PATTERN_LENGTH_MAX = 4096,
	PATTERN_DEPTH_MAX = 256
};

enum pattern_kind {
	PATTERN_PATH,
	PATTERN_UNIT,
};

/* Bits. */
enum pattern_match {
	PATTERN_MATCHES = 1 << 0,
	PATTERN_MAY_MATCH_BELOW = 1 << 1,
};

struct pattern {
	enum pattern_kind kind;
	/* As it was written. */
	char *text;
	/* For fnmatch(), with backslashes for %XX: one for each path component, or a unit's one. */
	struct text_list globs;
};

/* For text that may be either: a path holds a slash, and a unit name cannot. */
enum pattern_kind pattern_guess_kind(const char *text);

int pattern_init(struct pattern *pattern, enum pattern_kind kind, const char *text,
                 struct pmud_error *error);
void pattern_deinit(struct pattern *pattern);

/* Whether the pattern is legal but more likely a mistake. If so, ret says which. */
bool pattern_find_mistake(const struct pattern *pattern, struct pmud_error *ret);

/* path starts at the root of the hierarchy. Returns enum pattern_match bits. */
uint32_t pattern_match(const struct pattern *pattern, const char *path);

bool pattern_has_wildcards(const struct pattern *pattern);

/*
 * Whether a cgroup that one matches may be, or lie within, one that the other matches. Of units,
 * only slices and user managers are taken to hold others.
 */
bool pattern_may_overlap(const struct pattern *a, const struct pattern *b);

/* The suffix that every matching path has, perhaps "". Most paths can be rejected by that alone. */
const char *pattern_required_end(const struct pattern *pattern);
