/* pmuctl history: prints the counters' past as charts, as CSV or as JSON. */
#include "cli/common/output.h"
#include "cli/common/reading-csv.h"
#include "cli/common/verb.h"
#include "cli/history/chart-page.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"

#define WINDOW_DEFAULT_NS (3600 * NS_PER_S)

struct history_run {
	const struct invocation *invocation;
	struct history_request request;
	/* For charts. CSV and JSON are printed as they come, and use only its answer. */
	struct series_set set;
	uint64_t n_printed;
};

static void history_run_deinit(struct history_run *run)
{
	series_set_deinit(&run->set);
}

static void remove_unchosen(const struct invocation *invocation, json_t *items, const char *key)
{
	for (size_t i = json_array_size(items); i-- > 0;)
		if (!series_name_is_chosen(&invocation->events,
		                           member_string(json_array_get(items, i), key)))
			json_array_remove(items, i);
}

/* The usual interval is printed as it came. Parsing it again would take most of the time. */
static int print_json_interval(const struct invocation *invocation,
                               const struct pmud_snapshot *interval)
{
	if (interval->n_replies == 1 && invocation->events.count == 0) {
		output_json_part(interval->replies[0].json);
		return 0;
	}

	_cleanup_json_ json_t *json = snapshot_to_json(interval);

	MEMBER_FOREACH(reading, json, "readings") {
		remove_unchosen(invocation, json_object_get(reading, "counters"), "event");
		remove_unchosen(invocation, json_object_get(reading, "metrics"), "name");
	}

	_cleanup_free_ char *text = json_dumps(json, JSON_COMPACT);

	if (text)
		output_json_part(text);
	return text ? 0 : -ENOMEM;
}

static void begin_output(const struct invocation *invocation)
{
	if (invocation->csv)
		reading_csv_print_heading();
	else
		fputs("{\"intervals\":[", stdout);
}

static int print_interval(void *userdata, const struct pmud_snapshot *interval)
{
	struct history_run *run = userdata;
	const struct invocation *invocation = run->invocation;

	if (ferror(stdout))
		return -EPIPE;
	if (run->n_printed++ == 0)
		begin_output(invocation);
	else if (invocation->json)
		putchar(',');
	if (invocation->json)
		return print_json_interval(invocation, interval);
	return reading_csv_print(interval, series_name_is_chosen, &invocation->events) ==
	                       EXIT_SUCCESS
	               ? 0
	               : -ENOMEM;
}

static int end_output(const struct history_run *run)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const struct text_list *notes = &run->set.answer.notes;

	if (run->n_printed == 0)
		begin_output(run->invocation);
	if (run->invocation->csv) {
		for (size_t i = 0; i < notes->count; i++)
			output_message("%s", notes->items[i]);
		return EXIT_SUCCESS;
	}
	json_end_array(&out);
	json_begin_array(&out, "notes");
	for (size_t i = 0; i < notes->count; i++)
		json_write_string(&out, NULL, notes->items[i]);
	json_end_array(&out);
	json_end_object(&out);
	return output_json_text(&out);
}

static int ask(struct history_run *run, struct pmud_error *error)
{
	struct history_request *request = &run->request;

	if (run->invocation->json || run->invocation->csv)
		return history_ask(request, print_interval, run, &run->set.answer, error);

	const size_t columns = chart_page_columns();

	request->intervals_max = columns;

	const int r =
		series_set_load(&run->set, request, request->step_ns > 0 ? 2 * columns : 0, error);

	if (r != -E2BIG || request->step_ns == 0)
		return r;
	output_message(
		"so many steps do not fit on the screen; --csv and --json have each of them");
	request->step_ns = 0;
	return series_set_load(&run->set, request, 0, error);
}

/* The default is the last hour. A file is shown whole, and so is a cgroup that ended before that.
 */
static int ask_with_default_window(struct history_run *run, struct pmud_error *error)
{
	struct time_window *window = &run->request.window;
	const struct history_answer *answer = &run->set.answer;

	if (window->from_ns > 0 || run->request.input)
		return ask(run, error);

	const uint64_t to_ns = window->to_ns ?: clock_now_ns(CLOCK_REALTIME);

	window->from_ns = to_ns - MIN(WINDOW_DEFAULT_NS, to_ns);

	const int r = ask(run, error);

	if (r < 0 || answer->n_readings > 0 || !answer->is_known ||
	    answer->oldest_ns >= window->from_ns)
		return r;
	window->from_ns = 0;
	return ask(run, error);
}

static int run_history(const struct invocation *invocation)
{
	_cleanup_(history_run_deinit) struct history_run run = { .invocation = invocation };
	const char *cgroup = NULL;
	struct pmud_error error;
	const int status = invocation_cgroup(invocation, &cgroup);

	if (status != EXIT_SUCCESS)
		return status;
	run.request = history_request_from(invocation, cgroup);

	int r = ask_with_default_window(&run, &error);

	if (r < 0)
		return ferror(stdout) ? EXIT_FAILURE : output_failure("%s", error.message);
	if (run.set.answer.n_readings == 0) {
		r = history_explain_empty(&run.request, &run.set.answer, &error);
		output_message("%s", error.message);
	}
	if (r == -ERANGE)
		return EXIT_FAILURE;
	if (invocation->json || invocation->csv)
		return end_output(&run);
	if (run.set.series.count == 0)
		return EXIT_SUCCESS;
	if (series_set_check_names(&run.set, &invocation->events, &error) < 0)
		return output_misuse("%s", error.message);
	return chart_page_print(&run.set, invocation, &invocation->window);
}

const struct verb history_verb = {
	.name = "history",
	.synopsis = "[CGROUP | DEVICE]",
	.summary = "draw the counters and metrics of the last hour, or of any time",
	.examples = "pmuctl history nginx.service\n"
		    "pmuctl history --since 'yesterday 22:00' --until 06:00 --event run-delay\n"
		    "pmuctl history nginx.service --since 7d --step 1h --csv >week.csv\n"
		    "pmuctl history --input incident.history",
	.options = OPTION_PROFILE | OPTION_INPUT | OPTION_SINCE | OPTION_STEP | OPTION_SERIES |
	           OPTION_LIMIT | OPTION_CSV,
	.arguments_max = 1,
	.run = run_history,
};
