#include "lib/report/owner-hist.h"

#include "lib/base/array.h"

#include <sys/param.h>

void owner_hist_deinit(struct owner_hist *hist)
{
	hashmap_deinit(&hist->entries);
	free(TAKE(hist->sorted));
	hist->n_sorted = 0;
}

int owner_hist_add_self(struct owner_hist *hist, uint32_t symbol, uint32_t owner,
                        const struct hist_stat *stat)
{
	const uint32_t symbols[] = { symbol, OWNER_HIST_ALL };

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		struct owner_hist_entry *entry = hashmap_ensure(&hist->entries, symbols[i], owner);

		if (!entry)
			return -ENOMEM;
		hist_stat_merge(&entry->self, stat);
	}
	return 0;
}

int owner_hist_add_total(struct owner_hist *hist, uint32_t symbol, uint32_t owner,
                         const struct hist_stat *stat)
{
	struct owner_hist_entry *entry = hashmap_ensure(&hist->entries, symbol, owner);

	if (!entry)
		return -ENOMEM;
	hist_stat_merge(&entry->total, stat);
	return 0;
}

static const struct hist_stat *stat_of(const struct owner_hist_entry *entry, bool by_total)
{
	return by_total ? &entry->total : &entry->self;
}

static int compare_entries(const void *left, const void *right, void *by_total)
{
	const struct owner_hist_entry *a = *(const struct owner_hist_entry *const *)left;
	const struct owner_hist_entry *b = *(const struct owner_hist_entry *const *)right;
	const uint64_t a_events = stat_of(a, *(bool *)by_total)->events;
	const uint64_t b_events = stat_of(b, *(bool *)by_total)->events;

	if (a->key.a != b->key.a)
		return a->key.a < b->key.a ? -1 : 1;
	if (a_events != b_events)
		return a_events > b_events ? -1 : 1;
	return (a->key.b > b->key.b) - (a->key.b < b->key.b);
}

int owner_hist_sort(struct owner_hist *hist, bool by_total)
{
	const size_t item_size = sizeof(const struct owner_hist_entry *);

	free(hist->sorted);
	hist->n_sorted = 0;
	hist->sorted = calloc(hist->entries.count + 1, item_size);
	if (!hist->sorted)
		return -ENOMEM;
	for (size_t i = 0; i < hist->entries.count; i++) {
		const struct owner_hist_entry *entry = hashmap_at(&hist->entries, i);

		if (stat_of(entry, by_total)->samples > 0)
			hist->sorted[hist->n_sorted++] = entry;
	}
	qsort_r(hist->sorted, hist->n_sorted, item_size, compare_entries, &by_total);
	return 0;
}

/* How many of the sorted entries have a lower symbol. */
static size_t count_below(const struct owner_hist *hist, uint64_t symbol)
{
	size_t low = 0;

	for (size_t high = hist->n_sorted; low < high;) {
		const size_t middle = (low + high) / 2;

		if (hist->sorted[middle]->key.a < symbol)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t owner_hist_write(const struct owner_hist *hist, const struct owners *owners, uint32_t symbol,
                        size_t limit, struct buffer *out)
{
	const size_t first = count_below(hist, symbol);
	const size_t count = count_below(hist, (uint64_t)symbol + 1) - first;
	const size_t n_written = MIN(count, limit);

	json_begin_array(out, "owners");
	for (size_t i = first; i < first + n_written; i++) {
		const struct owner_hist_entry *entry = hist->sorted[i];

		json_begin_object(out, NULL);
		owners_write(owners, (uint32_t)entry->key.b, out);
		hist_stat_write(&entry->self, out);
		hist_stat_write_total(&entry->total, out);
		json_end_object(out);
	}
	json_end_array(out);
	return count - n_written;
}
