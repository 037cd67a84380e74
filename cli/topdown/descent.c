#include "cli/topdown/descent.h"

#include "cli/common/output.h"
#include "cli/topdown/pass.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/metric/parser.h"

#include <sys/param.h>

/* Long enough for the kernel to rotate a few groups of events over the PMU. */
#define PASS_MIN_NS (50 * NS_PER_MS)

/* A threshold that is being parsed. Each name becomes a number, so it folds to one. */
struct threshold_parser {
	struct parser parser;
	const struct topdown_run *run;
	/* If not NULL, the metrics that have not been measured are added to it. */
	json_t *wanted;
};

static bool is_available(const json_t *node)
{
	return *member_string(node, "reason") == '\0';
}

/* Adds a metric to those of a pass, unless this host lacks it. It need not be a node. */
static int want_metric(const struct topdown_run *run, json_t *wanted, const char *name)
{
	const json_t *node = topdown_run_node(run, name);

	if (!is_available(node))
		return 0;
	return json_object_set_new(wanted, name,
	                           json_string(node ? member_string(node, "metric") : name));
}

/* Thresholds are lower limits, so a metric without a value counts as 0, and does not pass. */
static int resolve_metric(struct parser *parser, const struct parser_name *name)
{
	const struct threshold_parser *threshold = (const struct threshold_parser *)parser;
	const json_t *value = json_object_get(threshold->run->values, name->text);

	if (!value && threshold->wanted &&
	    want_metric(threshold->run, threshold->wanted, name->text) < 0)
		return error_oom(parser->error);
	return expression_add_number(parser->expression, json_number_value(value), parser->error);
}

/* Returns 1 if the node passes, 0 if it does not or has no usable threshold, or -ENOMEM. */
static int test_threshold(const struct topdown_run *run, const json_t *node, json_t *wanted)
{
	_cleanup_(expression_deinit) struct expression expression = {};
	struct threshold_parser threshold = {
		.parser = { .expression = &expression, .resolve = resolve_metric },
		.run = run,
		.wanted = wanted,
	};
	const int root = parser_run(&threshold.parser, member_string(node, "threshold"));

	if (root < 0)
		return root == -ENOMEM ? root : 0;
	return expression.nodes[root].number > 0;
}

static double value_of(const struct topdown_run *run, const json_t *node)
{
	return member_number(run->values, member_string(node, "name"));
}

/* parent is a node's name, or "" for level 1. A threshold may need further metrics. */
static int measure_children(struct topdown_run *run, const char *parent, uint64_t span_ns,
                            bool *ret_idle)
{
	_cleanup_json_ json_t *wanted = json_object();

	MEMBER_FOREACH(node, run->tree, "nodes")
		if (member_is(node, "parent", parent) && is_available(node) &&
		    (want_metric(run, wanted, member_string(node, "name")) < 0 ||
		     test_threshold(run, node, wanted) < 0))
			return output_failure("out of memory");

	if (json_object_size(wanted) > 0 &&
	    topdown_pass_measure(run, wanted, MAX(span_ns, PASS_MIN_NS), ret_idle) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	MEMBER_FOREACH(node, run->tree, "nodes") {
		if (!member_is(node, "parent", parent))
			continue;

		const int passes = isnan(value_of(run, node)) ? 0 : test_threshold(run, node, NULL);

		if (passes < 0 || json_object_set_new(node, "flagged", json_boolean(passes)) < 0)
			return output_failure("out of memory");
	}
	return EXIT_SUCCESS;
}

/* NULL if some node of level 1 has a value. */
static const char *why_no_level_1(const struct topdown_run *run)
{
	const char *reason = "the cgroup has ended";

	MEMBER_FOREACH(node, run->tree, "nodes") {
		const json_t *value = json_object_get(run->values, member_string(node, "name"));

		if (!member_is(node, "parent", "") || !value)
			continue;
		if (json_is_number(value))
			return NULL;
		reason = json_string_value(value);
	}
	return reason;
}

static int measure_level_1(struct topdown_run *run, uint64_t span_ns)
{
	bool idle = false;
	int status = measure_children(run, "", span_ns, &idle);

	/* Intel's tree for a hybrid is of the big cores, which the cgroup may not have run on. */
	if (status == EXIT_SUCCESS && why_no_level_1(run) && !idle && !run->stopped &&
	    *member_string(run->tree, "pmu") != '\0') {
		status = topdown_run_note(run,
		                          "Only two levels were measured: Intel's tree is for the "
		                          "cores of %s, and gave no value.",
		                          member_string(run->tree, "pmu"));
		if (status == EXIT_SUCCESS)
			status = topdown_run_fetch_tree(run, true);
		if (status == EXIT_SUCCESS)
			status = measure_children(run, "", span_ns, &idle);
	}
	if (status != EXIT_SUCCESS || !why_no_level_1(run))
		return status;
	if (idle)
		return output_failure("%s is idle, so there is nothing to measure; try again under "
		                      "load, or with a longer --for",
		                      run->path);
	return output_failure("cannot measure %s: %s", run->cgroup, why_no_level_1(run));
}

static bool leads_deeper(const struct topdown_run *run, const json_t *node, uint64_t level)
{
	if (!member_bool(node, "flagged") || member_integer(node, "level") != (int64_t)level)
		return false;
	MEMBER_FOREACH(child, run->tree, "nodes")
		if (member_is(child, "parent", member_string(node, "name")))
			return true;
	return false;
}

/* Measures what lies under the flagged nodes of that level. They share its time. */
static int measure_below(struct topdown_run *run, uint64_t level, uint64_t span_ns)
{
	uint64_t n_passes = 0;
	bool idle = false;

	MEMBER_FOREACH(node, run->tree, "nodes")
		n_passes += leads_deeper(run, node, level);
	MEMBER_FOREACH(node, run->tree, "nodes")
		if (!run->stopped && leads_deeper(run, node, level) &&
		    measure_children(run, member_string(node, "name"), span_ns / MAX(n_passes, 1),
		                     &idle) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

uint64_t topdown_descent_levels(const struct topdown_run *run)
{
	int64_t deepest = 1;

	MEMBER_FOREACH(node, run->tree, "nodes")
		deepest = MAX(deepest, member_integer(node, "level"));
	return MIN(MIN((uint64_t)deepest, member_size(run->tree, "nodes")),
	           run->invocation->level ?: UINT64_MAX);
}

int topdown_descent_run(struct topdown_run *run, uint64_t level_ns)
{
	int status = measure_level_1(run, level_ns);

	for (uint64_t level = 1; status == EXIT_SUCCESS && level < topdown_descent_levels(run);
	     level++)
		status = measure_below(run, level, level_ns);
	return status;
}

static const json_t *largest_flagged_child(const struct topdown_run *run, const json_t *parent);

/* Retiring is useful work, so only the part of it that is flagged competes with the stalls. */
static double weight_of(const struct topdown_run *run, const json_t *node)
{
	const bool is_retiring = text_equal_fold(member_string(node, "name"), "retiring");
	const json_t *child = is_retiring ? largest_flagged_child(run, node) : NULL;

	return value_of(run, child ?: node);
}

/* parent is NULL for level 1. */
static const json_t *largest_flagged_child(const struct topdown_run *run, const json_t *parent)
{
	const json_t *largest = NULL;

	MEMBER_FOREACH(node, run->tree, "nodes")
		if (member_bool(node, "flagged") &&
		    member_is(node, "parent", member_string(parent, "name")) &&
		    member_integer(node, "level") > member_integer(parent, "level") &&
		    (!largest || weight_of(run, node) > weight_of(run, largest)))
			largest = node;
	return largest;
}

const json_t *topdown_descent_bottleneck(const struct topdown_run *run)
{
	const json_t *deepest = NULL;

	for (const json_t *child = NULL; (child = largest_flagged_child(run, deepest));)
		deepest = child;
	return deepest;
}
