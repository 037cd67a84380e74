#include "cli/topdown/location.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"

/* For a node that names no event, as its ancestors do not: where the time goes. */
#define DEFAULT_EVENT "cycles"

/* In Hz. A prime, so that sampling does not run in step with a timer. */
#define FREQUENCY "997"

enum {
	ROWS_DEFAULT = 10,
	/* The instructions that are summed into lines. A report has lines for no more. */
	INSTRUCTIONS_MAX = 100,
	/* The standard error of a sum of fewer samples than this is more than a tenth. */
	FEW_SAMPLES = 100
};

/* An event that cannot be sampled is no failure, since the tree is still worth showing. */
static int fetch_report(struct topdown_run *run, const char *event, uint64_t span_ns, json_t **ret)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer call = {};
	struct pmud_error error;

	json_begin_object(&call, NULL);
	json_write_string(&call, "cgroup", run->cgroup);
	json_write_count(&call, "sinceMs", span_ns / NS_PER_MS + 1);
	json_write_string(&call, "event", event);
	json_write_count(&call, "limit", INSTRUCTIONS_MAX);
	json_write_bool(&call, "instructions", true);
	json_end_object(&call);

	if (varlink_start_call(&connection, run->invocation->socket, "io.pmud.reports.Stacks",
	                       &call, false, &error) < 0)
		return output_failure("%s", error.message);
	if (varlink_receive(&connection, ret, &error) < 0)
		return topdown_run_note(run, "There are no samples of %s: %s.", event,
		                        error.message);
	if (member_integer(*ret, "samples") == 0)
		return topdown_run_note(run, "There are no samples of %s.", event);
	return EXIT_SUCCESS;
}

static int sample_event(struct topdown_run *run, const char *event, uint64_t span_ns, json_t **ret)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);

	live_profile_match(&profile, run->cgroup);
	buffer_puts(&profile.text, "[Stacks]\n");
	live_profile_add(&profile, "Event", event);
	live_profile_add(&profile, "Frequency", FREQUENCY);
	/* Callers are not shown, and these cost least. */
	live_profile_add(&profile, "CallGraph", "fp");

	int status = live_profile_install(&profile, run->invocation->socket, false);

	if (status == EXIT_SUCCESS)
		status = topdown_run_wait(run, &profile, span_ns);
	if (status != EXIT_SUCCESS)
		return status;
	return fetch_report(run, event, clock_now_ns(CLOCK_MONOTONIC) - began_ns, ret);
}

/* Adds the figures to the row of that place, and makes the row if there is none. */
static int add_to_row(json_t *rows, const json_t *place, const json_t *figures)
{
	static const char *const keys[] = { "symbol", "file", "source", "line" };
	static const char *const sums[] = { "samples", "events" };
	json_t *row = NULL;
	int r = 0;

	for (size_t i = 0; !row && i < json_array_size(rows); i++) {
		row = json_array_get(rows, i);
		for (size_t k = 0; row && k < ARRAY_SIZE(keys); k++)
			if (!json_equal(json_object_get(row, keys[k]) ?: json_null(),
			                json_object_get(place, keys[k]) ?: json_null()))
				row = NULL;
	}
	if (!row) {
		row = json_object();
		if (json_array_append_new(rows, row) < 0)
			return -ENOMEM;
		for (size_t k = 0; r >= 0 && k < ARRAY_SIZE(keys); k++)
			if (json_object_get(place, keys[k]))
				r = json_object_set(row, keys[k], json_object_get(place, keys[k]));
	}
	for (size_t k = 0; r >= 0 && k < ARRAY_SIZE(sums); k++) {
		const uint64_t sum = (uint64_t)member_integer(row, sums[k]) +
		                     (uint64_t)member_integer(figures, sums[k]);

		r = json_object_set_new(row, sums[k], json_integer((json_int_t)sum));
	}
	return r < 0 ? -ENOMEM : 0;
}

/* Moves the rows with the most events to a new array, each with its share. NULL without memory. */
static json_t *take_largest(json_t *rows, uint64_t limit, double events)
{
	_cleanup_json_ json_t *largest = json_array();

	while (json_array_size(rows) > 0 && json_array_size(largest) < limit) {
		size_t best = 0;

		for (size_t i = 1; i < json_array_size(rows); i++)
			if (member_integer(json_array_get(rows, i), "events") >
			    member_integer(json_array_get(rows, best), "events"))
				best = i;

		json_t *row = json_array_get(rows, best);

		if (json_object_set_new(row, "share",
		                        json_real((double)member_integer(row, "events") / events)) <
		            0 ||
		    json_array_append(largest, row) < 0)
			return NULL;
		json_array_remove(rows, best);
	}
	return TAKE(largest);
}

/* NULL without memory. */
static json_t *location_from(const struct topdown_run *run, const json_t *node, const char *event,
                             const json_t *report)
{
	_cleanup_json_ json_t *symbols = json_array();
	_cleanup_json_ json_t *lines = json_array();
	const uint64_t limit = run->invocation->limit ?: ROWS_DEFAULT;
	const double events = member_number(report, "events");

	MEMBER_FOREACH(row, report, "symbols")
		if (member_integer(row, "samples") > 0 && add_to_row(symbols, row, row) < 0)
			return NULL;
	MEMBER_FOREACH(row, report, "instructions") {
		const json_t *code = json_object_get(row, "code");

		if (*member_string(code, "source") != '\0' && add_to_row(lines, code, row) < 0)
			return NULL;
	}
	return json_pack("{s:s?, s:s, s:I, s:o, s:o}", "node",
	                 json_string_value(json_object_get(node, "name")), "event", event,
	                 "samples", (json_int_t)member_integer(report, "samples"), "symbols",
	                 take_largest(symbols, limit, events), "lines",
	                 take_largest(lines, limit, events));
}

static int note_weaknesses(struct topdown_run *run, const json_t *location, const json_t *report)
{
	int status = EXIT_SUCCESS;

	MEMBER_FOREACH(source, report, "sources")
		if (status == EXIT_SUCCESS && member_integer(source, "precise") == 0)
			status = topdown_run_note(run, "The samples are not precise, so each may "
			                               "fall a few instructions after its cause.");
	if (status == EXIT_SUCCESS && member_integer(report, "samples") < FEW_SAMPLES)
		status = topdown_run_note(run,
		                          "With so few samples, the functions' shares are rough.");
	if (status == EXIT_SUCCESS && member_size(location, "lines") == 0)
		status = topdown_run_note(run,
		                          "No lines are known: the code has no debug information.");
	return status;
}

/* The node itself, or its nearest ancestor that names events, or NULL. */
static const json_t *node_with_events(const struct topdown_run *run, const json_t *node)
{
	for (size_t left = member_size(run->tree, "nodes"); node && left > 0; left--) {
		if (member_size(node, "locateWith") > 0)
			return node;
		node = topdown_run_node(run, member_string(node, "parent"));
	}
	return NULL;
}

/*
 * Some nodes name several events, which may need the same register. They are sampled in turn, and
 * the one that occurs most is shown.
 */
int topdown_location_find(struct topdown_run *run, const json_t *node, uint64_t span_ns,
                          json_t **ret)
{
	const json_t *sampled = node_with_events(run, node);
	const size_t n_events = sampled ? member_size(sampled, "locateWith") : 1;
	_cleanup_json_ json_t *best = NULL;
	const char *best_event = NULL;

	for (size_t i = 0; i < n_events && !run->stopped; i++) {
		const char *event =
			json_string_value(member_item(sampled, "locateWith", i)) ?: DEFAULT_EVENT;
		_cleanup_json_ json_t *report = NULL;

		if (sample_event(run, event, span_ns / n_events, &report) != EXIT_SUCCESS)
			return EXIT_FAILURE;
		if (member_integer(report, "events") <= member_integer(best, "events"))
			continue;
		json_decref(best);
		best = TAKE(report);
		best_event = event;
	}
	if (!best)
		return EXIT_SUCCESS;

	*ret = location_from(run, sampled, best_event, best);
	if (!*ret)
		return output_failure("out of memory");
	if (sampled != node &&
	    topdown_run_note(run, "%s names no event to sample, so the samples are those of %s.",
	                     member_string(node, "name"),
	                     sampled ? member_string(sampled, "name") : "all cycles") !=
	            EXIT_SUCCESS)
		return EXIT_FAILURE;
	return note_weaknesses(run, *ret, best);
}
