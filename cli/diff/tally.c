#include "cli/diff/tally.h"

#include "cli/diff/stable-name.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

/* The row of a name that only the earlier side has, as an index. The key is the name. */
struct unpaired_row {
	struct hash_key key;
	size_t index;
};

void tally_deinit(struct tally *tally)
{
	hashmap_deinit(&tally->rows);
	string_pool_deinit(&tally->strings);
}

/* NULL for an empty text. */
static const char *intern(struct tally *tally, const char *text)
{
	const char *copy =
		*text != '\0' ? string_pool_intern(&tally->strings, text, strlen(text)) : NULL;

	tally->failed |= *text != '\0' && !copy;
	return copy;
}

static struct tally_row *add(struct tally *tally, enum diff_side side, const char *name,
                             const char *file_key, struct period_sums sums)
{
	const char *pooled = intern(tally, name);
	struct tally_row *row =
		hashmap_ensure(&tally->rows, (uintptr_t)pooled, (uintptr_t)intern(tally, file_key));

	if (!row) {
		tally->failed = true;
		return NULL;
	}
	row->name = pooled;
	period_sums_add(&row->sums[side], sums);
	row->largest[side] = MAX(row->largest[side], sums.events);
	return row;
}

void tally_add(struct tally *tally, enum diff_side side, const char *name, struct period_sums sums)
{
	add(tally, side, name, "", sums);
}

void tally_add_function(struct tally *tally, enum diff_side side, const char *symbol,
                        const char *file, struct period_sums sums)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	_cleanup_(buffer_deinit) struct buffer file_key = {};

	stable_name_of_symbol(&name, symbol);
	stable_name_of_file(&file_key, file);
	tally->failed |= name.failed || file_key.failed;

	struct tally_row *row = add(tally, side, buffer_text(&name), buffer_text(&file_key), sums);

	if (row && *file != '\0' && sums.events >= row->largest[side])
		row->file = file;
}

static bool is_only_on(const struct tally_row *row, enum diff_side side)
{
	return row->name && row->sums[side].events > 0 && row->sums[!side].events == 0;
}

void tally_finish(struct tally *tally)
{
	_cleanup_(hashmap_deinit) struct hashmap unpaired = HASHMAP_OF(struct unpaired_row);

	/* Backwards, so that of several with one name the first, which is the largest, remains. */
	for (size_t i = tally->rows.count; i-- > 0;) {
		const struct tally_row *row = hashmap_at(&tally->rows, i);

		if (!is_only_on(row, SIDE_BEFORE))
			continue;

		struct unpaired_row *entry = hashmap_ensure(&unpaired, (uintptr_t)row->name, 0);

		if (entry)
			entry->index = i;
		tally->failed |= !entry;
	}
	for (size_t i = 0; i < tally->rows.count; i++) {
		struct tally_row *row = hashmap_at(&tally->rows, i);
		const struct unpaired_row *entry = hashmap_get(&unpaired, (uintptr_t)row->name, 0);

		if (!entry || !is_only_on(row, SIDE_AFTER))
			continue;

		struct tally_row *earlier = hashmap_at(&tally->rows, entry->index);

		row->sums[SIDE_BEFORE] = earlier->sums[SIDE_BEFORE];
		row->largest[SIDE_BEFORE] = earlier->largest[SIDE_BEFORE];
		earlier->is_merged = true;
		hashmap_remove(&unpaired, (uintptr_t)row->name, 0);
	}
}
