#include "lib/export/html-flame-graph.h"

#include "lib/base/json-writer.h"

/* A node with all that is beneath it. */
struct subtree {
	uint64_t samples;
	uint64_t events;
	uint32_t root;
	/* One more than its place in the page, or 0. */
	uint32_t place;
};

static int add_label(struct flame_graph *graph, const char *name, const char *detail,
                     const char *kind, uint32_t *ret)
{
	const int r = flame_graph_add_label(graph, name, detail, ret);

	if (r == 0)
		flame_label(graph, *ret)->kind = kind;
	return r;
}

static const char *kind_of(const struct dso *file)
{
	if (!file || file->kind == DSO_ANONYMOUS)
		return "unknown";
	if (file->kind >= DSO_KERNEL)
		return "kernel";
	return stack_profile_is_executable(file) || file->kind == DSO_JIT ? "program" : "library";
}

static int label_function(struct flame_graph *graph, const struct symbol *function, uint32_t *ret)
{
	_cleanup_(buffer_deinit) struct buffer name = {};

	flame_graph_frame_name(&name, function);
	if (name.failed)
		return -ENOMEM;
	return add_label(graph, buffer_text(&name), function->dso ? function->dso->path : NULL,
	                 kind_of(function->dso), ret);
}

static int descend_to(struct flame_graph *graph, uint32_t *node, const char *name, const char *kind)
{
	uint32_t label = 0;

	if (!name)
		return 0;
	return add_label(graph, name, kind, kind, &label) < 0
	               ? -ENOMEM
	               : flame_graph_descend(graph, node, label);
}

/* A root's label is its event's index. Above the stacks come the cgroup and the command. */
static int build(struct flame_graph *graph, const struct stack_profile *stacks)
{
	for (size_t i = 0; i < stacks->sums.count; i++) {
		const struct stack_sum *sum = hashmap_at(&stacks->sums, i);
		const struct stack_labels *owner = stack_profile_labels(stacks, sum->owner);
		uint32_t node = FLAME_NONE;

		if (flame_graph_descend(graph, &node, (uint32_t)owner->event_index) < 0 ||
		    descend_to(graph, &node, owner->cgroup, "cgroup") < 0 ||
		    descend_to(graph, &node, owner->command ? owner->command : "[no name]",
		               "command") < 0 ||
		    flame_graph_add_stack(graph, node, sum) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void sum_subtrees(const struct flame_graph *graph, struct subtree *subtrees)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const uint32_t parent = flame_node(graph, i)->parent;

		subtrees[i].root = parent == FLAME_NONE ? i : subtrees[parent].root;
	}
	for (uint32_t i = (uint32_t)graph->nodes.count; i-- > 0;) {
		const struct flame_node *node = flame_node(graph, i);

		subtrees[i].samples += node->samples;
		subtrees[i].events += node->events;
		if (node->parent == FLAME_NONE)
			continue;
		subtrees[node->parent].samples += subtrees[i].samples;
		subtrees[node->parent].events += subtrees[i].events;
	}
}

/* Places the frames with more than that share of their event, and returns how many there are. */
static uint32_t place_frames(const struct flame_graph *graph, struct subtree *subtrees,
                             double share)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const uint32_t parent = flame_node(graph, i)->parent;
		const double least = share * (double)subtrees[subtrees[i].root].events;
		const bool is_kept = parent == FLAME_NONE || (subtrees[parent].place > 0 &&
		                                              (double)subtrees[i].events > least);

		subtrees[i].place = is_kept ? ++count : 0;
	}
	return count;
}

/* Only the labels that are in use. places is by label. */
static void write_labels(const struct flame_graph *graph, const struct subtree *subtrees,
                         uint32_t *places, struct buffer *out)
{
	uint32_t count = 0;

	json_begin_array(out, "labels");
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct flame_node *node = flame_node(graph, i);

		if (subtrees[i].place == 0 || node->parent == FLAME_NONE || places[node->label] > 0)
			continue;

		const struct flame_label *label = flame_label(graph, node->label);

		places[node->label] = ++count;
		json_begin_object(out, NULL);
		json_write_string(out, "name", label->name);
		json_write_string(out, "detail", label->detail);
		json_write_string(out, "kind", label->kind);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_frames(const struct flame_graph *graph, const struct subtree *subtrees,
                         const uint32_t *label_places, struct buffer *out)
{
	json_begin_array(out, "frames");
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct flame_node *node = flame_node(graph, i);
		const bool is_root = node->parent == FLAME_NONE;

		if (subtrees[i].place == 0)
			continue;
		json_begin_array(out, NULL);
		json_write_integer(out, NULL,
		                   is_root ? -1 : (int64_t)subtrees[node->parent].place - 1);
		json_write_count(out, NULL, is_root ? node->label : label_places[node->label] - 1);
		json_write_count(out, NULL, subtrees[i].samples);
		json_write_count(out, NULL, subtrees[i].events);
		json_write_count(out, NULL, node->events);
		json_end_array(out);
	}
	json_end_array(out);
}

int html_flame_graph_write(const struct stack_profile *stacks, struct buffer *out)
{
	_cleanup_(flame_graph_deinit) struct flame_graph graph = {};

	if (flame_graph_init(&graph, stacks, label_function) < 0 || build(&graph, stacks) < 0)
		return -ENOMEM;

	_cleanup_free_ struct subtree *subtrees = calloc(graph.nodes.count + 1, sizeof(*subtrees));
	_cleanup_free_ uint32_t *label_places = calloc(graph.labels.count + 1, sizeof(uint32_t));

	if (!subtrees || !label_places)
		return -ENOMEM;
	sum_subtrees(&graph, subtrees);

	uint32_t count = place_frames(&graph, subtrees, -1);

	for (uint32_t parts = 1 << 24; count > HTML_FLAME_FRAMES_MAX && parts > 0; parts /= 2)
		count = place_frames(&graph, subtrees, 1.0 / parts);
	write_labels(&graph, subtrees, label_places, out);
	write_frames(&graph, subtrees, label_places, out);
	json_write_count(out, "framesLeftOut", graph.nodes.count - count);
	return 0;
}
