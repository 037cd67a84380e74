#include "lib/symbol/parser/go-lines.h"

#include "lib/base/array.h"
#include "lib/base/bisect.h"
#include "lib/symbol/parser-protocol.h"

enum {
	FUNCTIONS_PER_UNIT = 256,
	/* Among a function's tables: the innermost inlined call at each address, and all its calls.
	 */
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3
};

/* The layout of runtime.inlinedCall. Its place is that of an instruction in its caller. */
struct call_layout {
	size_t size;
	size_t name;
	size_t place;
};

static const struct call_layout go_1_18_call = { .size = 20, .name = 12, .place = 16 };
static const struct call_layout go_1_20_call = { .size = 16, .name = 4, .place = 8 };

/* A stretch of a function in which these values stay the same, and that ends at the next. */
struct go_stretch {
	uint64_t start;
	const char *source;
	uint32_t line;
	/* The innermost inlined call, or -1. */
	int32_t call;
};

struct go_stretches {
	/* The last only ends the one before it. */
	struct go_stretch *items;
	size_t count;
};

/* One of the offsets after a runtime._func, or UINT32_MAX. */
static uint32_t data_offset(const struct go_function *function, size_t index)
{
	struct cursor data = function->data;

	cursor_take(&data, index, sizeof(uint32_t));

	const uint32_t offset = cursor_u32(&data);

	return data.failed ? UINT32_MAX : offset;
}

static int read_stretches(const struct go_table *go, const struct go_function *function,
                          struct go_stretches *ret)
{
	struct go_values files = go_values_of(go, function, function->files);
	struct go_values lines = go_values_of(go, function, function->lines);
	struct go_values calls = go_values_of(go, function,
	                                      function->n_pcdata > PCDATA_INLINE_INDEX
	                                              ? data_offset(function, PCDATA_INLINE_INDEX)
	                                              : 0);

	for (uint64_t at = function->code.start;; at = MIN(files.end, lines.end)) {
		if (!calls.rest.failed && !calls.is_first)
			at = MIN(at, calls.end);

		struct go_stretch *stretch = ARRAY_APPEND(ret->items, ret->count);

		if (!stretch)
			return -ENOMEM;
		*stretch = (struct go_stretch){ .start = at, .call = -1 };
		if (at >= function->code.end || !go_values_seek(&files, at) ||
		    !go_values_seek(&lines, at))
			return 0;
		stretch->source = go_table_source(go, function, files.value);
		stretch->line = (uint32_t)lines.value;
		if (go_values_seek(&calls, at))
			stretch->call = calls.value;
	}
}

static uint32_t field_of(struct cursor tree, const struct call_layout *layout, int32_t index,
                         size_t field)
{
	cursor_take(&tree, (uint64_t)index, layout->size);
	cursor_take(&tree, field, 1);
	return cursor_u32(&tree);
}

static void add_calls(const struct go_table *go, struct cursor tree,
                      const struct go_stretches *stretches, size_t index, struct line_unit *unit)
{
	const struct call_layout *layout = go->is_go_1_20 ? &go_1_20_call : &go_1_18_call;
	const struct go_stretch *all = stretches->items;
	const struct code_range range = { all[index].start, all[index + 1].start };
	struct inlined_call calls[PARSER_INLINES_MAX];
	size_t count = 0;

	for (int32_t call = all[index].call; call >= 0; count++) {
		const uint32_t name = field_of(tree, layout, call, layout->name);
		const uint64_t place = all->start + field_of(tree, layout, call, layout->place);
		const size_t above = bisect_above(all, stretches->count, sizeof(*all), place);

		/* Nothing promises this layout, so any sign of another gives no call at all. */
		if (count == ARRAY_SIZE(calls) || above == 0 || above == stretches->count ||
		    all[above - 1].call >= call || name == 0 || !go_table_name(go, name) ||
		    !go_table_name(go, name - 1) || *go_table_name(go, name - 1) != '\0')
			return;
		calls[count] = (struct inlined_call){ go_table_name(go, name),
			                              all[above - 1].source, all[above - 1].line };
		call = all[above - 1].call;
	}
	while (count > 0)
		line_unit_add_call(unit, range, &calls[--count]);
}

static struct cursor find_tree(const struct go_table *go, const struct go_function *function,
                               uint64_t funcdata)
{
	const uint32_t offset =
		data_offset(function, (size_t)function->n_pcdata + FUNCDATA_INLINE_TREE);

	if (funcdata == 0 || function->n_funcdata <= FUNCDATA_INLINE_TREE || offset == UINT32_MAX)
		return (struct cursor){ .failed = true };
	return elf_segment_bytes(go->elf, funcdata + offset);
}

static void add_function(const struct go_table *go, const struct go_function *function,
                         uint64_t funcdata, struct line_unit *unit)
{
	const struct cursor tree = find_tree(go, function, funcdata);
	struct go_stretches stretches = {};

	line_unit_add_range(unit, function->code);
	unit->rows.failed |= read_stretches(go, function, &stretches) < 0;
	for (size_t i = 0; i < stretches.count; i++) {
		const struct go_stretch *stretch = &stretches.items[i];

		line_unit_add_row(unit, stretch->start, stretch->source, stretch->line);
		if (!tree.failed && i + 1 < stretches.count)
			add_calls(go, tree, &stretches, i, unit);
	}
	free(stretches.items);
}

void go_lines_write(const struct go_table *go, const struct line_selection *selection,
                    struct buffer *table)
{
	const uint64_t funcdata = selection->with_calls ? go_table_find_funcdata(go) : 0;
	struct line_unit unit = {};
	struct go_function function;

	for (size_t i = 0; !table->failed && go_table_function(go, i, &function); i++) {
		if (line_selection_wants(selection, function.code))
			add_function(go, &function, funcdata, &unit);
		if ((i + 1) % FUNCTIONS_PER_UNIT == 0)
			line_unit_end(&unit, table);
	}
	line_unit_end(&unit, table);
}
