/* The part of pattern.c for the patterns that select pods and containers, by name or by ID. */
#pragma once

#include "lib/config/pattern.h"

/* The kind that the text's prefix or form gives it, or else PATTERN_UNIT. */
enum pattern_kind name_pattern_guess_kind(const char *text);

/* Fills the pattern's globs from its text as a glob, which it overwrites. */
int name_pattern_init(struct pattern *pattern, char *glob, struct pmud_error *error);

/* As pattern_match_named(). */
uint32_t name_pattern_match(const struct pattern *pattern, const char *path,
                            const struct container_names *names);

/* Whether one of a pattern's globs matches a name. It is in pattern.c. */
bool pattern_glob_matches(const char *glob, const char *name);
