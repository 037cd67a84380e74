/* pmuctl diff: gets the counters or a report of each side, and prints what changed. */
#include "cli/common/output.h"
#include "cli/common/verb.h"
#include "cli/diff/counter-diff.h"
#include "cli/diff/diff-printer.h"
#include "cli/diff/diff-sides.h"
#include "cli/diff/report-diff.h"
#include "cli/report/fetch.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"

/* Intervals end a little after round times. A range from such a time does not mean the one before.
 */
#define LATENESS_NS (100 * NS_PER_MS)

enum {
	TABLE_ROWS = 10,
	COUNTER_ROWS = 30,
	/* Sides that share less than a tenth of the shorter get no note. */
	OVERLAP_PARTS = 10,
	/* The rows of branches are added up by function. Three tables of so many fit in a reply. */
	BRANCH_ROWS = 4000
};

struct diff_run {
	const struct invocation *invocation;
	/* May be NULL. */
	const char *cgroup;
	struct invocation sides[N_SIDES];
	json_t *reports[N_SIDES];
	struct series_set sets[N_SIDES];
};

static void diff_run_deinit(struct diff_run *run)
{
	for (size_t i = 0; i < N_SIDES; i++) {
		json_decref(run->reports[i]);
		series_set_deinit(&run->sets[i]);
	}
}

static size_t rows_max(const struct invocation *invocation, size_t rows_of_text)
{
	return invocation->limit > 0 || invocation->json ? invocation->limit : rows_of_text;
}

/*
 * Old data is kept in long windows, so two ranges may grow into each other. What they then have in
 * common hides part of the change, and the user must know.
 */
static int note_overlap(const struct invocation *invocation, json_t *diff)
{
	const json_t *before = json_object_get(diff, "before");
	const json_t *after = json_object_get(diff, "after");
	const int64_t common_ns =
		MIN(member_integer(before, "toNs"), member_integer(after, "toNs")) -
		MAX(member_integer(before, "fromNs"), member_integer(after, "fromNs"));
	const int64_t shorter_ns =
		MIN(member_integer(before, "durationNs"), member_integer(after, "durationNs"));

	if (invocation->inputs.count == N_SIDES || common_ns <= shorter_ns / OVERLAP_PARTS)
		return 0;
	return json_array_insert_new(
		json_object_get(diff, "notes"), 0,
		json_sprintf("The two sides, as they are kept, have %s in common, so changes look "
	                     "smaller than they are. Choose ranges further apart.",
	                     number_span((double)common_ns).text));
}

/* A damaged file is compared for what is whole in it, and then makes the command fail. */
static int diff_samples(struct diff_run *run, enum sample_kind kind)
{
	const struct invocation *invocation = run->invocation;
	const struct report_options options = {
		.kind = kind,
		.rows = kind == SAMPLE_BRANCHES ? BRANCH_ROWS : 0,
		.event = invocation->event,
	};
	int status = EXIT_SUCCESS;

	if (invocation->profile)
		return output_misuse("--profile goes with 'diff counters'");
	if (invocation->events.count > 1)
		return output_misuse("diff %s takes one --event", sample_kinds[kind].name);
	for (size_t i = 0; i < N_SIDES; i++)
		if (report_fetch_check(&run->sides[i], run->cgroup) != EXIT_SUCCESS)
			return EXIT_USAGE;
	for (enum diff_side side = 0; side < N_SIDES; side++) {
		_cleanup_(buffer_deinit) struct buffer text = {};
		struct pmud_error error;
		const int r = report_fetch(&run->sides[side], run->cgroup, &options, &text, &error);

		if (r != 0)
			status = output_failure("%s%s", diff_side_prefix(&run->sides[side], side),
			                        error.message);
		if (r < 0)
			return status;
		run->reports[side] = json_loadb(text.data, text.length, 0, NULL);
		if (!run->reports[side])
			return output_failure("out of memory");
	}

	_cleanup_json_ json_t *diff =
		report_diff(kind, run->reports[SIDE_BEFORE], run->reports[SIDE_AFTER],
	                    rows_max(invocation, TABLE_ROWS));

	if (!diff || note_overlap(invocation, diff) < 0)
		return output_failure("out of memory");
	return (invocation->json ? output_json(diff) : diff_print_samples(kind, diff)) ?: status;
}

static int load_counters(struct diff_run *run, enum diff_side side, struct pmud_error *error)
{
	struct history_request request = history_request_from(&run->sides[side], run->cgroup);
	const struct history_answer *answer = &run->sets[side].answer;
	const uint64_t margin_ns =
		MIN((request.window.to_ns - request.window.from_ns) / 100, LATENESS_NS);

	request.window.from_ns += margin_ns;
	request.window.to_ns -= margin_ns;
	request.intervals_max = COUNTER_DIFF_INTERVALS;

	const int r = series_set_load(&run->sets[side], &request, 0, error);

	if (r == 0 && answer->n_readings == 0)
		return history_explain_empty(&request, answer, error);
	return r;
}

static int diff_counters(struct diff_run *run)
{
	const struct invocation *invocation = run->invocation;
	const struct counter_diff_options options = {
		.windows = { invocation->before, invocation->after },
		.names = &invocation->events,
		.rows_max = rows_max(invocation, COUNTER_ROWS),
	};
	struct invocation of_cgroup = *invocation;
	struct pmud_error error;

	of_cgroup.arguments++;
	of_cgroup.n_arguments--;
	if (invocation_cgroup(&of_cgroup, &run->cgroup) != EXIT_SUCCESS)
		return EXIT_USAGE;
	for (enum diff_side side = 0; side < N_SIDES; side++)
		if (load_counters(run, side, &error) < 0)
			return output_failure("%s%s", diff_side_prefix(&run->sides[side], side),
			                      error.message);
	if (series_set_check_names(&run->sets[SIDE_BEFORE], &invocation->events, NULL) < 0 &&
	    series_set_check_names(&run->sets[SIDE_AFTER], &invocation->events, &error) < 0)
		return output_misuse("%s", error.message);

	_cleanup_json_ json_t *diff = counter_diff(run->sets, &options);

	if (!diff || note_overlap(invocation, diff) < 0)
		return output_failure("out of memory");
	return invocation->json ? output_json(diff) : diff_print_counters(diff);
}

static int run_diff(const struct invocation *invocation)
{
	_cleanup_(diff_run_deinit) struct diff_run run = {
		.invocation = invocation,
		.cgroup = invocation->n_arguments > 1 ? invocation->arguments[1] : NULL,
	};
	const bool is_of_counters = text_equal_fold(invocation->arguments[0], "counters");
	enum sample_kind kind = SAMPLE_ANY;
	int status = is_of_counters ? EXIT_SUCCESS
	                            : report_kind_parse("diff", invocation->arguments[0], &kind);

	if (status == EXIT_SUCCESS)
		status = diff_sides_split(invocation, run.sides);
	if (status != EXIT_SUCCESS)
		return status;
	return is_of_counters ? diff_counters(&run) : diff_samples(&run, kind);
}

#define KIND_CHOICE(kind, name, section) "|" #name

const struct verb diff_verb = {
	.name = "diff",
	.synopsis = "counters" FOR_EACH_SAMPLE_KIND(KIND_CHOICE) " [CGROUP]",
	.summary = "show what changed between two times, or two files",
	.examples = "pmuctl diff stacks nginx.service --before 2h..1h --after 10min..\n"
		    "pmuctl diff counters --before 'yesterday 02:00..yesterday 03:00' --after "
		    "02:00..03:00\n"
		    "pmuctl diff memory --input old.data --input new.data",
	.options = OPTION_SIDES | OPTION_INPUT | OPTION_PROFILE | OPTION_SERIES | OPTION_LIMIT,
	.arguments_min = 1,
	.arguments_max = 2,
	.run = run_diff,
};
