#include "lib/export/flame-graph.h"

int flame_graph_init(struct flame_graph *graph, const struct stack_profile *stacks,
                     flame_graph_label_fn make_label)
{
	const size_t n_symbols = symbolizer_n_symbols(stacks->symbolizer);

	*graph = (struct flame_graph){
		.stacks = stacks,
		.nodes = HASHMAP_OF(struct flame_node),
		.labels = HASHMAP_OF(struct flame_label),
		.symbol_labels = calloc(n_symbols + 1, sizeof(uint32_t)),
		.path = calloc((size_t)CALLCHAIN_FRAMES_MAX * (1 + PARSER_INLINES_MAX),
		               sizeof(uint32_t)),
	};
	if (!graph->symbol_labels || !graph->path)
		return -ENOMEM;
	for (uint32_t i = 0; i < n_symbols; i++)
		if (make_label(graph, symbolizer_symbol(stacks->symbolizer, i),
		               &graph->symbol_labels[i]) < 0)
			return -ENOMEM;
	return 0;
}

void flame_graph_deinit(struct flame_graph *graph)
{
	hashmap_deinit(&graph->nodes);
	hashmap_deinit(&graph->labels);
	string_pool_deinit(&graph->names);
	free(TAKE(graph->symbol_labels));
	free(TAKE(graph->path));
}

int flame_graph_add_label(struct flame_graph *graph, const char *name, const char *detail,
                          const char *kind, uint32_t *ret)
{
	const char *interned_name = string_pool_intern(&graph->names, name, strlen(name));
	const char *interned_detail =
		detail ? string_pool_intern(&graph->names, detail, strlen(detail)) : NULL;
	struct flame_label *label = hashmap_ensure(&graph->labels, (uintptr_t)interned_name,
	                                           (uintptr_t)interned_detail);

	if (!interned_name || (detail && !interned_detail) || !label)
		return -ENOMEM;
	label->name = interned_name;
	label->detail = interned_detail;
	label->kind = kind;
	*ret = hashmap_index(&graph->labels, label);
	return 0;
}

int flame_graph_descend(struct flame_graph *graph, uint32_t *node, uint32_t label)
{
	struct flame_node *child = hashmap_ensure(&graph->nodes, *node, label);

	if (!child)
		return -ENOMEM;
	child->parent = *node;
	child->label = label;
	*node = hashmap_index(&graph->nodes, child);
	return 0;
}

int flame_graph_add_stack(struct flame_graph *graph, uint32_t *node, const struct stack_sum *sum)
{
	const struct stack_profile *stacks = graph->stacks;
	size_t depth = 0;

	for (uint32_t index = sum->leaf; index != CALL_NODE_NONE;) {
		const struct call_node *call = call_tree_node(&stacks->tree, index);
		const struct location *location =
			symbolizer_location(stacks->symbolizer, call->location);

		for (uint32_t frame = location_n_frames(location); frame-- > 0;)
			graph->path[depth++] =
				graph->symbol_labels[location_frame_symbol(location, frame)->index];
		index = call->parent;
	}
	while (depth > 0)
		if (flame_graph_descend(graph, node, graph->path[--depth]) < 0)
			return -ENOMEM;
	flame_graph_node(graph, *node)->samples += sum->samples;
	flame_graph_node(graph, *node)->events += sum->events;
	return 0;
}

void flame_graph_frame_name(struct buffer *out, const struct symbol *symbol)
{
	const char *file = symbol->dso ? basename(symbol->dso->path) : "";

	if (symbol->name && symbol->name[0] != '\0')
		buffer_puts(out, symbol->name);
	else if (symbol->start != 0)
		stack_profile_name_stripped(out, symbol);
	else if (file[0] == '[')
		buffer_puts(out, file);
	else
		buffer_printf(out, "[%s]", file[0] != '\0' ? file : "unknown");
}
