/*
 * A pattern that names cgroups: a glob over paths, over unit names, or over the names of pods or of
 * containers. Matching takes time in proportion to the path's depth times the pattern's, however
 * many ** the pattern holds.
 */
#pragma once

#include "lib/base/container-names.h"
#include "lib/base/text.h"

#include <pmud/error.h>

enum {
	PATTERN_LENGTH_MAX = 4096,
	PATTERN_DEPTH_MAX = 256
};

enum pattern_kind {
	PATTERN_PATH,
	PATTERN_UNIT,
	/* pod:NAMESPACE/NAME. A pod's cgroup and its containers, since either may be counted. */
	PATTERN_POD,
	/* Only the pod's own cgroup, whose totals take in the containers. */
	PATTERN_POD_CGROUP,
	/* container:NAME or container:NAMESPACE/POD/NAME. */
	PATTERN_CONTAINER,
	/* A pod's UID, or the start of a container's ID. The three above take those too. */
	PATTERN_ID,
};

/* The bits of the result of pattern_match(). */
enum pattern_match {
	PATTERN_MATCHES = 1 << 0,
	PATTERN_MAY_MATCH_BELOW = 1 << 1,
	/* It does not match now, but may once a name that is pending has been found. */
	PATTERN_AWAITS_NAME = 1 << 2,
};

/* Gives the names of the pod or container that a cgroup is in, or NULL. */
struct container_lookup {
	const struct container_names *(*find)(void *userdata, const char *path);
	void *userdata;
};

struct pattern {
	enum pattern_kind kind;
	/* As it was written. */
	char *text;
	/*
	 * Globs for fnmatch(): one for each part between slashes, or one for a unit. Each %XX
	 * escape of the text is decoded, and quoted with a backslash if necessary.
	 */
	struct text_list globs;
	/* Optional. Its owner sets it, after pattern_init(). */
	const struct container_lookup *lookup;
};

/* For a CGROUP argument, which may be of any kind but PATTERN_POD_CGROUP. */
enum pattern_kind pattern_guess_kind(const char *text);

int pattern_init(struct pattern *pattern, enum pattern_kind kind, const char *text,
                 struct pmud_error *error);
void pattern_deinit(struct pattern *pattern);

/* Whether the pattern, though legal, is probably a mistake. If so, ret gets an explanation. */
bool pattern_find_mistake(const struct pattern *pattern, struct pmud_error *ret);

/* path starts at the root of the hierarchy. Returns enum pattern_match bits. */
uint32_t pattern_match(const struct pattern *pattern, const char *path);

/*
 * The same with the names of that cgroup, or of one below it. If they are NULL, the pattern's
 * lookup is asked.
 */
uint32_t pattern_match_named(const struct pattern *pattern, const char *path,
                             const struct container_names *names);

static inline bool pattern_is_of_containers(const struct pattern *pattern)
{
	return pattern->kind != PATTERN_PATH && pattern->kind != PATTERN_UNIT;
}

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
