/* pmuctl topdown: finds a cgroup's bottleneck in the pipeline, and the code that it arises in. */
#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "cli/topdown/descent.h"
#include "cli/topdown/location.h"
#include "cli/topdown/print.h"
#include "lib/base/clock.h"

#include <sys/param.h>

#define SPAN_DEFAULT_NS (10 * NS_PER_S)

/* A member that is a string, or NULL, as json_pack() takes it for "s?". */
static const char *optional_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* NULL without memory. */
static json_t *describe_node(const struct topdown_run *run, const json_t *node)
{
	const char *name = member_string(node, "name");
	json_t *value = json_object_get(run->values, name);

	return json_pack("{s:s, s:s?, s:I, s:O?, s:s, s:b, s:s?, s:s?, s:s?}", "name", name,
	                 "parent", optional_string(node, "parent"), "level",
	                 (json_int_t)member_integer(node, "level"), "value",
	                 json_is_number(value) ? value : NULL, "of", member_string(node, "of"),
	                 "flagged", member_bool(node, "flagged"), "unsound",
	                 optional_string(node, "unsound"), "reason",
	                 json_string_value(value) ?: optional_string(node, "reason"), "description",
	                 optional_string(node, "description"));
}

/* NULL without memory. */
static json_t *make_result(const struct topdown_run *run, json_t *location)
{
	_cleanup_json_ json_t *nodes = json_array();
	_cleanup_json_ json_t *notes = json_array();

	MEMBER_FOREACH(node, run->tree, "nodes")
		if (json_object_get(node, "flagged") &&
		    json_array_append_new(nodes, describe_node(run, node)) < 0)
			return NULL;
	for (size_t i = 0; i < run->notes.count; i++)
		if (json_array_append_new(notes, json_string(run->notes.items[i])) < 0)
			return NULL;
	return json_pack("{s:s, s:O*, s:O*, s:O*, s:s, s:s, s:O, s:s?, s:O?, s:O}", "cgroup",
	                 run->path, "namespace", json_object_get(run->reading, "namespace"), "pod",
	                 json_object_get(run->reading, "pod"), "container",
	                 json_object_get(run->reading, "container"), "cpu",
	                 member_string(run->tree, "cpu"), "source",
	                 member_string(run->tree, "source"), "nodes", nodes, "bottleneck",
	                 optional_string(topdown_descent_bottleneck(run), "name"), "location",
	                 location, "notes", notes);
}

static int note_limits_of_tree(struct topdown_run *run)
{
	const char *fallback = optional_string(run->tree, "fallback");
	const char *pmu = optional_string(run->tree, "pmu");

	if (fallback)
		return topdown_run_note(run, "The tree ends at level 2 or sooner, since %s.",
		                        fallback);
	if (pmu)
		return topdown_run_note(run, "This covers only the time on the cores of %s.", pmu);
	return EXIT_SUCCESS;
}

/* Each level that may be measured gets an equal part of the time, and sampling all that is left. */
static int measure(struct topdown_run *run, json_t **ret_location)
{
	const uint64_t span_ns = run->invocation->for_ns ?: SPAN_DEFAULT_NS;
	const uint64_t level_ns = span_ns / (topdown_descent_levels(run) + 1);
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (isatty(STDERR_FILENO))
		output_message("measuring for %s; Ctrl-C ends that sooner",
		               number_duration((double)span_ns).text);
	if (topdown_descent_run(run, level_ns) != EXIT_SUCCESS ||
	    note_limits_of_tree(run) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	const json_t *bottleneck = topdown_descent_bottleneck(run);
	const uint64_t used_ns = MIN(clock_now_ns(CLOCK_MONOTONIC) - began_ns, span_ns);

	if (!bottleneck)
		return EXIT_SUCCESS;
	return topdown_location_find(run, bottleneck, MAX(span_ns - used_ns, level_ns),
	                             ret_location);
}

static int run_topdown(const struct invocation *invocation)
{
	_cleanup_(topdown_run_deinit) struct topdown_run run = { .invocation = invocation,
		                                                 .loop = WAIT_LOOP_EMPTY };
	_cleanup_json_ json_t *location = NULL;
	int status = invocation_cgroup(invocation, &run.cgroup);

	if (status == EXIT_SUCCESS)
		status = topdown_run_fetch_tree(&run, false);
	if (status == EXIT_SUCCESS)
		status = wait_loop_init(&run.loop);
	if (status == EXIT_SUCCESS)
		status = measure(&run, &location);
	if (status != EXIT_SUCCESS)
		return status;

	_cleanup_json_ json_t *result = make_result(&run, location);

	if (!result)
		return output_failure("out of memory");
	return invocation->json ? output_json(result) : topdown_print(result);
}

const struct verb topdown_verb = {
	.name = "topdown",
	.synopsis = "CGROUP",
	.summary = "find a cgroup's bottleneck in the pipeline, and the code behind it",
	.examples = "pmuctl topdown postgresql.service\n"
		    "pmuctl topdown /batch.slice --for 30s --level 3",
	.options = OPTION_FOR | OPTION_LEVEL | OPTION_LIMIT,
	.arguments_min = 1,
	.arguments_max = 1,
	.run = run_topdown,
};
