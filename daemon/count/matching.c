#include "daemon/count/matching.h"

#include "daemon/base/log.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/list.h"
#include "lib/perf/diagnose.h"

#include <inttypes.h>

static struct backend *backend_of(const struct counting *counting, const struct plan_entry *entry)
{
	return counting->backends[plan_backend_id(entry->profile, entry->backend)];
}

static bool is_same_fault(const struct counter_fault *a, const struct counter_fault *b)
{
	return a->cause == b->cause && a->verb == b->verb && a->code == b->code;
}

/* One message, for the event at first and for all later ones that have its fault. */
static void log_fault(struct plan_entry *entry, const struct series *series,
                      const struct raw_count *counts, size_t first)
{
	_cleanup_(buffer_deinit) struct buffer reason = {};
	const struct pmud_event_list *events = &series->profile->events;
	const struct log_fields fields = {
		.message_id = LOG_ID_COUNTER_FAULT,
		.profile = series->profile->name,
		.cgroup = series->path,
		.event = events->events[first].name,
		.code = counts[first].fault.code,
	};
	const char *separator = "; the same for ";
	struct counter_value counter;

	counter_value_of_total(&counter, &counts[first]);
	counter_value_explain(&counter, &events->events[first], &reason);
	for (size_t i = first + 1; i < events->count; i++) {
		if (events->events[i].hidden ||
		    !is_same_fault(&counts[i].fault, &counts[first].fault))
			continue;
		entry->logged[i] = counts[i].fault.cause;
		buffer_printf(&reason, "%s%s", separator, events->events[i].name);
		separator = ", ";
	}
	log_with(LOG_WARNING, &fields, "profile %s: %s", fields.profile, buffer_text(&reason));
}

void matching_log_faults(struct counting *counting, struct plan_entry *entry, struct series *series)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	const struct pmud_event_list *events = &series->profile->events;

	if (series_collect(series, &counting->cpus, false, &totals) < 0)
		return;

	for (size_t i = 0; i < events->count; i++) {
		const struct counter_fault *fault = &totals_row(&totals, 0)[i].fault;

		/*
		 * A fault without a verb is an error in the profile, which was logged with its line
		 * number on loading.
		 */
		if (!fault->verb || events->events[i].hidden || fault->cause == entry->logged[i])
			continue;
		entry->logged[i] = fault->cause;
		if (!text_equal(fault->cause, DIAGNOSE_NO_PMU)) {
			log_fault(entry, series, totals_row(&totals, 0), i);
		} else if (!counting->logged_no_pmu) {
			counting->logged_no_pmu = true;
			log_with(LOG_WARNING,
			         &(struct log_fields){ .message_id = LOG_ID_COUNTER_FAULT,
			                               .code = fault->code },
			         "this host has no hardware PMU, so only software events count");
		}
	}
}

uint32_t matching_match_path(const struct backend *backend, const char *path)
{
	const struct counting *counting = backend->host->counting;
	const struct plan *plan = &counting->plan;
	uint32_t match = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (backend_of(counting, &plan->items[i]) == backend)
			match |= match_cgroup(&plan->items[i].profile->match, path);
	return match & PATTERN_AWAITS_NAME ? match | PATTERN_MATCHES : match;
}

/* A device that has come back continues from its final totals. */
static int attach_series(struct counting *counting, struct series *series, struct backend *backend,
                         uint64_t created_ns)
{
	struct series *gone = backend->ops->plan_devices
	                              ? registry_find_gone(&counting->registry, series->profile)
	                              : NULL;

	if (!gone)
		return persist_attach(&counting->persist, series, backend, created_ns);

	const struct resume_point from = { &gone->final,
		                           clock_now_ns(CLOCK_MONOTONIC) - gone->final.read_ns };
	const int r = series_attach(series, backend, 0, &from);

	if (r >= 0)
		registry_drop(&counting->registry, gone);
	return r;
}

static int add_series(struct counting *counting, struct plan_entry *entry,
                      const struct cgroup_identity *cgroup, bool awaits_name)
{
	_cleanup_(series_freep) struct series *series = NULL;
	int r = series_new(entry->profile, cgroup, &series);

	if (r >= 0)
		r = attach_series(counting, series, backend_of(counting, entry),
		                  cgroup->created_ns);
	if (r >= 0)
		r = registry_add(&counting->registry, series);
	if (r < 0)
		return r;

	registry_set_awaits_name(&counting->registry, series, awaits_name);
	log_with(LOG_DEBUG,
	         &(struct log_fields){ .profile = entry->profile->name, .cgroup = cgroup->path },
	         "profile %s counts %s", entry->profile->name,
	         escape_path_label(cgroup->path).text);
	matching_log_faults(counting, entry, TAKE(series));
	return 0;
}

bool matching_is_over_limit(const struct counting *counting)
{
	return counting->limit_message.message[0] != '\0';
}

static void report_over_limit(struct counting *counting, const char *path)
{
	if (matching_is_over_limit(counting))
		return;
	error_format(&counting->limit_message,
	             "more cgroups match than MaxCGroups=%" PRIu32
	             " allows, so %.200s and any others past it are not counted; raise it",
	             counting->settings.max_cgroups, escape_path_label(path).text);
	log_warning("%s", counting->limit_message.message);
}

/* At MaxCGroups=, a cgroup takes the slot of one whose subtree has more than its share. */
static bool make_room(struct counting *counting, const struct cgroup_identity *cgroup)
{
	struct registry *registry = &counting->registry;

	if (id_map_count(&registry->by_cgroup) < counting->settings.max_cgroups ||
	    id_map_get(&registry->by_cgroup, cgroup->id))
		return true;

	const struct series *victim = fair_share_victim_for(&registry->live_share, cgroup->path);

	report_over_limit(counting, victim ? victim->path : cgroup->path);
	if (victim)
		registry_drop_cgroup(registry, victim->cgroup_id);
	return victim != NULL;
}

static bool counts_waits(const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (event_list_has_run_delay(&plan->items[i].profile->events))
			return true;
	return false;
}

void matching_cgroup_found(struct backend *backend, const struct cgroup_identity *cgroup)
{
	struct counting *counting = backend->host->counting;
	const struct plan *plan = &counting->plan;

	if ((counting->saved_first || counting->persist.resuming) && cgroup->created_ns == 0 &&
	    !id_map_get(&counting->persist.saved.by_cgroup, cgroup->id))
		return;
	for (struct plan_entry *entry = plan->items; entry < plan->items + plan->count; entry++) {
		if (backend_of(counting, entry) != backend ||
		    registry_has(&counting->registry, cgroup->id, entry->profile))
			continue;

		const uint32_t match = match_cgroup(&entry->profile->match, cgroup->path);

		if ((match & (PATTERN_MATCHES | PATTERN_AWAITS_NAME)) &&
		    make_room(counting, cgroup) &&
		    add_series(counting, entry, cgroup, match & PATTERN_AWAITS_NAME) == -ENOMEM)
			counting->short_of_memory = true;
	}

	/* Counted or not, it may have to be named as the neighbour that another has waited behind.
	 */
	if (counts_waits(plan))
		name_table_get(counting->registry.names, cgroup->path);
}

void matching_cgroup_removed(struct backend *backend, uint64_t cgroup_id)
{
	struct counting *counting = backend->host->counting;

	for (struct series *series = id_map_get(&counting->registry.by_cgroup, cgroup_id),
	                   *next = NULL;
	     series; series = next) {
		next = series->next_in_cgroup;
		if (series->meter->backend == backend)
			registry_end(&counting->registry, series);
	}
	registry_expire(&counting->registry, counting->settings.keep_gone_ns);
}

static void scan_devices(struct counting *counting)
{
	const struct plan *plan = &counting->plan;

	for (size_t i = 0; i < plan->count; i++) {
		const struct profile *profile = plan->items[i].profile;
		const struct cgroup_identity identity = { profile->device, SERIES_DEVICE_ID, 0 };

		if (profile->device && !registry_has(&counting->registry, identity.id, profile) &&
		    add_series(counting, &plan->items[i], &identity, false) < 0)
			counting->short_of_memory = true;
	}
}

bool matching_plan_devices(struct backend *backend, bool force)
{
	return backend->ops->plan_devices &&
	       backend->ops->plan_devices(backend, &backend->host->counting->plan, force);
}

void matching_follow_devices(struct backend *backend)
{
	struct counting *counting = backend->host->counting;

	if (!matching_plan_devices(backend, counting->devices_stale))
		return;

	counting->devices_stale = false;
	for (struct series *series = counting->registry.devices, *next = NULL; series;
	     series = next) {
		const struct plan_entry *entry = plan_find(&counting->plan, series->profile->key);

		next = series->next_in_cgroup;
		if (series->meter->backend != backend)
			continue;
		if (!entry)
			registry_end(&counting->registry, series);
		else if (series_set_profile(series, entry->profile) < 0)
			counting->devices_stale = true;
	}
	scan_devices(counting);
}

static void scan_backends(struct counting *counting)
{
	for (size_t i = 0; i < BACKEND_ID_COUNT; i++)
		if (counting->backends[i]->ops->scan)
			counting->backends[i]->ops->scan(counting->backends[i]);
}

void matching_scan(struct counting *counting)
{
	counting->limit_message.message[0] = '\0';
	counting->short_of_memory = false;

	/* The cgroups that were counted before a restart come first, so they keep their slots. */
	if (counting->persist.restoring && counting->persist.saved.count > 0) {
		counting->saved_first = true;
		scan_backends(counting);
		counting->saved_first = false;
	}
	scan_backends(counting);
	scan_devices(counting);
}

/* Whether the plan would count a device that has gone, if it came back. */
static bool may_return(const struct counting *counting, const struct profile *profile)
{
	const struct backend_ops *ops =
		counting->backends[plan_backend_id(profile, BACKEND_KERNEL)]->ops;

	return ops->selects_device &&
	       plan_selects_device(&counting->plan, ops, profile->name, profile->device);
}

/* Drops a cgroup's series unless the profile selects that cgroup, or may yet. */
static void match_again(struct counting *counting, struct series *series,
                        const struct profile *profile)
{
	const uint32_t match = match_cgroup(&profile->match, series->path);

	if (match & (PATTERN_MATCHES | PATTERN_AWAITS_NAME))
		registry_set_awaits_name(&counting->registry, series, match & PATTERN_AWAITS_NAME);
	else
		registry_drop(&counting->registry, series);
}

void matching_drop_unmatched(struct counting *counting, const struct series_list *list)
{
	TAILQ_FOREACH_SAFE(series, list, link) {
		const struct plan_entry *entry = plan_find(&counting->plan, series->profile->key);

		if (series_is_gone(series) && may_return(counting, series->profile))
			continue;
		if (!entry)
			registry_drop(&counting->registry, series);
		else if (!entry->profile->device)
			match_again(counting, series, entry->profile);
	}
}

static bool selects_by_name(const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (match_is_of_containers(&plan->items[i].profile->match))
			return true;
	return false;
}

void matching_follow_names(struct counting *counting, bool is_surprise)
{
	if (!selects_by_name(&counting->plan))
		return;
	matching_drop_unmatched(counting, &counting->registry.live);
	matching_drop_unmatched(counting, &counting->registry.gone);

	/* A cgroup whose name was pending has every series that it could need. */
	if (is_surprise)
		matching_scan(counting);
}

void matching_move_series(struct counting *counting, struct backend *to)
{
	TAILQ_FOREACH_SAFE(series, &counting->registry.live, link) {
		if (series->meter->backend == to ||
		    backend_of(counting, plan_find(&counting->plan, series->profile->key)) != to)
			continue;

		/* It fails if the cgroup has just gone. Otherwise the next scan restarts it. */
		if (series_move(series, to) < 0)
			registry_end(&counting->registry, series);
	}
}
