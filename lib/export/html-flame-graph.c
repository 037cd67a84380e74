#include "lib/export/html-flame-graph.h"

#include "lib/base/json-writer.h"

#include <inttypes.h>

enum {
	FRAMES_MAX = 50000
};

/* The sums of a node and all its descendants. */
struct subtree {
	uint64_t samples;
	uint64_t events;
	uint32_t root;
	/*
	 * The frame's position in the page's array, counting from 1. It is 0 if the frame is
	 * pruned.
	 */
	uint32_t number;
};

static const char *kind_of(const struct dso *dso)
{
	if (!dso || dso->kind == DSO_ANONYMOUS)
		return "unknown";
	if (dso->kind >= DSO_KERNEL)
		return "kernel";
	return stack_profile_is_executable(dso) || dso->kind == DSO_JIT ? "program" : "library";
}

static int label_symbol(struct flame_graph *graph, const struct symbol *symbol, uint32_t *ret)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	_cleanup_(buffer_deinit) struct buffer file = {};

	flame_graph_frame_name(&name, symbol);
	if (symbol->dso)
		buffer_puts(&file, symbol->dso->path);
	if (symbol->build != 0)
		buffer_printf(&file, " (build %" PRIu32 ")", symbol->build);
	if (name.failed || file.failed)
		return -ENOMEM;
	return flame_graph_add_label(graph, buffer_text(&name),
	                             symbol->dso ? buffer_text(&file) : NULL, kind_of(symbol->dso),
	                             ret);
}

static int descend_to(struct flame_graph *graph, uint32_t *node, const char *name, const char *kind)
{
	uint32_t label = 0;

	if (!name)
		return 0;
	if (flame_graph_add_label(graph, name, kind, kind, &label) < 0)
		return -ENOMEM;
	return flame_graph_descend(graph, node, label);
}

/*
 * A root's label is its event's index. Below it come the cgroup, the comm, any kind of wait, and
 * then the stack. nodes gets the node at which each sum ends.
 */
static int add_stacks(struct flame_graph *graph, const struct stack_profile *stacks, int64_t *nodes)
{
	for (size_t i = 0; i < stacks->sums.count; i++) {
		const struct stack_sum *sum = hashmap_at(&stacks->sums, i);
		const struct stack_labels *labels = stack_profile_labels(stacks, sum->labels);
		const char *comm = labels->comm ? labels->comm : "[no name]";
		uint32_t node = FLAME_NODE_NONE;

		if (flame_graph_descend(graph, &node, (uint32_t)labels->event->index) < 0 ||
		    descend_to(graph, &node, labels->cgroup_label, "cgroup") < 0 ||
		    descend_to(graph, &node, comm, "command") < 0 ||
		    descend_to(graph, &node, labels->wait, "wait") < 0 ||
		    flame_graph_add_stack(graph, &node, sum) < 0)
			return -ENOMEM;
		nodes[i] = node;
	}
	return 0;
}

static void sum_subtrees(const struct flame_graph *graph, struct subtree *subtrees)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const uint32_t parent = flame_graph_node(graph, i)->parent;

		subtrees[i].root = parent == FLAME_NODE_NONE ? i : subtrees[parent].root;
	}
	for (uint32_t i = (uint32_t)graph->nodes.count; i-- > 0;) {
		const struct flame_node *node = flame_graph_node(graph, i);

		subtrees[i].samples += node->samples;
		subtrees[i].events += node->events;
		if (node->parent == FLAME_NODE_NONE)
			continue;
		subtrees[node->parent].samples += subtrees[i].samples;
		subtrees[node->parent].events += subtrees[i].events;
	}
}

/*
 * Numbers the frames that have more than the given share of their event's total, and returns how
 * many they are. A negative share keeps every frame.
 */
static uint32_t number_frames(const struct flame_graph *graph, struct subtree *subtrees,
                              double share)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const uint32_t parent = flame_graph_node(graph, i)->parent;
		const double threshold = share * (double)subtrees[subtrees[i].root].events;
		const bool is_kept =
			parent == FLAME_NODE_NONE ||
			(subtrees[parent].number > 0 && (double)subtrees[i].events > threshold);

		subtrees[i].number = is_kept ? ++count : 0;
	}
	return count;
}

/* Writes the labels that numbered frames use, and fills label_numbers, which counts from 1. */
static void write_labels(const struct flame_graph *graph, const struct subtree *subtrees,
                         uint32_t *label_numbers, struct buffer *out)
{
	uint32_t count = 0;

	json_begin_array(out, "labels");
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct flame_node *node = flame_graph_node(graph, i);

		if (subtrees[i].number == 0 || node->parent == FLAME_NODE_NONE ||
		    label_numbers[node->label] > 0)
			continue;

		const struct flame_label *label = flame_graph_label(graph, node->label);

		count++;
		label_numbers[node->label] = count;
		json_begin_object(out, NULL);
		json_write_string(out, "name", label->name);
		json_write_string(out, "detail", label->detail);
		json_write_string(out, "kind", label->kind);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_frames(const struct flame_graph *graph, const struct subtree *subtrees,
                         const uint32_t *label_numbers, struct buffer *out)
{
	json_begin_array(out, "frames");
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct flame_node *node = flame_graph_node(graph, i);
		const bool is_root = node->parent == FLAME_NODE_NONE;

		if (subtrees[i].number == 0)
			continue;
		json_begin_array(out, NULL);
		json_write_integer(out, NULL,
		                   is_root ? -1 : (int64_t)subtrees[node->parent].number - 1);
		json_write_count(out, NULL, is_root ? node->label : label_numbers[node->label] - 1);
		json_write_count(out, NULL, subtrees[i].samples);
		json_write_count(out, NULL, subtrees[i].events);
		json_write_count(out, NULL, node->events);
		json_end_array(out);
	}
	json_end_array(out);
}

static int64_t frame_of_node(const struct flame_graph *graph, const struct subtree *subtrees,
                             uint32_t node)
{
	uint32_t kept = node;

	while (subtrees[kept].number == 0)
		kept = flame_graph_node(graph, kept)->parent;

	const int64_t index = (int64_t)subtrees[kept].number - 1;

	return kept == node ? index : -1 - index;
}

int html_flame_graph_write(const struct stack_profile *stacks, struct buffer *out, int64_t *frames)
{
	_cleanup_(flame_graph_deinit) struct flame_graph graph = {};

	if (flame_graph_init(&graph, stacks, label_symbol) < 0 ||
	    add_stacks(&graph, stacks, frames) < 0)
		return -ENOMEM;

	_cleanup_free_ struct subtree *subtrees = calloc(graph.nodes.count + 1, sizeof(*subtrees));
	_cleanup_free_ uint32_t *label_numbers = calloc(graph.labels.count + 1, sizeof(uint32_t));

	if (!subtrees || !label_numbers)
		return -ENOMEM;
	sum_subtrees(&graph, subtrees);

	uint32_t count = number_frames(&graph, subtrees, -1);

	for (uint32_t parts = 1 << 24; count > FRAMES_MAX && parts > 0; parts /= 2)
		count = number_frames(&graph, subtrees, 1.0 / parts);
	write_labels(&graph, subtrees, label_numbers, out);
	write_frames(&graph, subtrees, label_numbers, out);
	json_write_count(out, "framesLeftOut", graph.nodes.count - count);
	for (size_t i = 0; i < stacks->sums.count; i++)
		frames[i] = frame_of_node(&graph, subtrees, (uint32_t)frames[i]);
	return 0;
}
