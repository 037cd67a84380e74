#include "lib/symbol/dso-errors.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

enum {
	/* A note names this many DSOs, and counts the rest. */
	EXAMPLES_MAX = 3
};

static const char *const note_prefixes[] = {
	[DSO_NO_SYMBOLS] = "No symbols for",
	[DSO_SOME_SYMBOLS] = "No symbols for parts of",
	[DSO_NO_INLINES] = "No inlined functions for",
	[DSO_NO_SRCLINES] = "No source lines for",
	[DSO_UNVERIFIED] = "Names may be wrong in",
};

/* The DSOs with one error. The key is the interned reason and the enum dso_error. */
struct dso_error_group {
	struct hash_key key;
	const char *reason;
	const char *examples[EXAMPLES_MAX];
	size_t count;
};

void dso_errors_deinit(struct dso_errors *errors)
{
	hashmap_deinit(&errors->groups);
	string_pool_deinit(&errors->reasons);
}

int dso_errors_add(struct dso_errors *errors, const struct dso *dso, enum dso_error kind,
                   const char *reason)
{
	if (errors->groups.entry_size == 0)
		errors->groups = (struct hashmap)HASHMAP_OF(struct dso_error_group);
	reason = string_pool_intern(&errors->reasons, reason, strlen(reason));

	struct dso_error_group *group =
		reason ? hashmap_ensure(&errors->groups, (uintptr_t)reason, kind) : NULL;

	if (!group)
		return -ENOMEM;
	group->reason = reason;
	/* Every fork of a JIT may report its parent's DSO. */
	for (size_t i = 0; i < MIN(group->count, EXAMPLES_MAX); i++)
		if (dso->kind == DSO_JIT && group->examples[i] == basename(dso->path))
			return 0;
	if (group->count < EXAMPLES_MAX)
		group->examples[group->count] = basename(dso->path);
	group->count++;
	return 0;
}

int dso_errors_note(struct dso_errors *errors, struct record_source *source)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < errors->groups.count; i++) {
		const struct dso_error_group *group = hashmap_at(&errors->groups, i);
		_cleanup_(buffer_deinit) struct buffer names = {};

		for (size_t j = 0; j < MIN(group->count, EXAMPLES_MAX); j++)
			buffer_printf(&names, "%s%s", j > 0 ? ", " : "", group->examples[j]);
		if (group->count > EXAMPLES_MAX)
			buffer_printf(&names, " and %zu more", group->count - EXAMPLES_MAX);
		r = record_source_note(source, "%s %s: %s.", note_prefixes[group->key.b],
		                       buffer_text(&names), group->reason);
	}
	dso_errors_deinit(errors);
	return r;
}
