/*
 * A profile's [Match] section: which cgroups the profile applies to, and on which processor models.
 * A selector is one pattern from CGroup=, Unit= or Exclude=.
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

/* Whether there is a CGroup= or a Unit=. */
bool match_selects(const struct match *match);

bool match_cpu(const struct match *match, const struct cpu_model *cpu);

/* Returns enum pattern_match bits. */
uint32_t match_cgroup(const struct match *match, const char *path);

/* Whether it selects the cgroup or an ancestor, with no excluded cgroup between them. */
bool match_covers(const struct match *match, const char *path);

/* Whether an Exclude= names the cgroup. */
bool match_excludes(const struct match *match, const char *path);

/*
 * Whether match is certain to select every cgroup that "before" selects: no CGroup= or Unit= was
 * removed, and no Exclude= was added.
 */
bool match_keeps(const struct match *match, const struct match *before);

/* Whether a cgroup that one selects may equal, or lie within, a cgroup that the other selects. */
bool match_may_overlap(const struct match *a, const struct match *b);

/* Whether one selected cgroup may lie within another selected cgroup. */
bool match_may_nest(const struct match *match);

/* "CGroup", "Unit" or "Exclude". */
const char *selector_key_name(enum selector_key key);
