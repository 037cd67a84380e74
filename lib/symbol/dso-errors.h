/* Why files gave no names, or doubtful ones. Those that have one reason share a note. */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/sample/record-source.h"

enum failure {
	FAILURE_NAMES,
	FAILURE_SOME_NAMES,
	FAILURE_LINES,
	FAILURE_PROOF
};

struct failures {
	struct hashmap rows;
	struct string_pool reasons;
};

/* Leaves it empty, and fit for use. */
void failures_deinit(struct failures *failures);

/* The file must last until the notes are written. Both fail only with -ENOMEM. */
int failures_add(struct failures *failures, const struct dso *file, enum failure failure,
                 const char *reason);

/* Writes the notes, and forgets what they tell. */
int failures_note(struct failures *failures, struct record_source *source);
