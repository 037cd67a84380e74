#include "cli/top/listing.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

#include <fnmatch.h>
#include <math.h>

struct match {
	const struct row *row;
	double value;
};

/* An entry among its siblings, with the matches that lie beneath it. */
struct branch {
	struct entry entry;
	double value;
	const struct match *below;
	size_t n_below;
};

void listing_deinit(struct listing *listing)
{
	free(listing->entries);
	*listing = (struct listing){};
}

bool entry_is(const struct entry *entry, const char *path)
{
	return strncmp(entry->path, path, entry->length) == 0 && path[entry->length] == '\0';
}

static bool holds(const char *name, const char *word)
{
	char glob[FILTER_LENGTH_MAX + 3];

	if (strcasestr(name, word))
		return true;
	snprintf(glob, sizeof(glob), "*%s*", word);
	return strpbrk(word, "*?[") && fnmatch(glob, name, FNM_CASEFOLD | FNM_NOESCAPE) == 0;
}

/* The filter goes by the name as it is shown. */
static bool passes(const char *name, const char *filter, struct buffer *scratch)
{
	char words[FILTER_LENGTH_MAX + 1];
	char *rest = words;

	if (!filter || *filter == '\0')
		return true;
	snprintf(words, sizeof(words), "%s", filter);
	buffer_clear(scratch);
	escape_printable(scratch, name);
	for (const char *word; (word = strsep(&rest, " "));) {
		const bool negated = *word == '!';

		if (word[negated] != '\0' && holds(buffer_text(scratch), word + negated) == negated)
			return false;
	}
	return true;
}

/* Highest first, and what is unknown last in either direction. */
static int compare_branches(const void *left, const void *right, void *context)
{
	const struct arrangement *arrangement = context;
	const struct branch *a = left;
	const struct branch *b = right;
	const int direction = arrangement->reversed ? -1 : 1;

	if (!isnan(a->value) != !isnan(b->value))
		return isnan(a->value) ? 1 : -1;
	if (a->value < b->value || a->value > b->value)
		return a->value < b->value ? direction : -direction;
	return sheet_compare_names(a->entry.path, b->entry.path) *
	       (arrangement->column ? 1 : direction);
}

static bool is_beneath(const char *path, const char *ancestor, size_t length)
{
	return strncmp(path, ancestor, length) == 0 && path[length] == '/';
}

/*
 * Takes the first of the matches, and all that share its next component. A chain of cgroups that
 * are not counted, and do not fork, becomes one entry.
 */
static size_t take_branch(struct branch *branch, const struct match *matches, size_t count,
                          size_t start)
{
	const char *path = matches->row->name;
	const size_t whole = strlen(path);
	size_t length = MIN(start + 1, whole);
	size_t taken = 1;

	length += strcspn(path + length, "/");
	while (taken < count &&
	       (text_equal(path, "/") || is_beneath(matches[taken].row->name, path, length)))
		taken++;
	while (length < whole) {
		const size_t longer = length + 1 + strcspn(path + length + 1, "/");

		if (taken > 1 && !is_beneath(matches[taken - 1].row->name, path, longer))
			break;
		length = longer;
	}

	const bool is_counted = length == whole;

	*branch = (struct branch){
		.entry = { is_counted ? matches->row : NULL, path, start, length },
		.value = matches->value,
		.below = matches + is_counted,
		.n_below = taken - is_counted,
	};
	/* One without a value of its own goes where its highest descendant would. */
	for (size_t i = 1; !is_counted && i < taken; i++)
		if (isnan(branch->value) || matches[i].value > branch->value)
			branch->value = matches[i].value;
	return taken;
}

static bool is_folded(const struct arrangement *arrangement, const struct entry *entry)
{
	for (size_t i = 0; i < arrangement->folded->count; i++)
		if (entry_is(entry, arrangement->folded->items[i]))
			return true;
	return false;
}

/* parent is NULL at the top. The depth is bounded by the length of a path. */
static int add_level(struct listing *listing, struct arrangement *arrangement,
                     const struct match *matches, size_t count, const struct entry *parent)
{
	_cleanup_free_ struct branch *branches = NULL;
	const size_t start = !parent ? 0 : parent->length + (parent->length > 1);
	size_t n_branches = 0;
	int r = 0;

	for (size_t i = 0; i < count;) {
		struct branch *branch = ARRAY_APPEND(branches, n_branches);
		const struct row *row = matches[i].row;

		if (!branch)
			return -ENOMEM;
		if (arrangement->as_tree)
			i += take_branch(branch, matches + i, count - i, start);
		else
			*branch = (struct branch){ { row, row->name, .length = strlen(row->name) },
				                   .value = matches[i++].value };
	}
	if (n_branches > 1)
		qsort_r(branches, n_branches, sizeof(*branches), compare_branches, arrangement);

	for (size_t i = 0; r == 0 && i < n_branches; i++) {
		struct branch *branch = &branches[i];
		struct entry *entry = &branch->entry;

		entry->depth = parent ? parent->depth + 1 : 0;
		entry->continues = parent ? parent->continues : 0;
		if (i + 1 < n_branches && entry->depth < 64)
			entry->continues |= UINT64_C(1) << entry->depth;
		entry->has_children = branch->n_below > 0;
		if (entry->has_children && is_folded(arrangement, entry))
			entry->n_hidden = branch->n_below;

		if (!ARRAY_APPEND(listing->entries, listing->count))
			return -ENOMEM;
		listing->entries[listing->count - 1] = *entry;
		if (entry->has_children && entry->n_hidden == 0)
			r = add_level(listing, arrangement, branch->below, branch->n_below, entry);
	}
	return r;
}

int listing_make(struct listing *listing, const struct sheet *sheet,
                 const struct arrangement *arrangement)
{
	_cleanup_free_ struct match *matches = NULL;
	_cleanup_(buffer_deinit) struct buffer scratch = {};
	struct arrangement own = *arrangement;

	listing_deinit(listing);
	for (size_t i = 0; i < sheet->n_rows; i++) {
		const struct row *row = sheet->rows[i];
		const struct cell *cell = row_cell(row, own.column);

		if (!passes(row->name, own.filter, &scratch))
			continue;

		struct match *match = ARRAY_APPEND(matches, listing->n_matches);

		if (!match)
			return -ENOMEM;
		*match = (struct match){ row, cell ? cell->value : (double)NAN };
	}
	own.as_tree &= !sheet->of_devices;
	return !matches ? 0 : add_level(listing, &own, matches, listing->n_matches, NULL);
}
