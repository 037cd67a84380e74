/*
 * A profile's [Match] section: which cgroups the profile applies to, and on which processor models.
 * A selector is one pattern from CGroup=, Unit=, Pod=, Container= or Exclude=.
 */
#pragma once

#include "lib/config/ini.h"
#include "lib/config/pattern.h"
#include "lib/event/cpu-model.h"

enum {
	MATCH_SELECTORS_MAX = 1024
};

enum selector_key {
	SELECTOR_CGROUP,
	SELECTOR_UNIT,
	SELECTOR_POD,
	SELECTOR_CONTAINER,
	SELECTOR_EXCLUDE,
};

struct selector {
	enum selector_key key;
	uint32_t line;
	struct pattern pattern;
};

struct match {
	struct selector *selectors;
	size_t n_selectors;
	struct text_list cpus;
};

extern const struct ini_key match_keys[];

/* Loads the entries whose table is match_keys. */
void match_load(struct match *match, const struct ini_file *file, struct diagnostics *diagnostics);
void match_deinit(struct match *match);

/* Adds the selectors of one entry. */
void match_add_selectors(struct match *match, enum selector_key key, const struct ini_entry *entry,
                         struct diagnostics *diagnostics);

/* Without a lookup, a selector that needs a pod's or a container's name matches nothing. */
void match_set_lookup(struct match *match, const struct container_lookup *lookup);

/* Whether some selector is of pods or containers. */
bool match_is_of_containers(const struct match *match);

/* Whether there is any selector but Exclude=. */
bool match_selects(const struct match *match);

bool match_cpu(const struct match *match, const struct cpu_model *cpu);

/*
 * Returns enum pattern_match bits. While an Exclude= awaits a name, the cgroup does not match, and
 * only awaits it too.
 */
uint32_t match_cgroup(const struct match *match, const char *path);

/*
 * Whether it selects the cgroup or an ancestor, with no excluded cgroup between them. names is as
 * for pattern_match_named().
 */
bool match_covers(const struct match *match, const char *path, const struct container_names *names);

/* PATTERN_MATCHES if an Exclude= names the cgroup, PATTERN_AWAITS_NAME if one may yet, or 0. */
uint32_t match_excludes(const struct match *match, const char *path);

/*
 * Whether match is certain to select every cgroup that "before" selects: no Exclude= was added,
 * and no other selector was removed.
 */
bool match_keeps(const struct match *match, const struct match *before);

/* Whether a cgroup that one selects may equal, or lie within, a cgroup that the other selects. */
bool match_may_overlap(const struct match *a, const struct match *b);

/* Whether one selected cgroup may lie within another selected cgroup. */
bool match_may_nest(const struct match *match);

/* Such as "CGroup". */
const char *selector_key_name(enum selector_key key);
