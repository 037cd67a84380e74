#include "cli/common/local-count.h"

#include "cli/common/output.h"
#include "cli/common/target-host.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/count/counter-json.h"
#include "lib/plan/packer.h"

#define PROFILE_NAME ".local"

static int print_diagnostics(const struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++)
		output_message("%s%s",
		               diagnostics->items[i].severity == SEVERITY_WARNING ? "warning: "
		                                                                  : "",
		               diagnostics->items[i].message);
	return diagnostics->worst == SEVERITY_WARNING ? EXIT_SUCCESS : EXIT_FAILURE;
}

int local_count_init(struct local_count *count, const struct invocation *invocation,
                     const char *text)
{
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	struct pmud_error error;

	/* Nothing else here needs descriptors, so only the kernel limits them. */
	*count = (struct local_count){
		.budget = { .limit = INT32_MAX, .shortage = FD_BUDGET_SHORTAGE "; raise ulimit -n" }
	};
	if (target_host_new_encoder(invocation, &count->encoder) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	_cleanup_(profile_unrefp) struct profile *profile =
		profile_parse_live(PROFILE_NAME, text, getpid(), count->encoder, &diagnostics);

	if (print_diagnostics(&diagnostics) != EXIT_SUCCESS || !profile)
		return EXIT_FAILURE;

	struct planner planner = target_host_planner(count->encoder);
	const int in_user_mode = user_mode_is_required(&error);

	if (in_user_mode < 0)
		return output_failure("%s", error.message);
	planner_run_self_test(&planner);
	if (packer_arrange(&planner, profile) == -ENOMEM)
		return output_failure("out of memory");
	if (in_user_mode > 0)
		user_mode_narrow(&count->user_mode, profile, count->encoder->pmus);
	count->to_rename = count->user_mode;
	count->profile = TAKE(profile);
	return EXIT_SUCCESS;
}

void local_count_deinit(struct local_count *count)
{
	command_counters_deinit(&count->counters);
	profile_unref(count->profile);
	pmud_encoder_free(count->encoder);
}

/* An event that does not open keeps the name by which it was asked for. */
static int rename_narrowed(struct local_count *count)
{
	struct pmud_event_list *events = &count->profile->events;

	for (size_t i = 0; i < events->count; i++) {
		if (!count->to_rename.narrowed[i] ||
		    command_counters_total(&count->counters, i, false).since_ns == 0)
			continue;
		count->to_rename.narrowed[i] = false;
		if (user_mode_rename(events, i) < 0)
			return output_failure("out of memory");
		if (!count->has_said_user_mode)
			output_message(
				"counting user mode only (:u), as kernel.perf_event_paranoid "
				"demands; run as root to count the kernel too");
		count->has_said_user_mode = true;
	}
	return EXIT_SUCCESS;
}

int local_count_restart(struct local_count *count)
{
	command_counters_deinit(&count->counters);

	const int r = command_counters_init(&count->counters, count->profile, count->encoder->sysfs,
	                                    &count->budget, false);

	count->opened_ns = clock_now_ns(CLOCK_MONOTONIC);
	return r < 0 ? output_failure("cannot open the counters: %s", strerror(-r))
	             : rename_narrowed(count);
}

static void write_counter(struct buffer *out, const struct counter_value *value,
                          const struct pmud_event *event)
{
	_cleanup_(buffer_deinit) struct buffer reason = {};
	struct last_times times = {};

	json_begin_object(out, NULL);
	json_write_string(out, "event", event->name);

	char *cursor = buffer_room(out, COUNTER_SIZE_MAX);

	if (cursor)
		buffer_commit(out, put_counter(cursor, value, &times));
	counter_json_write_unit(out, event->scale, event->unit);
	if (!counter_state_is_complete(value->state)) {
		counter_value_explain(value, event, &reason);
		json_write_string(out, "reason", buffer_text(&reason));
	}
	json_end_object(out);
	out->failed |= reason.failed;
}

static void write_metrics(struct buffer *out, const struct local_count *count, const double *inputs)
{
	const struct profile *profile = count->profile;
	const struct expression_span span = {
		(double)(clock_now_ns(CLOCK_MONOTONIC) - count->opened_ns) / (double)NS_PER_S,
		(double)sysconf(_SC_NPROCESSORS_ONLN),
	};

	json_begin_array(out, "metrics");
	for (const struct metric *metric = profile->metrics;
	     metric < profile->metrics + profile->n_metrics; metric++) {
		json_begin_object(out, NULL);
		json_write_string(out, "name", metric->name);
		json_write_float(out, "value",
		                 user_mode_spoils_metric(&count->user_mode, profile, metric)
		                         ? (double)NAN
		                         : metric_evaluate(metric, inputs, &span));
		counter_json_write_unit(out, metric->scale, metric->unit);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_reading(struct buffer *out, const struct local_count *count)
{
	const struct profile *profile = count->profile;
	double inputs[SYNTAX_EVENTS_MAX];

	json_begin_object(out, NULL);
	json_write_string(out, "profile", profile->name);
	json_write_string(out, "device", profile->device);
	json_begin_array(out, "counters");
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct pmud_event *event = &profile->events.events[i];
		const struct raw_count total = command_counters_total(&count->counters, i, false);
		struct counter_value value;

		counter_value_of_total(&value, &total);
		counter_value_mark_implausible(&value, event->implausible);
		inputs[i] = counter_value_metric_input(&value, event);
		if (!event->hidden)
			write_counter(out, &value, event);
	}
	json_end_array(out);
	if (profile->n_metrics > 0)
		write_metrics(out, count, inputs);
	json_end_object(out);
}

int local_count_read(struct local_count *count, struct pmud_snapshot **ret)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = snapshot_new();
	_cleanup_(json_reader_deinit) struct json_reader reader = {};
	_cleanup_(buffer_deinit) struct buffer json = {};

	command_counters_read(&count->counters);
	json_begin_object(&json, NULL);
	json_write_count(&json, "timeNs", clock_now_ns(CLOCK_REALTIME));
	json_begin_array(&json, "readings");
	if (count->profile->events.count > 0)
		write_reading(&json, count);
	json_end_array(&json);
	json_end_object(&json);
	if (!snapshot || json.failed)
		return output_failure("out of memory");

	json_reader_init(&reader, buffer_text(&json), json.length);
	snapshot_add_reply(snapshot, &reader);
	if (json_reader_finish(&reader) < 0)
		return output_failure("out of memory");
	*ret = TAKE(snapshot);
	return EXIT_SUCCESS;
}
