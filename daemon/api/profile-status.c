#include "daemon/api/profile-status.h"

#include "daemon/count/matching.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/format/event-json.h"

/* How many live series have one event in one state, and the path and value of the first. */
struct state_summary {
	uint64_t series;
	const char *example;
	struct counter_value count;
};

/* One event of a profile. Events of its devices share a row if they have the same name. */
struct event_row {
	const struct plan_entry *entry;
	size_t event;
	struct state_summary by_state[N_COUNTER_STATES];
};

struct event_rows {
	struct event_row *items;
	size_t count;
};

static bool selects(const struct selector *selector, const char *path)
{
	return !selector || (pattern_match(&selector->pattern, path) & PATTERN_MATCHES);
}

/* A profile that only samples has no series. selector is NULL for the whole profile. */
static uint64_t count_cgroups(const struct profile *profile, const struct selector *selector,
                              const struct status_context *context, const struct selection *own)
{
	const struct sampled_cgroup *cgroup = NULL;
	uint64_t count = 0;

	for (size_t i = 0; i < own->count; i++)
		count +=
			!own->series[i]->profile->device && selects(selector, own->series[i]->path);
	if (profile->events.count > 0)
		return count;

	TAILQ_FOREACH(cgroup, &context->sampling->filter.cgroups, link)
		count += !cgroup->missing &&
		         (match_cgroup(&profile->match, cgroup->path) & PATTERN_MATCHES) &&
		         selects(selector, cgroup->path);
	return count;
}

static void write_selectors(struct buffer *out, const struct profile *profile,
                            const struct status_context *context, const struct selection *own)
{
	const bool may_match_more =
		profile->events.count > 0 && matching_is_over_limit(context->counting);

	for (size_t i = 0; i < profile->match.n_selectors; i++) {
		const struct selector *selector = &profile->match.selectors[i];

		if (selector->key == SELECTOR_EXCLUDE)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "key", selector_key_name(selector->key));
		json_write_string(out, "pattern", selector->pattern.text);
		json_write_count(out, "line", selector->line);
		json_write_count(out, "cgroups", count_cgroups(profile, selector, context, own));
		json_write_bool(out, "mayMatchMore", may_match_more);
		json_end_object(out);
	}
}

static void write_readers(struct buffer *out, const struct access_section *access, bool groups)
{
	json_begin_array(out, groups ? "gids" : "uids");
	for (size_t i = 0; i < access->n_readers; i++)
		if (access->readers[i].is_group == groups)
			json_write_count(out, NULL, access->readers[i].id);
	json_end_array(out);
}

static void write_access(struct buffer *out, const struct access_section *access)
{
	json_begin_object(out, "access");
	write_readers(out, access, false);
	write_readers(out, access, true);
	json_write_bool(out, "self", access->self);
	json_end_object(out);
}

static void write_row(struct buffer *out, const struct event_row *row)
{
	const struct profile *profile = row->entry->profile;
	const struct pmud_event *event = &profile->events.events[row->event];
	const struct event_fit *items = row->entry->prediction.items;
	const struct event_fit *prediction = items ? &items[row->event] : &(struct event_fit){};

	json_begin_object(out, NULL);
	json_write_string(out, "name", event->name);
	json_write_bool(out, "onDevices", profile->device != NULL);
	json_write_string(out, "group", event_group_name(&profile->events, event));
	json_write_string(out, "fit", fit_kind_name(prediction->kind));
	json_write_string(out, "fitReason", prediction->reason);
	json_begin_array(out, "states");
	for (const struct state_summary *summary = row->by_state;
	     summary < row->by_state + N_COUNTER_STATES; summary++) {
		_cleanup_(buffer_deinit) struct buffer reason = {};

		if (summary->series == 0)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "state", pmud_state_name(summary->count.state));
		json_write_count(out, "cgroups", summary->series);
		json_write_path(out, "example", summary->example);
		if (!counter_state_is_complete(summary->count.state)) {
			counter_value_explain(&summary->count, event, &reason);
			json_write_string(out, "reason", buffer_text(&reason));
		}
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

static struct event_row *find_row(const struct event_rows *rows, const struct profile *profile,
                                  size_t event)
{
	/* The rows of the cgroups' events come first, in order. */
	if (!profile->device)
		return event < rows->count ? &rows->items[event] : NULL;

	for (size_t i = 0; i < rows->count; i++) {
		const struct profile *other = rows->items[i].entry->profile;

		if (other->device && text_equal(other->events.events[rows->items[i].event].name,
		                                profile->events.events[event].name))
			return &rows->items[i];
	}
	return NULL;
}

static int add_rows(struct event_rows *rows, const struct plan *plan, const struct profile *profile)
{
	const struct plan_entry *entry = plan_find(plan, profile->key);

	for (size_t i = 0; entry && entry->profile == profile && i < profile->events.count; i++) {
		if (find_row(rows, profile, i))
			continue;
		if (!ARRAY_APPEND(rows->items, rows->count))
			return -ENOMEM;
		rows->items[rows->count - 1] = (struct event_row){ .entry = entry, .event = i };
	}
	return 0;
}

static void summarize_series(const struct event_rows *rows, const struct series *series,
                             const struct totals *totals)
{
	for (size_t event = 0; event < series->profile->events.count; event++) {
		struct event_row *row = find_row(rows, series->profile, event);
		struct counter_value count;

		counter_value_of_total(&count, &totals_row(totals, 0)[event]);
		counter_value_mark_implausible(&count,
		                               series->profile->events.events[event].implausible);
		if (!row)
			continue;
		if (row->by_state[count.state].series == 0)
			row->by_state[count.state] =
				(struct state_summary){ 0, series->path, count };
		row->by_state[count.state].series++;
	}
}

/* Each device that a profile names gets a profile of its own, with the same name. */
static bool is_device_profile_of(const struct profile *candidate, const struct profile *profile)
{
	return candidate != profile && candidate->device &&
	       text_equal(candidate->name, profile->name);
}

static int write_events(struct buffer *out, const struct profile *profile,
                        const struct counting *counting, const struct selection *own)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	struct event_rows rows = {};
	int r = add_rows(&rows, &counting->plan, profile);

	for (size_t i = 0; r >= 0 && i < counting->plan.count; i++)
		if (is_device_profile_of(counting->plan.items[i].profile, profile))
			r = add_rows(&rows, &counting->plan, counting->plan.items[i].profile);
	for (size_t i = 0; r >= 0 && i < own->count; i++) {
		r = series_totals(own->series[i], &counting->cpus, false, &totals);
		if (r >= 0)
			summarize_series(&rows, own->series[i], &totals);
	}
	for (size_t i = 0; r >= 0 && i < rows.count; i++)
		if (!rows.items[i].entry->profile->events.events[rows.items[i].event].hidden)
			write_row(out, &rows.items[i]);
	free(rows.items);
	return r;
}

static int select_series_of(const struct profile *profile, const struct selection *all,
                            struct selection *ret)
{
	for (size_t i = 0; profile && i < all->count; i++) {
		const struct profile *other = all->series[i]->profile;

		if (series_is_gone(all->series[i]) ||
		    (other != profile && !is_device_profile_of(other, profile)))
			continue;
		if (!ARRAY_APPEND(ret->series, ret->count))
			return -ENOMEM;
		ret->series[ret->count - 1] = all->series[i];
	}
	return 0;
}

int profile_status_write(struct buffer *out, const struct profile_file *file,
                         const struct status_context *context, const struct selection *all)
{
	const struct plan *plan = &context->counting->plan;
	const struct plan_entry *entry = plan_find(plan, file->name);
	_cleanup_(diagnostics_deinit) struct diagnostics unmatched = {};
	const struct profile *profile = file->profile;
	_cleanup_(selection_deinit) struct selection own = {};

	if (select_series_of(profile, all, &own) < 0)
		return -ENOMEM;

	json_begin_object(out, NULL);
	json_write_string(out, "name", file->name);
	json_write_string(out, "file", file->path);
	json_write_string(out, "state", profile_state_name(file->state));
	if (entry) {
		json_write_string(out, "backend", backend_choice_name(entry->backend));
		json_write_string(out, "backendReason", entry->reason);
	}
	json_write_count(out, "cgroups", profile ? count_cgroups(profile, NULL, context, &own) : 0);

	json_begin_array(out, "devices");
	for (size_t i = 0; profile && i < plan->count; i++)
		if (is_device_profile_of(plan->items[i].profile, profile))
			json_write_string(out, NULL, plan->items[i].profile->device);
	json_end_array(out);

	json_begin_array(out, "selectors");
	if (profile)
		write_selectors(out, profile, context, &own);
	json_end_array(out);

	if (profile)
		write_access(out, &profile->access);

	json_begin_array(out, "events");
	if (profile && write_events(out, profile, context->counting, &own) < 0)
		return -ENOMEM;
	json_end_array(out);

	json_begin_array(out, "problems");
	diagnostics_write_json(out, file->path, &file->diagnostics);
	if (profile)
		counting_report_profile(context->counting, profile, &unmatched);
	diagnostics_write_json(out, file->path, &unmatched);
	json_end_array(out);
	json_end_object(out);
	return 0;
}
