#include "lib/symbol/dso-errors.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

enum {
	/* Of the files that lack symbols for one reason, a note names this many. */
	EXAMPLES_MAX = 3
};

static const char *const failure_openings[] = {
	[FAILURE_NAMES] = "No symbols for",
	[FAILURE_SOME_NAMES] = "No symbols for parts of",
	[FAILURE_LINES] = "No source lines for",
	[FAILURE_PROOF] = "Names may be wrong in",
};

/* By the kept text of the reason, and an enum failure. */
struct failure_row {
	struct hash_key key;
	const char *reason;
	const char *examples[EXAMPLES_MAX];
	size_t count;
};

void failures_deinit(struct failures *failures)
{
	hashmap_deinit(&failures->rows);
	string_pool_deinit(&failures->reasons);
}

int failures_add(struct failures *failures, const struct dso *file, enum failure failure,
                 const char *reason)
{
	if (failures->rows.entry_size == 0)
		failures->rows = (struct hashmap)HASHMAP_OF(struct failure_row);
	reason = string_pool_intern(&failures->reasons, reason, strlen(reason));

	struct failure_row *row =
		reason ? hashmap_ensure(&failures->rows, (uintptr_t)reason, failure) : NULL;

	if (!row)
		return -ENOMEM;
	row->reason = reason;
	if (row->count < EXAMPLES_MAX)
		row->examples[row->count] = basename(file->path);
	row->count++;
	return 0;
}

int failures_note(struct failures *failures, struct record_source *source)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < failures->rows.count; i++) {
		const struct failure_row *row = hashmap_at(&failures->rows, i);
		_cleanup_(buffer_deinit) struct buffer files = {};

		for (size_t j = 0; j < MIN(row->count, EXAMPLES_MAX); j++)
			buffer_printf(&files, "%s%s", j > 0 ? ", " : "", row->examples[j]);
		if (row->count > EXAMPLES_MAX)
			buffer_printf(&files, " and %zu more", row->count - EXAMPLES_MAX);
		r = record_source_note(source, "%s %s: %s.", failure_openings[row->key.b],
		                       buffer_text(&files), row->reason);
	}
	failures_deinit(failures);
	return r;
}
