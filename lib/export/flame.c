#include "lib/export/flame.h"

int flame_init(struct flame *flame, const struct stacks *stacks, flame_labeller labeller)
{
	const size_t n_functions = symbolizer_n_symbols(stacks->symbols);

	*flame = (struct flame){
		.stacks = stacks,
		.nodes = HASHMAP_OF(struct flame_node),
		.labels = HASHMAP_OF(struct flame_label),
		.function_labels = calloc(n_functions + 1, sizeof(uint32_t)),
		.path = calloc(CALLCHAIN_FRAMES_MAX, sizeof(uint32_t)),
	};
	if (!flame->function_labels || !flame->path)
		return -ENOMEM;
	for (uint32_t i = 0; i < n_functions; i++)
		if (labeller(flame, symbolizer_symbol(stacks->symbols, i),
		             &flame->function_labels[i]) < 0)
			return -ENOMEM;
	return 0;
}

void flame_deinit(struct flame *flame)
{
	hashmap_deinit(&flame->nodes);
	hashmap_deinit(&flame->labels);
	string_pool_deinit(&flame->names);
	free(TAKE(flame->function_labels));
	free(TAKE(flame->path));
}

int flame_add_label(struct flame *flame, const char *name, const char *detail, uint32_t *ret)
{
	const char *kept_name = string_pool_intern(&flame->names, name, strlen(name));
	const char *kept_detail =
		detail ? string_pool_intern(&flame->names, detail, strlen(detail)) : NULL;
	struct flame_label *label =
		hashmap_ensure(&flame->labels, (uintptr_t)kept_name, (uintptr_t)kept_detail);

	if (!kept_name || (detail && !kept_detail) || !label)
		return -ENOMEM;
	label->name = kept_name;
	label->detail = kept_detail;
	*ret = hashmap_index(&flame->labels, label);
	return 0;
}

int flame_descend(struct flame *flame, uint32_t *node, uint32_t label)
{
	struct flame_node *child = hashmap_ensure(&flame->nodes, *node, label);

	if (!child)
		return -ENOMEM;
	child->parent = *node;
	child->label = label;
	*node = hashmap_index(&flame->nodes, child);
	return 0;
}

int flame_add_stack(struct flame *flame, uint32_t base, const struct stack_sum *sum)
{
	const struct stacks *stacks = flame->stacks;
	size_t depth = 0;

	for (uint32_t index = sum->leaf; index != CALL_NODE_NONE;) {
		const struct call_node *call = call_tree_node(&stacks->tree, index);
		const struct symbol *function =
			symbolizer_location(stacks->symbols, call->site)->function;

		flame->path[depth++] = flame->function_labels[function->index];
		index = call->parent;
	}
	while (depth > 0)
		if (flame_descend(flame, &base, flame->path[--depth]) < 0)
			return -ENOMEM;
	flame_node(flame, base)->samples += sum->samples;
	flame_node(flame, base)->events += sum->events;
	return 0;
}

void flame_name_function(struct buffer *out, const struct symbol *function)
{
	const char *file = function->file ? basename(function->file->path) : "";

	if (function->name && function->name[0] != '\0')
		buffer_puts(out, function->name);
	else if (file[0] == '[')
		buffer_puts(out, file);
	else
		buffer_printf(out, "[%s]", file[0] != '\0' ? file : "unknown");
}
