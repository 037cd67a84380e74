#include "cli/common/readings.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/client/snapshot.h"
#include "lib/config/pattern.h"

#include <math.h>

enum {
	NOTES_MAX = 32
};

struct printer {
	struct table table;
	/* Each reason once. Rows refer to them by number. */
	struct text_list notes;
	/* 0 for totals. */
	double seconds;
	bool with_place;
	bool with_profile;
};

static void printer_deinit(struct printer *printer)
{
	table_deinit(&printer->table);
	text_list_deinit(&printer->notes);
}

struct time_of_day readings_time_of_day(int64_t realtime_ns)
{
	const time_t seconds = (time_t)(realtime_ns / (int64_t)NS_PER_S);
	struct time_of_day result = {};
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), "%T", &local);
	return result;
}

/* Every row names its cgroup, so that grep and sort work on the table. */
static void add_place(struct printer *printer, const struct pmud_reading *reading)
{
	const char *place = reading->cgroup ? reading->cgroup : reading->device;

	table_add_name(&printer->table, printer->with_place ? place : "", reading->gone);
	table_add(&printer->table, "%s", printer->with_profile ? reading->profile : "");
	table_add(&printer->table, "%s",
	          reading->cpu == PMUD_UNKNOWN ? "" : number_exact((uint64_t)reading->cpu).text);
}

static void add_quantity(struct printer *printer, const char *unit, double quantity)
{
	if (unit && text_equal(unit, "ns"))
		table_add(&printer->table, "%s", number_duration(quantity).text);
	else
		table_add(&printer->table, "%s%s%s", number_short(quantity).text, unit ? " " : "",
		          unit ? unit : "");
}

static void add_state(struct printer *printer, const struct pmud_counter *counter)
{
	const char *state = pmud_state_name(counter->state);
	struct text_list *notes = &printer->notes;
	size_t note = 0;

	if (counter->state == PMUD_STATE_ESTIMATED && counter->running_ns < counter->enabled_ns) {
		table_add(&printer->table, "%s (ran %.0f%%)", state,
		          100 * (double)counter->running_ns / (double)counter->enabled_ns);
		return;
	}
	while (counter->reason && note < notes->count &&
	       !text_equal(notes->items[note], counter->reason))
		note++;
	if (!counter->reason || note == NOTES_MAX) {
		table_add(&printer->table, "%s", state);
		return;
	}
	if (note == notes->count && text_list_add(notes, "%s", counter->reason) < 0)
		printer->table.failed = true;
	table_add(&printer->table, "%s [%zu]", state, note + 1);
}

static double seconds_of(const struct pmud_counter *counter, double interval_seconds)
{
	/* Only an RDMA counter has times and no start. */
	return counter->since_ns == PMUD_UNKNOWN && counter->enabled_ns > 0
	               ? (double)counter->enabled_ns / 1e9
	               : interval_seconds;
}

static void add_counter(struct printer *printer, const struct pmud_counter *counter)
{
	const double quantity = (double)counter->value * counter->scale;

	table_add(&printer->table, "%s", counter->event);
	if (counter->value == PMUD_UNKNOWN)
		table_add(&printer->table, "-");
	else if (counter->unit || counter->scale != 1)
		add_quantity(printer, counter->unit, quantity);
	else
		table_add(&printer->table, "%s", number_exact((uint64_t)counter->value).text);

	if (printer->seconds == 0)
		table_add(&printer->table, "%s", "");
	else if (counter->value == PMUD_UNKNOWN)
		table_add(&printer->table, "-");
	else
		add_quantity(printer, counter->unit,
		             quantity / seconds_of(counter, printer->seconds));
	add_state(printer, counter);
}

static void add_reading(struct printer *printer, const struct pmud_reading *reading)
{
	for (size_t i = 0; pmud_reading_counter(reading, i); i++) {
		add_place(printer, reading);
		add_counter(printer, pmud_reading_counter(reading, i));
	}
	for (size_t i = 0; pmud_reading_metric(reading, i); i++) {
		const struct pmud_metric *metric = pmud_reading_metric(reading, i);

		add_place(printer, reading);
		table_add(&printer->table, "%s", metric->name);
		if (isnan(metric->value))
			table_add(&printer->table, "-");
		else
			add_quantity(printer, metric->unit, metric->value * metric->scale);
		table_add(&printer->table, "%s", "");
		if (metric->since_ns == PMUD_UNKNOWN)
			table_add(&printer->table, "metric");
		else
			table_add(&printer->table, "metric, since %s",
			          readings_time_of_day(metric->since_ns).text);
	}
}

static int print(const struct pmud_snapshot *snapshot, bool with_place, bool with_profile)
{
	_cleanup_(printer_deinit) struct printer printer = { .table.alignment = "wlrlrrl",
		                                             .with_place = with_place,
		                                             .with_profile = with_profile };
	bool has_devices = false;

	if (pmud_snapshot_elapsed_ns(snapshot) > 0)
		printer.seconds = (double)pmud_snapshot_elapsed_ns(snapshot) / 1e9;

	for (size_t i = 0; pmud_snapshot_reading(snapshot, i); i++)
		has_devices |= pmud_snapshot_reading(snapshot, i)->device != NULL;
	table_add_cells(&printer.table, has_devices ? "CGROUP OR DEVICE" : "CGROUP");
	table_add_cells(&printer.table, "PROFILE\tCPU\tEVENT\tVALUE\tPER SECOND\tSTATE");
	for (size_t i = 0; pmud_snapshot_reading(snapshot, i); i++)
		add_reading(&printer, pmud_snapshot_reading(snapshot, i));

	const int status = table_print(&printer.table, true);

	if (printer.notes.count > 0)
		putchar('\n');
	for (size_t i = 0; i < printer.notes.count; i++)
		output_line(stdout, "[%zu] %s", i + 1, printer.notes.items[i]);
	return status;
}

int readings_print(const struct pmud_snapshot *snapshot)
{
	return print(snapshot, true, true);
}

int readings_print_alone(const struct pmud_snapshot *snapshot, bool with_place)
{
	return print(snapshot, with_place, false);
}

int readings_print_json(const struct pmud_snapshot *snapshot)
{
	_cleanup_json_ json_t *json = snapshot_to_json(snapshot);

	return output_json(json);
}

/* NULL for a profile that runs. */
static const char *why_idle(const json_t *profile)
{
	const char *state = member_string(profile, "state");

	if (text_equal(state, "broken"))
		return "its file has errors, which 'pmuctl status' shows";
	if (text_equal(state, "masked"))
		return "it is masked by a link to /dev/null";
	if (text_equal(state, "otherCpu"))
		return "its CPU= names other processors than this one";
	return NULL;
}

/* Returns whether the cause is that no profile in question runs for the caller, having said so. */
static bool explain_profiles(const struct invocation *invocation, bool *ret_has_devices)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *status = NULL;

	if (varlink_connect(&link, invocation->socket, NULL) < 0)
		return false;

	const int r = varlink_call(&link, "io.pmud.status.GetStatus", &status, NULL);

	if (r == -EACCES)
		output_message(
			"nothing that you may read matches; outside the group pmud, it takes "
			"a profile that counts, and whose [Access] admits you");
	if (r < 0)
		return r == -EACCES;

	const json_t *profiles = json_object_get(status, "profiles");

	for (size_t i = 0; i < json_array_size(profiles); i++)
		*ret_has_devices |= json_array_size(json_object_get(json_array_get(profiles, i),
		                                                    "devices")) > 0;

	for (size_t i = 0; i < json_array_size(profiles); i++) {
		const json_t *profile = json_array_get(profiles, i);
		const char *cause = why_idle(profile);

		if (invocation->profile &&
		    !text_equal(invocation->profile, member_string(profile, "name")))
			continue;
		if (!cause)
			return false;
		if (invocation->profile) {
			output_message("profile %s is not running: %s", invocation->profile, cause);
			return true;
		}
	}
	if (invocation->profile)
		return false;
	output_message("no profile is running; 'pmuctl status' lists those that there are");
	return true;
}

void readings_explain_none(const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *advice = "'pmuctl status' shows what the profiles select";
	const char *profile = invocation->profile;
	bool has_devices = false;
	struct pmud_error doubt;

	if (explain_profiles(invocation, &has_devices))
		return;
	if (cgroup && pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, NULL) == 0 &&
	    pattern_find_mistake(&pattern, &doubt))
		advice = doubt.message;

	if (cgroup && has_devices && !strchr("/*?[", *cgroup))
		output_message("no counted cgroup or device matches '%s'%s%s; %s", cgroup,
		               profile ? " in profile " : "", profile ? profile : "", advice);
	else if (cgroup && profile)
		output_message("no cgroup that profile %s counts matches '%s'; %s", profile, cgroup,
		               advice);
	else if (cgroup)
		output_message("no counted cgroup matches '%s'; %s", cgroup, advice);
	else if (profile)
		output_message("profile %s counts no cgroup; %s", profile, advice);
	else
		output_message("no cgroup is counted; %s", advice);
}

int readings_cgroup_argument(const struct invocation *invocation, const char **ret)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *text = invocation->n_arguments > 0 ? invocation->arguments[0] : NULL;
	struct pmud_error error;

	if (text && pattern_init(&pattern, pattern_guess_kind(text), text, &error) < 0)
		return output_misuse("CGROUP: %s", error.message);
	*ret = text;
	return EXIT_SUCCESS;
}
