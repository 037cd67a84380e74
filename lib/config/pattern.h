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

/* The bits of the result of pattern_match(). */
enum pattern_match {
	PATTERN_MATCHES = 1 << 0,
	PATTERN_MAY_MATCH_BELOW = 1 << 1,
};

struct pattern {
	enum pattern_kind kind;
	/* As it was written. */
	char *text;
	/*
	 * Globs for fnmatch(): one for each path component, or a single one for a unit. Each %XX
	 * escape of the text is decoded, and quoted with a backslash if necessary.
	 */
	struct text_list globs;
};

/* For text that may be a path or a unit name. Only a path can contain a slash. */
enum pattern_kind pattern_guess_kind(const char *text);

int pattern_init(struct pattern *pattern, enum pattern_kind kind, const char *text,
                 struct pmud_error *error);
void pattern_deinit(struct pattern *pattern);

/* Whether the pattern, though legal, is probably a mistake. If so, ret gets an explanation. */
bool pattern_find_mistake(const struct pattern *pattern, struct pmud_error *ret);

/* path starts at the root of the hierarchy. Returns enum pattern_match bits. */
uint32_t pattern_match(const struct pattern *pattern, const char *path);

bool pattern_has_wildcards(const struct pattern *pattern);

/* Whether one cgroup that it matches may lie within another that it matches. */
bool pattern_may_nest(const struct pattern *pattern);

/*
 * Whether a cgroup that one pattern matches may equal, or lie within, a cgroup that the other
 * matches. Slices and user managers (user@.service) are assumed to be the only units that contain
 * other units.
 */
bool pattern_may_overlap(const struct pattern *a, const struct pattern *b);

/*
 * A suffix that every matching path has, which may be "". Comparing it is enough to reject most
 * paths.
 */
const char *pattern_required_end(const struct pattern *pattern);
