#include "cli/top/row-list.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

#include <fnmatch.h>
#include <math.h>

/* A row that has passed the filter, and the value that it is sorted by. */
struct matched_row {
	const struct rate_row *row;
	double value;
};

/* An entry that is yet to be sorted among its siblings, and the rows beneath it. */
struct tree_node {
	struct row_list_entry entry;
	double value;
	const struct matched_row *below;
	size_t n_below;
};

void row_list_deinit(struct row_list *rows)
{
	free(rows->entries);
	*rows = (struct row_list){};
}

bool row_list_entry_is(const struct row_list_entry *entry, const char *path)
{
	return strncmp(entry->path, path, entry->length) == 0 && path[entry->length] == '\0';
}

const char *row_list_entry_label(const struct row_list_entry *entry)
{
	const char *colon = entry->row && entry->row->label ? strchr(entry->row->label, ':') : NULL;

	return colon ? colon + 1 : NULL;
}

static bool contains_word(const char *name, const char *word)
{
	char glob[FILTER_LENGTH_MAX + 3];

	if (strcasestr(name, word))
		return true;
	snprintf(glob, sizeof(glob), "*%s*", word);
	return strpbrk(word, "*?[") && fnmatch(glob, name, FNM_CASEFOLD | FNM_NOESCAPE) == 0;
}

/* The filter is matched against the name as it is shown, with its escapes. */
static bool passes_filter(const struct rate_row *row, const char *filter, struct buffer *scratch)
{
	char words[FILTER_LENGTH_MAX + 1];
	char *rest = words;

	if (!filter || *filter == '\0')
		return true;
	snprintf(words, sizeof(words), "%s", filter);
	buffer_clear(scratch);
	escape_printable(scratch, row->name);
	if (row->label) {
		buffer_putc(scratch, ' ');
		escape_printable(scratch, row->label);
	}
	for (const char *word; (word = strsep(&rest, " "));) {
		const bool negated = *word == '!';

		if (word[negated] != '\0' &&
		    contains_word(buffer_text(scratch), word + negated) == negated)
			return false;
	}
	return true;
}

/* The highest value comes first. Unknown values come last in either direction. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct row_list_options *options = context;
	const struct tree_node *a = left;
	const struct tree_node *b = right;
	const int direction = options->reversed ? -1 : 1;

	if (!isnan(a->value) != !isnan(b->value))
		return isnan(a->value) ? 1 : -1;
	if (a->value < b->value || a->value > b->value)
		return a->value < b->value ? direction : -direction;

	const int by_label =
		rate_table_compare_names(row_list_entry_label(&a->entry) ?: a->entry.path,
	                                 row_list_entry_label(&b->entry) ?: b->entry.path);

	return (by_label ?: rate_table_compare_names(a->entry.path, b->entry.path)) *
	       (options->column ? 1 : direction);
}

static bool is_beneath(const char *path, const char *ancestor, size_t length)
{
	return strncmp(path, ancestor, length) == 0 && path[length] == '/';
}

/*
 * Makes a node of the first match and of all that share its next path component, and returns how
 * many those are. A chain of uncounted cgroups with one child each becomes a single node.
 */
static size_t make_node(struct tree_node *node, const struct matched_row *matches, size_t count,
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

	*node = (struct tree_node){
		.entry = { is_counted ? matches->row : NULL, path, start, length },
		.value = matches->value,
		.below = matches + is_counted,
		.n_below = taken - is_counted,
	};
	/* An uncounted cgroup is sorted by the highest value among its descendants. */
	for (size_t i = 1; !is_counted && i < taken; i++)
		if (isnan(node->value) || matches[i].value > node->value)
			node->value = matches[i].value;
	return taken;
}

static bool is_folded(const struct row_list_options *options, const struct row_list_entry *entry)
{
	for (size_t i = 0; i < options->folded->count; i++)
		if (row_list_entry_is(entry, options->folded->items[i]))
			return true;
	return false;
}

/* Adds the children of parent, which is NULL at the top. A path's length bounds the recursion. */
static int add_level(struct row_list *rows, struct row_list_options *options,
                     const struct matched_row *matches, size_t count,
                     const struct row_list_entry *parent)
{
	_cleanup_free_ struct tree_node *nodes = NULL;
	const size_t start = !parent ? 0 : parent->length + (parent->length > 1);
	size_t n_nodes = 0;
	int r = 0;

	for (size_t i = 0; i < count;) {
		struct tree_node *node = ARRAY_APPEND(nodes, n_nodes);
		const struct rate_row *row = matches[i].row;

		if (!node)
			return -ENOMEM;
		if (options->as_tree)
			i += make_node(node, matches + i, count - i, start);
		else
			*node = (struct tree_node){ { row, row->name, .length = strlen(row->name) },
				                    .value = matches[i++].value };
	}
	if (n_nodes > 1)
		qsort_r(nodes, n_nodes, sizeof(*nodes), compare_nodes, options);

	for (size_t i = 0; r == 0 && i < n_nodes; i++) {
		struct tree_node *node = &nodes[i];
		struct row_list_entry *entry = &node->entry;

		entry->depth = parent ? parent->depth + 1 : 0;
		entry->continues = parent ? parent->continues : 0;
		if (i + 1 < n_nodes && entry->depth < 64)
			entry->continues |= UINT64_C(1) << entry->depth;
		entry->has_children = node->n_below > 0;
		if (entry->has_children && is_folded(options, entry))
			entry->n_hidden = node->n_below;

		if (!ARRAY_APPEND(rows->entries, rows->count))
			return -ENOMEM;
		rows->entries[rows->count - 1] = *entry;
		if (entry->has_children && entry->n_hidden == 0)
			r = add_level(rows, options, node->below, node->n_below, entry);
	}
	return r;
}

int row_list_build(struct row_list *rows, const struct rate_table *table,
                   const struct row_list_options *options)
{
	_cleanup_free_ struct matched_row *matches = NULL;
	_cleanup_(buffer_deinit) struct buffer scratch = {};
	struct row_list_options effective = *options;

	row_list_deinit(rows);
	for (size_t i = 0; i < table->n_rows; i++) {
		const struct rate_row *row = table->rows[i];
		const struct rate_cell *cell = rate_row_cell(row, effective.column);

		if (!passes_filter(row, effective.filter, &scratch))
			continue;

		struct matched_row *match = ARRAY_APPEND(matches, rows->n_matches);

		if (!match)
			return -ENOMEM;
		*match = (struct matched_row){ row, cell ? cell->value : (double)NAN };
	}
	effective.as_tree = effective.as_tree && !table->of_devices;
	return !matches ? 0 : add_level(rows, &effective, matches, rows->n_matches, NULL);
}
