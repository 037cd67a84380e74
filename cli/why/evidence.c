#include "cli/why/evidence.h"

#include "cli/common/empty-result.h"
#include "cli/common/live-profile.h"
#include "cli/common/output.h"
#include "cli/common/wait-loop.h"
#include "cli/history/history-client.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"

/* Without options: the window if there is a history, and how long to measure if there is none. */
#define DEFAULT_WINDOW_NS (60 * NS_PER_S)
#define DEFAULT_MEASURE_NS (5 * NS_PER_S)

/* The past is this long, or so many times the window if that is longer. */
#define PAST_NS (3600 * NS_PER_S)
#define PAST_WINDOWS 4

enum {
	/* With the default RecordInterval=, an hour's intervals as they are kept. */
	INTERVALS_MAX = 400,
	/* A past with fewer is asked for again, in steps that fit its own length. */
	PAST_INTERVALS_MIN = 20
};

void evidence_deinit(struct evidence *evidence)
{
	subject_deinit(&evidence->subject);
	figures_deinit(&evidence->window);
	past_deinit(&evidence->past);
	text_list_deinit(&evidence->notes);
}

static int read_totals(const struct invocation *invocation, const char *cgroup, json_t **ret)
{
	_cleanup_(buffer_deinit) struct buffer call = {};

	json_begin_object(&call, NULL);
	json_write_string(&call, "cgroup", cgroup);
	json_write_bool(&call, "waits", true);
	json_end_object(&call);
	json_decref(TAKE(*ret));
	if (call.failed)
		return output_failure("out of memory");
	return invocation_call(invocation, "io.pmud.counters.Read", buffer_text(&call), ret);
}

/* The final totals of earlier cgroups at the path may expire between two Reads. */
static void drop_gone(json_t *reply)
{
	for (size_t i = member_size(reply, "readings"); i-- > 0;)
		if (member_bool(member_item(reply, "readings", i), "gone"))
			json_array_remove(json_object_get(reply, "readings"), i);
}

/* When the waits of the first reading that has them began. 0 if none has. */
static int64_t waits_since(const json_t *reply)
{
	MEMBER_FOREACH(reading, reply, "readings")
		if (member_integer(reading, "waitsSinceNs") != 0)
			return member_integer(reading, "waitsSinceNs");
	return 0;
}

/* Reads the totals, first having the cgroup's waits counted if no profile does so. */
static int start_measuring(struct evidence *evidence, const char *cgroup,
                           struct live_profile *profile, json_t **ret)
{
	const struct invocation *invocation = evidence->invocation;
	int status = read_totals(invocation, cgroup, ret);

	drop_gone(*ret);
	if (status == EXIT_SUCCESS && waits_since(*ret) == 0 && geteuid() == 0) {
		live_profile_match(profile, cgroup);
		buffer_puts(&profile->text, "[Count]\nPreset=wait\n");
		status = live_profile_install(profile, invocation->socket, false);
		if (status == EXIT_SUCCESS)
			status = read_totals(invocation, cgroup, ret);
		drop_gone(*ret);
	}
	if (status == EXIT_SUCCESS)
		status = subject_take_readings(&evidence->subject, *ret, cgroup);
	if (status != EXIT_SUCCESS || evidence->subject.path)
		return status;
	empty_result_explain(invocation, cgroup);
	return EXIT_FAILURE;
}

static int wait_for_span(uint64_t span_ns)
{
	_cleanup_(wait_loop_deinit) struct wait_loop loop = WAIT_LOOP_EMPTY;
	const int status = wait_loop_init(&loop);

	if (status != EXIT_SUCCESS)
		return status;
	if (isatty(STDERR_FILENO))
		output_message("measuring for %s; Ctrl-C ends that sooner",
		               number_duration((double)span_ns).text);
	wait_loop_run(&loop, -1, clock_now_ns(CLOCK_MONOTONIC) + MIN(span_ns, INT64_MAX));
	return EXIT_SUCCESS;
}

static bool has_cgroup(const json_t *reply, const json_t *wanted)
{
	MEMBER_FOREACH(reading, reply, "readings")
		if (member_integer(reading, "cgroupId") == member_integer(wanted, "cgroupId"))
			return true;
	return false;
}

/* The window is the time to come: the difference of two Reads. */
static int measure_window(struct evidence *evidence, const char *cgroup, uint64_t span_ns)
{
	_cleanup_(live_profile_deinit) struct live_profile profile = LIVE_PROFILE_EMPTY;
	_cleanup_(figures_deinit) struct figures earlier = {};
	_cleanup_json_ json_t *first = NULL;
	_cleanup_json_ json_t *last = NULL;
	int status = start_measuring(evidence, cgroup, &profile, &first);
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (status == EXIT_SUCCESS)
		status = wait_for_span(span_ns);
	if (status == EXIT_SUCCESS)
		status = read_totals(evidence->invocation, evidence->subject.argument, &last);
	if (status == EXIT_SUCCESS)
		status = subject_take_readings(&evidence->subject, last, cgroup);
	if (status != EXIT_SUCCESS)
		return status;

	/* A cgroup that has ended meanwhile has its final totals, and its successor is left out. */
	for (size_t i = member_size(last, "readings"); i-- > 0;)
		if (!has_cgroup(first, member_item(last, "readings", i)))
			json_array_remove(json_object_get(last, "readings"), i);
	if (member_size(last, "readings") == 0 || waits_since(last) != waits_since(first))
		return output_failure(
			"pmud has restarted or stopped counting %s meanwhile; try again",
			evidence->subject.path);

	figures_init(&earlier);
	if (figures_take_readings(&earlier, first, evidence->subject.path) < 0 ||
	    figures_take_readings(&evidence->window, last, evidence->subject.path) < 0)
		return output_failure("out of memory");
	figures_subtract(&evidence->window, &earlier);
	evidence->window.elapsed_ns = (double)(clock_now_ns(CLOCK_MONOTONIC) - began_ns);
	evidence->is_current = true;
	return EXIT_SUCCESS;
}

static struct history_request request_for(const struct evidence *evidence, const char *cgroup,
                                          struct time_window window)
{
	struct history_request request = history_request_from(evidence->invocation, cgroup);
	const uint64_t to_ns = window.to_ns > 0 ? window.to_ns : clock_now_ns(CLOCK_REALTIME);
	const uint64_t step_ns = (to_ns - MIN(window.from_ns, to_ns)) / INTERVALS_MAX;

	request.window = window;
	request.intervals_max = INTERVALS_MAX;
	/* The history's own choice is a second at least, which would blur a short window. */
	if (step_ns < NS_PER_S / 2)
		request.step_ns = step_ns;
	request.with_waits = true;
	return request;
}

static int append_interval(void *intervals, const struct pmud_snapshot *interval)
{
	return json_array_append_new(intervals, snapshot_to_json(interval)) < 0 ? -ENOMEM : 0;
}

/* *ret is an array, which the caller owns even on failure. */
static int ask_for_intervals(const struct history_request *request, json_t **ret,
                             struct history_answer *answer, struct pmud_error *error)
{
	*ret = json_array();
	return history_ask(request, append_interval, *ret, answer, error);
}

/* The part of an interval that is within the window, from 0 to 1. */
static double overlap_of(const json_t *interval, const struct time_window *window)
{
	const int64_t from_ns = member_integer(interval, "fromNs");
	const int64_t to_ns = member_integer(interval, "timeNs");
	const int64_t end_ns = window->to_ns > 0 ? MIN(to_ns, (int64_t)window->to_ns) : to_ns;

	return (double)(end_ns - MAX(from_ns, (int64_t)window->from_ns)) /
	       (double)(to_ns - from_ns);
}

/* Adds up the intervals. One that lies mostly outside the window would only blur it. */
static int sum_window(struct evidence *evidence, const json_t *intervals,
                      const struct time_window *window)
{
	double overlap_min = 0;

	for (size_t i = 0; i < json_array_size(intervals); i++)
		if (member_size(json_array_get(intervals, i), "readings") > 0)
			overlap_min =
				MAX(overlap_min, overlap_of(json_array_get(intervals, i), window));
	overlap_min = MIN(overlap_min, 0.5);

	for (size_t i = 0; i < json_array_size(intervals); i++) {
		_cleanup_(figures_deinit) struct figures figures = {};
		const json_t *interval = json_array_get(intervals, i);

		figures_init(&figures);
		if (overlap_of(interval, window) < overlap_min)
			continue;

		const int r = figures_take_readings(&figures, interval, evidence->subject.path);

		if (r < 0 || (r > 0 && figures_add(&evidence->window, &figures) < 0))
			return -ENOMEM;
	}
	return 0;
}

static void note_history(struct evidence *evidence, const struct history_answer *answer,
                         const struct time_window *asked)
{
	const struct figures *window = &evidence->window;
	const double length_ns = (double)(window->to_ns - window->from_ns);

	for (size_t i = 0; i < answer->notes.count; i++)
		evidence_note(evidence, "%s", answer->notes.items[i]);
	if (window->elapsed_ns < 0.9 * length_ns)
		evidence_note(evidence, "Only %s of this window was recorded.",
		              number_duration(window->elapsed_ns).text);
	if (asked->from_ns > window->from_ns &&
	    (double)(asked->from_ns - window->from_ns) > length_ns / 4)
		evidence_note(evidence,
		              "The history has no finer steps here, so the window begins %s "
		              "earlier than was asked.",
		              number_duration((double)(asked->from_ns - window->from_ns)).text);
}

/* The window is in the history. Returns the exit status, or a negative errno with a message. */
static int recall_window(struct evidence *evidence, const char *cgroup, struct time_window window,
                         struct pmud_error *error)
{
	const struct history_request request = request_for(evidence, cgroup, window);
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	_cleanup_json_ json_t *intervals = NULL;
	const int r = ask_for_intervals(&request, &intervals, &answer, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < json_array_size(intervals); i++)
		if (subject_take_readings(&evidence->subject, json_array_get(intervals, i),
		                          cgroup) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	if (!evidence->subject.path)
		return history_explain_empty(&request, &answer, error);
	if (sum_window(evidence, intervals, &window) < 0)
		return output_failure("out of memory");
	note_history(evidence, &answer, &window);
	evidence->is_current = window.to_ns == 0 && !request.input;
	return EXIT_SUCCESS;
}

static int gather_window(struct evidence *evidence, const char *cgroup)
{
	const struct invocation *invocation = evidence->invocation;
	const bool is_given = time_window_is_given(&invocation->window) || invocation->input;
	struct time_window window =
		is_given ? invocation->window : time_window_last(DEFAULT_WINDOW_NS);
	struct pmud_error error;

	if (invocation->for_ns > 0)
		return measure_window(evidence, cgroup, invocation->for_ns);
	if (window.from_ns == 0 && window.to_ns > DEFAULT_WINDOW_NS)
		window.from_ns = window.to_ns - DEFAULT_WINDOW_NS;

	const int r = recall_window(evidence, cgroup, window, &error);

	if (r >= 0)
		return r;
	if (!is_given)
		return measure_window(evidence, cgroup, DEFAULT_MEASURE_NS);
	return output_failure("%s%s", error.message,
	                      r == -ENOMEDIUM ? "; --for measures the time to come" : "");
}

/* Steps that suit an hour would leave a young cgroup too few intervals to tell what is usual. */
static int ask_for_past(const struct evidence *evidence, json_t **ret, struct pmud_error *error)
{
	const struct figures *window = &evidence->window;
	const uint64_t span_ns = MAX(PAST_NS, PAST_WINDOWS * (window->to_ns - window->from_ns));
	struct time_window past = { window->from_ns - MIN(span_ns, window->from_ns - 1),
		                    window->from_ns, 0 };
	struct history_request request = request_for(evidence, evidence->subject.argument, past);
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	_cleanup_(history_answer_deinit) struct history_answer finer = {};
	const int r = ask_for_intervals(&request, ret, &answer, error);
	size_t first = 0;

	while (first < json_array_size(*ret) &&
	       member_size(json_array_get(*ret, first), "readings") == 0)
		first++;
	if (r < 0 || first == json_array_size(*ret) ||
	    json_array_size(*ret) - first >= PAST_INTERVALS_MIN)
		return r;

	past.from_ns = (uint64_t)member_integer(json_array_get(*ret, first), "fromNs");
	if (past.from_ns >= past.to_ns)
		return r;
	request = request_for(evidence, evidence->subject.argument, past);
	json_decref(*ret);
	return ask_for_intervals(&request, ret, &finer, error);
}

static int gather_past(struct evidence *evidence)
{
	const struct figures *window = &evidence->window;
	_cleanup_json_ json_t *intervals = NULL;
	struct pmud_error error;

	if (ask_for_past(evidence, &intervals, &error) < 0) {
		evidence_note(evidence,
		              "There is no past to compare with, so more work would not show: %s.",
		              error.message);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < json_array_size(intervals); i++)
		if (subject_take_readings(&evidence->subject, json_array_get(intervals, i),
		                          evidence->subject.argument) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	if (past_init(&evidence->past, intervals, evidence->subject.path, window) < 0)
		return output_failure("out of memory");
	if (evidence->past.count == 0)
		evidence_note(evidence,
		              "It has no past before this window to compare with, so more "
		              "work would not show.");
	return EXIT_SUCCESS;
}

static void note_missing_figures(struct evidence *evidence)
{
	const double *values = evidence->window.values;
	const double unknown_ns = figures_unexplained_ns(&evidence->window);

	if (isnan(values[FIGURE_CPU_CLOCK]))
		evidence_note(evidence, "Running time: no profile counted cpu-clock.");
	if (isnan(values[FIGURE_RUN_DELAY]))
		evidence_note(evidence, "Behind whom it waited, stolen time and locks: that takes "
		                        "run-delay, and the shared back end.");
	if (unknown_ns > 0)
		evidence_note(evidence, "The cause of %s of its waiting for a CPU.",
		              number_duration(unknown_ns).text);
	if (isnan(values[FIGURE_CYCLES] + values[FIGURE_INSTRUCTIONS]))
		evidence_note(evidence,
		              "IPC: cycles and instructions were not counted, so code that ran "
		              "more slowly looks like more work.");
	if (evidence->window.is_partial)
		evidence_note(evidence, "Some of the window: its counters are partial.");
}

int evidence_gather(struct evidence *evidence, const struct invocation *invocation,
                    const char *cgroup)
{
	evidence->invocation = invocation;
	subject_init(&evidence->subject, cgroup);
	figures_init(&evidence->window);

	const int status = gather_window(evidence, cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	if (!(evidence->window.elapsed_ns > 0))
		return output_failure("pmud's answer covers no time");
	note_missing_figures(evidence);
	return gather_past(evidence);
}
