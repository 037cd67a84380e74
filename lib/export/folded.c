/* Folded stacks: a line for each, with its frames from the outermost in, and its weight. */
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/export/flame-graph.h"

#include <inttypes.h>

/* Readers split at semicolons, trim, and take a name's last word for a weight if it is a number. */
static void escape_frame(struct buffer *out, const char *name)
{
	const char *last_space = strrchr(name, ' ');

	for (const char *p = name; *p != '\0'; p++) {
		const bool misleads =
			*p == ' ' && (p == name || (p == last_space &&
		                                    p[1 + strspn(p + 1, "0123456789.")] == '\0'));

		if (*p == ';' || misleads)
			buffer_printf(out, "%%%02X", *p);
		else
			buffer_putc(out, *p);
	}
}

/* Functions that look alike are one frame, since no reader could tell them apart. */
static int label_function(struct flame_graph *graph, const struct symbol *function, uint32_t *ret)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	_cleanup_(buffer_deinit) struct buffer printable = {};
	_cleanup_(buffer_deinit) struct buffer frame = {};

	flame_graph_frame_name(&name, function);
	escape_printable(&printable, buffer_text(&name));
	escape_frame(&frame, buffer_text(&printable));
	if (name.failed || printable.failed || frame.failed)
		return -ENOMEM;
	return flame_graph_add_label(graph, buffer_text(&frame), NULL, ret);
}

static void write_line(const struct flame_graph *graph, uint32_t leaf, struct buffer *out)
{
	size_t depth = 0;

	for (uint32_t node = leaf; node != FLAME_NONE; node = flame_node(graph, node)->parent)
		graph->path[depth++] = flame_node(graph, node)->label;
	while (depth > 0) {
		buffer_puts(out, flame_label(graph, graph->path[--depth])->name);
		buffer_putc(out, depth > 0 ? ';' : ' ');
	}
	buffer_printf(out, "%" PRIu64 "\n", flame_node(graph, leaf)->events);
}

static int write_folded(struct export_input *input, const struct export_options *options,
                        struct export_output *output, struct pmud_error *error)
{
	_cleanup_(stack_profile_deinit) struct stack_profile stacks = STACKS_EMPTY;
	_cleanup_(flame_graph_deinit) struct flame_graph graph = {};
	int r = stack_profile_collect(&stacks, input, options, false, error);

	if (r < 0)
		return r;
	if (flame_graph_init(&graph, &stacks, label_function) < 0)
		return error_oom(error);
	for (size_t i = 0; i < stacks.sums.count; i++)
		if (flame_graph_add_stack(&graph, FLAME_NONE, hashmap_at(&stacks.sums, i)) < 0)
			return error_oom(error);

	for (uint32_t i = 0; r == 0 && i < graph.nodes.count; i++) {
		if (flame_node(&graph, i)->samples > 0)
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
