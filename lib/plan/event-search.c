#include "lib/plan/event-search.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/event/catalog.h"
#include "lib/metric/compiler.h"
#include "lib/metric/intel.h"
#include "lib/metric/preset.h"
#include "lib/plan/counter-model.h"

#include <ctype.h>
#include <fnmatch.h>

/* One name, from the first source that has it. */
struct search_entry {
	char *name;
	char *description;
	struct text_list pmus;
	enum event_source source;
	bool deprecated;
};

struct event_search {
	const struct planner *planner;
	const char *pattern;
	struct constants constants;
	struct search_entry *entries;
	size_t count;
	/* Maps a normalised name (lower case, with '.' for ':') to the index of its entry. */
	json_t *index;
};

/* Whether this host can count something. */
struct countability {
	enum {
		COUNTABLE,
		COUNTABLE_UNKNOWN,
		NOT_COUNTABLE
	} kind;
	struct pmud_error reason;
};

static void search_deinit(struct event_search *search)
{
	for (size_t i = 0; i < search->count; i++) {
		free(search->entries[i].name);
		free(search->entries[i].description);
		text_list_deinit(&search->entries[i].pmus);
	}
	free(search->entries);
	json_decref(search->index);
}

static bool matches(const char *pattern, const char *name, const char *pmu, const char *description)
{
	char copy[SEARCH_PATTERN_MAX + 1];

	snprintf(copy, sizeof(copy), "%s", pattern);
	for (char *rest = copy, *word = NULL; (word = strsep(&rest, TEXT_SPACE));) {
		if (strpbrk(word, "*?[")
		            ? fnmatch(word, name, FNM_CASEFOLD) != 0
		            : !strcasestr(name, word) && !strcasestr(description, word) &&
		                      !text_equal_fold(pmu, word))
			return false;
	}
	return true;
}

static struct search_entry *entry_for(struct event_search *search,
                                      const struct catalog_entry *listed)
{
	_cleanup_free_ char *key = strdup(listed->name);

	/* libpfm4's A:B is Intel's A.B. */
	for (char *p = key; p && *p != '\0'; p++)
		*p = (char)(*p == ':' ? '.' : tolower((uint8_t)*p));

	const json_t *known = key ? json_object_get(search->index, key) : NULL;

	if (known)
		return &search->entries[json_integer_value(known)];
	if (!key || json_object_set_new_nocheck(search->index, key,
	                                        json_integer((json_int_t)search->count)) < 0)
		return NULL;

	struct search_entry *entry = ARRAY_APPEND(search->entries, search->count);

	if (entry)
		*entry = (struct search_entry){ .name = strdup(listed->name),
			                        .source = listed->source,
			                        .deprecated = listed->deprecated };
	return entry && entry->name ? entry : NULL;
}

static int add_entry(void *search, const struct catalog_entry *listed)
{
	struct search_entry *entry = entry_for(search, listed);

	if (!entry)
		return -ENOMEM;

	/*
	 * For an event from sysfs or cores.txt, the description is only its terms, with no spaces.
	 * A description in words replaces that.
	 */
	if (listed->description && (!entry->description || !strchr(entry->description, ' '))) {
		free(entry->description);
		entry->description = strdup(listed->description);
	}
	if (text_list_contains(&entry->pmus, listed->pmu) ||
	    (entry->pmus.count > 0 &&
	     (entry->source == EVENT_SOURCE_GENERIC || listed->source == EVENT_SOURCE_LIBPFM)))
		return 0;
	return text_list_add(&entry->pmus, "%s", listed->pmu);
}

static struct countability not_countable(const char *reason)
{
	struct countability result = { .kind = NOT_COUNTABLE };

	error_format(&result.reason, "%s", reason);
	return result;
}

static struct countability try_event(const struct planner *planner, const struct pmud_event *event)
{
	const struct pmud_encoder *encoder = planner->encoder;
	struct group_fit fit;

	if (event->failure != 0)
		return not_countable(event->failure_reason);
	if (!counter_model_takes_counter(event, encoder->pmus))
		return (struct countability){ .kind = COUNTABLE };
	if (encoder->pmus->items[0].assumed)
		return not_countable(encoder->for_host ? "this host has no hardware PMU"
		                                       : "it is another processor's");
	if (event->implausible)
		return not_countable(event->implausible);

	/*
	 * The events of a sysfs tree given with --sysfs are assumed to work. A topdown event cannot
	 * be probed alone, and sysfs lists it only where it works.
	 */
	for (const struct pmud_event *part = event; part; part = part->next)
		if (counter_model_needs_slots(part) || (encoder->sysfs_given && !planner->may_try))
			return (struct countability){ .kind = COUNTABLE };

	planner_check_group(planner, NULL, &event, 1, PLANNER_BY_RUNNING, &fit);
	if (!fit.tried)
		return (struct countability){ .kind = COUNTABLE_UNKNOWN,
			                      .reason = { "no trial could be run" } };
	if (fit.n_refused > 0)
		return not_countable("the PMU refuses it");
	if (planner->self_test == SELFTEST_FAILED)
		return not_countable(PLANNER_MISCOUNTS);
	return fit.result == GROUP_RAN
	               ? (struct countability){ .kind = COUNTABLE }
	               : not_countable("pinned events hold every counter that could count it");
}

static struct countability try_events(const struct planner *planner,
                                      const struct pmud_event_list *events)
{
	struct countability worst = { .kind = COUNTABLE };

	for (size_t i = 0; i < events->count && worst.kind != NOT_COUNTABLE; i++) {
		const struct countability result = try_event(planner, &events->events[i]);

		if (result.kind > worst.kind)
			worst = result;
	}
	return worst;
}

static struct countability try_entry(const struct planner *planner,
                                     const struct search_entry *entry)
{
	_cleanup_(event_deinit) struct pmud_event event = {};
	const struct pmu_set *pmus = planner->encoder->pmus;
	const char *pmu = entry->pmus.items[0];
	struct countability result = { .kind = COUNTABLE_UNKNOWN };

	/*
	 * There are too many tracepoints and uncore events to try each. They are assumed to count
	 * wherever their PMU exists.
	 */
	if (entry->source == EVENT_SOURCE_TRACEFS)
		return (struct countability){ .kind = COUNTABLE };
	if (entry->source == EVENT_SOURCE_TABLES && text_after(pmu, "uncore_")) {
		for (size_t i = pmus->n_cores; i < pmus->count; i++)
			if (pmu_is_instance_of(&pmus->items[i], pmu))
				return (struct countability){ .kind = COUNTABLE };
		return not_countable("this host has no such PMU");
	}
	return encoder_encode_one(planner->encoder, entry->name, &event, &result.reason) < 0
	               ? result
	               : try_event(planner, &event);
}

static void write_entry(struct buffer *out, const char *kind, const struct search_entry *entry,
                        const struct countability *result)
{
	json_begin_object(out, NULL);
	json_write_string(out, "name", entry->name);
	json_write_string(out, "kind", kind);
	json_begin_array(out, "pmus");
	for (size_t i = 0; i < entry->pmus.count; i++)
		json_write_string(out, NULL, entry->pmus.items[i]);
	json_end_array(out);
	json_write_string(out, "source", event_source_name(entry->source));
	json_write_string(out, "description", entry->description);
	json_write_bool(out, "deprecated", entry->deprecated);
	if (result->kind == COUNTABLE_UNKNOWN)
		json_write_null(out, "countable");
	else
		json_write_bool(out, "countable", result->kind == COUNTABLE);
	json_write_string(out, "reason", result->kind == COUNTABLE ? NULL : result->reason.message);
	json_end_object(out);
}

static struct metric_scope scope_of(struct event_search *search, struct pmud_event_list *events)
{
	return (struct metric_scope){ .encoder = search->planner->encoder,
		                      .constants = &search->constants,
		                      .events = events };
}

static struct countability try_preset(struct event_search *search, const struct cpu_db_row *preset)
{
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	struct metric_scope scope = scope_of(search, &events);

	scope.host_wide = text_equal(preset_section(preset), "Uncore");
	for (const struct cpu_db_row *row = preset; (row = cpu_db_next(row));) {
		_cleanup_(metric_deinit) struct metric metric = {};
		_cleanup_free_ char *formula = NULL;

		if (text_equal(row->key, "metric") &&
		    preset_formula(scope.encoder, row, &formula) == 0)
			metric_define_built_in(&metric, &scope, row->name, formula, NULL);
	}
	return events.count > 0 ? try_events(search->planner, &events)
	                        : not_countable("this CPU has no events for it");
}

static void write_presets(struct buffer *out, struct event_search *search)
{
	for (const struct cpu_db_row *row = cpu_db_rows; row->key; row++) {
		if (!text_equal(row->key, "preset") ||
		    !matches(search->pattern, row->name, "preset", row->text))
			continue;

		const struct countability result = try_preset(search, row);

		write_entry(out, "preset",
		            &(struct search_entry){ .name = (char *)row->name,
		                                    .description = (char *)row->text,
		                                    .source = EVENT_SOURCE_BUILT_IN },
		            &result);
	}
}

static struct countability try_metric(struct event_search *search, const struct intel_metric *intel)
{
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	_cleanup_(metric_deinit) struct metric metric = {};
	struct metric_scope scope = scope_of(search, &events);
	struct countability result = { .kind = NOT_COUNTABLE };

	scope.host_wide = intel->uses_uncore;
	if (metric_define_intel(&metric, &scope, intel->name, &result.reason) < 0)
		return result;
	return try_events(search->planner, &events);
}

/* The description begins with the section that takes the metric, or with perf's name for it. */
static char *describe_metric(const struct intel_metric *intel)
{
	const char *section = intel->uses_uncore ? "[Uncore] " : "";

	if (!intel->is_tma)
		return text_format("%s%s", section, intel->description);
	return text_format("%s(%s) %s", section, intel_perf_name(intel).text, intel->description);
}

static bool matches_metric(const char *pattern, const struct intel_metric *intel,
                           const char *description)
{
	return matches(pattern, intel->name, "metric", description) ||
	       (intel->is_tma &&
	        matches(pattern, intel_perf_name(intel).text, "metric", description));
}

static int write_metrics(struct buffer *out, struct event_search *search, struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list written = {};
	struct intel_metric intel;
	int r = 0;

	for (size_t i = 0; (r = intel_metric_get(search->planner->encoder, i, &intel, error)) > 0;
	     i++) {
		_cleanup_free_ char *description = describe_metric(&intel);

		if (!description)
			return error_oom(error);
		/* Many metrics are in both of Intel's formats. */
		if (!matches_metric(search->pattern, &intel, description) ||
		    text_list_contains(&written, intel.name))
			continue;
		if (text_list_add(&written, "%s", intel.name) < 0)
			return error_oom(error);

		const struct countability result = try_metric(search, &intel);

		write_entry(out, "metric",
		            &(struct search_entry){ .name = (char *)intel.name,
		                                    .description = description,
		                                    .source = EVENT_SOURCE_TABLES },
		            &result);
	}
	return r;
}

int event_search_write_json(struct buffer *out, const struct planner *planner, const char *pattern,
                            struct pmud_error *error)
{
	_cleanup_(search_deinit) struct event_search search = { .planner = planner,
		                                                .pattern = pattern,
		                                                .constants.encoder =
		                                                        planner->encoder,
		                                                .index = json_object() };
	struct catalog_visitor visitor = { .visit = add_entry, .userdata = &search };

	if (strlen(pattern) > SEARCH_PATTERN_MAX)
		return error_set(error, -E2BIG, "the pattern is longer than %d bytes",
		                 SEARCH_PATTERN_MAX);

	int r = catalog_walk(planner->encoder, CATALOG_UNCORE_TABLES | CATALOG_TRACEPOINTS,
	                     &visitor);

	if (r < 0)
		return error_set(error, r, "cannot list the events: %s", strerror(-r));

	json_begin_array(out, "events");
	write_presets(out, &search);
	for (const struct search_entry *entry = search.entries;
	     entry < search.entries + search.count; entry++) {
		if (!matches(pattern, entry->name, entry->pmus.items[0],
		             entry->description ? entry->description : ""))
			continue;

		const struct countability result = try_entry(planner, entry);

		write_entry(out, "event", entry, &result);
	}
	r = write_metrics(out, &search, error);
	json_end_array(out);
	return r;
}
