#include "cli/report/tree.h"

#include "cli/common/output.h"
#include "cli/report/cell.h"
#include "lib/base/cleanup.h"

#include <sys/param.h>

enum {
	/* For output that is not a terminal. */
	DEFAULT_WIDTH = 80,
	/* The columns before the function's, with their gaps. */
	SHARES_WIDTH = 26,
	/* The width of one level of indentation. */
	LEVEL_WIDTH = 2,
	/* The levels that a depth such as "[123] " takes the place of. */
	DEPTH_LEVELS = 3
};

/* How a node is drawn. */
struct tree_row {
	size_t depth;
	/* The index of its parent's row. Outermost functions have none. */
	size_t parent;
	bool is_first_child;
	bool is_last_child;
	/* The levels of indentation, including the one that has its own connector. */
	size_t level;
};

struct tree_layout {
	struct tree_row *rows;
	size_t n_rows;
	size_t levels_max;
};

static void tree_layout_deinit(struct tree_layout *layout)
{
	free(layout->rows);
}

/* Finds each row's parent and siblings, and returns the greatest depth. */
static size_t link_rows(struct tree_layout *layout, const json_t *nodes)
{
	struct tree_row *rows = layout->rows;
	size_t deepest = 0;

	rows[0] = (struct tree_row){};
	for (size_t i = 1; i < layout->n_rows; i++) {
		const uint64_t given = (uint64_t)member_integer(json_array_get(nodes, i), "depth");
		const size_t depth = MIN(given, rows[i - 1].depth + 1);
		size_t above = i - 1;

		while (rows[above].depth > depth)
			above = rows[above].parent;

		const bool is_first_child = rows[above].depth < depth;

		if (!is_first_child)
			rows[above].is_last_child = false;
		rows[i] = (struct tree_row){
			.depth = depth,
			.parent = is_first_child ? above : rows[above].parent,
			.is_first_child = is_first_child,
			.is_last_child = true,
		};
		deepest = MAX(deepest, depth);
	}
	return deepest;
}

/* If the tree is too deep for the width, an only child is not indented, as in perf. */
static int tree_layout_init(struct tree_layout *layout, const json_t *nodes, int width)
{
	layout->n_rows = json_array_size(nodes);
	layout->rows = calloc(layout->n_rows + 1, sizeof(*layout->rows));
	if (!layout->rows)
		return -ENOMEM;
	/* A table shortens a cell in its middle, so the indentation must end before that. */
	layout->levels_max =
		(size_t)MAX((width - SHARES_WIDTH - 2) / 2 / LEVEL_WIDTH, DEPTH_LEVELS);

	const bool is_deep = link_rows(layout, nodes) >= layout->levels_max;

	for (size_t i = 0; i < layout->n_rows; i++) {
		struct tree_row *row = &layout->rows[i];

		if (row->depth == 0)
			continue;
		row->level = layout->rows[row->parent].level;
		if (!is_deep || !row->is_first_child || !row->is_last_child)
			row->level++;
	}
	return 0;
}

/* Whether a vertical line passes the row at that level, on its way to an ancestor's sibling. */
static bool has_line_at(const struct tree_layout *layout, const struct tree_row *row, size_t level)
{
	while (layout->rows[row->parent].level >= level)
		row = &layout->rows[row->parent];
	return !row->is_last_child;
}

/* Past the last level that fits, the depth is written as a number. */
static void write_indentation(const struct tree_layout *layout, const struct tree_row *row,
                              struct buffer *out)
{
	if (row->depth == 0)
		return;

	const bool fits = row->level < layout->levels_max;
	const bool is_indented = row->level > layout->rows[row->parent].level;
	const size_t n_lines = fits ? row->level - is_indented : layout->levels_max - DEPTH_LEVELS;

	for (size_t level = 1; level <= n_lines; level++)
		buffer_puts(out, has_line_at(layout, row, level) ? "│ " : "  ");
	if (!fits)
		buffer_printf(out, "[%zu] ", row->depth);
	else if (is_indented)
		buffer_puts(out, row->is_last_child ? "└ " : "├ ");
	else
		buffer_puts(out, "↓ ");
}

static void add_node(const struct report_view *view, struct table *table, const json_t *node,
                     const struct tree_layout *layout, size_t index)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const double self = member_number(node, "events");
	const double folded = member_number(json_object_get(node, "folded"), "events");

	cell_add_percent(table, member_number(node, "totalEvents") / view->events);
	cell_add_percent(table, self > 0 ? self / view->events : (double)NAN);
	cell_add_percent(table, folded / view->events);
	write_indentation(layout, &layout->rows[index], &text);
	cell_write_function(&text, node);
	if (member_bool(node, "recursive"))
		buffer_puts(&text, " (recursive)");
	table_add(table, "%s", buffer_text(&text));
	table->failed |= text.failed;
}

static void print_tree(struct report_view *view, const char *key, const char *title,
                       const char *headings)
{
	const json_t *tree = json_object_get(view->report, key);
	const json_t *nodes = json_object_get(tree, "nodes");
	const json_t *folded = json_object_get(tree, "folded");
	_cleanup_(tree_layout_deinit) struct tree_layout layout = {};
	_cleanup_(table_deinit) struct table table = {
		.alignment = "rrrs",
		.indent = "  ",
		.width = view->width > 0 ? view->width : DEFAULT_WIDTH,
	};

	if ((json_array_size(nodes) == 0 && !folded) || view->status != EXIT_SUCCESS)
		return;
	if (tree_layout_init(&layout, nodes, table.width) < 0) {
		view->status = output_failure("out of memory");
		return;
	}
	printf("\n%s\n", title);
	table_add_cells(&table, headings);
	for (size_t i = 0; i < layout.n_rows; i++)
		add_node(view, &table, json_array_get(nodes, i), &layout, i);
	if (folded) {
		cell_add_percent(&table, member_number(folded, "events") / view->events);
		table_add_cells(&table, "\t");
		table_add(&table, "(%s)",
		          member_count_of(folded, "functions", "more function").text);
	}
	view->status = table_print(&table, true);
}

void tree_print(struct report_view *view)
{
	print_tree(view, "tree", "Call tree: each function above those that it called",
	           "TOTAL\tSELF\tFOLDED\tFUNCTION");
	print_tree(view, "callers", "Callers: each sampled function above those that called it",
	           "SHARE\t\tFOLDED\tFUNCTION");
}
