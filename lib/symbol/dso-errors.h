/*
 * Collects the reasons why DSOs have no symbols, or doubtful ones, and turns them into notes. DSOs
 * with the same reason share one note. A zeroed struct is ready for use.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/sample/record-source.h"

enum dso_error {
	DSO_NO_SYMBOLS,
	DSO_SOME_SYMBOLS,
	DSO_NO_INLINES,
	DSO_NO_SRCLINES,
	DSO_UNVERIFIED
};

struct dso_errors {
	struct hashmap groups;
	struct string_pool reasons;
};

/* Leaves it empty and ready for use. */
void dso_errors_deinit(struct dso_errors *errors);

/* The DSO must stay valid until the notes are written. Both fail only with -ENOMEM. */
int dso_errors_add(struct dso_errors *errors, const struct dso *dso, enum dso_error kind,
                   const char *reason);

/* Adds the notes to the source, and empties the collection. */
int dso_errors_note(struct dso_errors *errors, struct record_source *source);
