/*
 * The folded format of flamegraph.pl. Each line has a stack's frames, outermost first, and then the
 * sum of its periods.
 */
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/export/flame-graph.h"

#include <inttypes.h>

/*
 * Parsers split a line at semicolons, trim spaces, and read a final number as a weight. So whatever
 * would trigger that inside a name is escaped.
 */
static void escape_frame(struct buffer *out, const char *name)
{
	const char *last_space = strrchr(name, ' ');
	const bool ends_in_number =
		last_space && last_space[1 + strspn(last_space + 1, "0123456789.")] == '\0';

	for (const char *p = name; *p != '\0'; p++) {
		if (*p == ';' || (*p == ' ' && p == name) || (p == last_space && ends_in_number))
			buffer_printf(out, "%%%02X", *p);
		else
			buffer_putc(out, *p);
	}
}

/* Symbols with the same name become one frame, since the format could not distinguish them. */
static int label_symbol(struct flame_graph *graph, const struct symbol *symbol, uint32_t *ret)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	_cleanup_(buffer_deinit) struct buffer printable = {};
	_cleanup_(buffer_deinit) struct buffer frame = {};

	flame_graph_frame_name(&name, symbol);
	escape_printable(&printable, buffer_text(&name));
	escape_frame(&frame, buffer_text(&printable));
	if (name.failed || printable.failed || frame.failed)
		return -ENOMEM;
	return flame_graph_add_label(graph, buffer_text(&frame), NULL, NULL, ret);
}

/* An off-CPU stack gets its kind of wait as a root, such as "[lock]". */
static int add_stack(struct flame_graph *graph, const struct stack_sum *sum)
{
	const char *wait = stack_profile_labels(graph->stacks, sum->labels)->wait;
	uint32_t node = FLAME_NODE_NONE;

	if (wait) {
		uint32_t label = 0;
		char name[32];

		snprintf(name, sizeof(name), "[%s]", wait);
		if (flame_graph_add_label(graph, name, NULL, NULL, &label) < 0 ||
		    flame_graph_descend(graph, &node, label) < 0)
			return -ENOMEM;
	}
	return flame_graph_add_stack(graph, &node, sum);
}

static void write_line(const struct flame_graph *graph, uint32_t leaf, struct buffer *out)
{
	size_t depth = 0;

	for (uint32_t node = leaf; node != FLAME_NODE_NONE;
	     node = flame_graph_node(graph, node)->parent)
		graph->path[depth++] = flame_graph_node(graph, node)->label;
	while (depth > 0) {
		buffer_puts(out, flame_graph_label(graph, graph->path[--depth])->name);
		buffer_putc(out, depth > 0 ? ';' : ' ');
	}
	buffer_printf(out, "%" PRIu64 "\n", flame_graph_node(graph, leaf)->events);
}

static int write_folded(struct export_input *input, struct export_output *output,
                        struct pmud_error *error)
{
	_cleanup_(stack_profile_deinit) struct stack_profile stacks = {};
	_cleanup_(flame_graph_deinit) struct flame_graph graph = {};
	int r = stack_profile_collect(&stacks, input, false, error);

	if (r < 0)
		return r;
	if (flame_graph_init(&graph, &stacks, label_symbol) < 0)
		return error_oom(error);
	for (size_t i = 0; i < stacks.sums.count; i++) {
		if (add_stack(&graph, hashmap_at(&stacks.sums, i)) < 0)
			return error_oom(error);
	}

	for (uint32_t i = 0; r == 0 && i < graph.nodes.count; i++) {
		if (flame_graph_node(&graph, i)->samples > 0)
			write_line(&graph, i, &output->pending);
		r = export_output_flush_if_full(output, error);
	}
	return r;
}

const struct export_format folded_format = {
	.name = "folded",
	.kind = SAMPLE_STACKS,
	.is_text = true,
	.write = write_folded,
};
