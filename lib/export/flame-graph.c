#include "lib/export/flame-graph.h"

int flame_graph_init(struct flame_graph *graph, const struct stack_profile *stacks,
                     flame_graph_label_fn labeller)
{
	const size_t n_functions = symbolizer_n_symbols(stacks->symbols);

	*graph = (struct flame_graph){
		.stacks = stacks,
		.nodes = HASHMAP_OF(struct flame_node),
		.labels = HASHMAP_OF(struct flame_label),
		.function_labels = calloc(n_functions + 1, sizeof(uint32_t)),
		.path = calloc(CALLCHAIN_FRAMES_MAX, sizeof(uint32_t)),
	};
	if (!graph->function_labels || !graph->path)
		return -ENOMEM;
	for (uint32_t i = 0; i < n_functions; i++)
		if (labeller(graph, symbolizer_symbol(stacks->symbols, i),
		             &graph->function_labels[i]) < 0)
			return -ENOMEM;
	return 0;
}

void flame_graph_deinit(struct flame_graph *graph)
{
	hashmap_deinit(&graph->nodes);
	hashmap_deinit(&graph->labels);
	string_pool_deinit(&graph->names);
	free(TAKE(graph->function_labels));
	free(TAKE(graph->path));
}

int flame_graph_add_label(struct flame_graph *graph, const char *name, const char *detail,
                          uint32_t *ret)
{
	const char *kept_name = string_pool_intern(&graph->names, name, strlen(name));
	const char *kept_detail =
		detail ? string_pool_intern(&graph->names, detail, strlen(detail)) : NULL;
	struct flame_label *label =
		hashmap_ensure(&graph->labels, (uintptr_t)kept_name, (uintptr_t)kept_detail);

	if (!kept_name || (detail && !kept_detail) || !label)
		return -ENOMEM;
	label->name = kept_name;
	label->detail = kept_detail;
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

int flame_graph_add_stack(struct flame_graph *graph, uint32_t base, const struct stack_sum *sum)
{
	const struct stack_profile *stacks = graph->stacks;
	size_t depth = 0;

	for (uint32_t index = sum->leaf; index != CALL_NODE_NONE;) {
		const struct call_node *call = call_tree_node(&stacks->tree, index);
		const struct symbol *function =
			symbolizer_location(stacks->symbols, call->location)->symbol;

		graph->path[depth++] = graph->function_labels[function->index];
		index = call->parent;
	}
	while (depth > 0)
		if (flame_graph_descend(graph, &base, graph->path[--depth]) < 0)
			return -ENOMEM;
	flame_node(graph, base)->samples += sum->samples;
	flame_node(graph, base)->events += sum->events;
	return 0;
}

void flame_graph_frame_name(struct buffer *out, const struct symbol *function)
{
	const char *file = function->dso ? basename(function->dso->path) : "";

	if (function->name && function->name[0] != '\0')
		buffer_puts(out, function->name);
	else if (file[0] == '[')
		buffer_puts(out, file);
	else
		buffer_printf(out, "[%s]", file[0] != '\0' ? file : "unknown");
}
