#include "lib/config/count-section.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/kvm.h"
#include "lib/metric/compiler.h"
#include "lib/metric/parser.h"
#include "lib/metric/preset.h"

enum count_key {
	KEY_EVENTS,
	KEY_METRIC,
	KEY_PRESET
};

const struct ini_key count_keys[] = {
	[KEY_EVENTS] = { "Count", "Events" },
	[KEY_METRIC] = { "Count", "Metric" },
	[KEY_PRESET] = { "Count", "Preset" },
	{},
};

const struct ini_key uncore_keys[] = {
	[KEY_EVENTS] = { "Uncore", "Events" },
	[KEY_METRIC] = { "Uncore", "Metric" },
	[KEY_PRESET] = { "Uncore", "Preset" },
	{},
};

struct count_loader {
	struct profile *profile;
	const struct count_source *source;
	/*
	 * How many events and metrics the section lists, including duplicates and those that
	 * failed. Each costs a look-up, so each counts towards the limit.
	 */
	size_t n_events_listed;
	size_t n_metrics_listed;
	/* There are too many events, and that has been reported. */
	bool overflowed;
	/*
	 * The number of metrics, at the start of the profile's list, that came from Preset=. A
	 * Metric= of the same name may replace one of these.
	 */
	size_t n_preset_metrics;
	struct diagnostics *diagnostics;
};

static bool is_uncore(const struct count_loader *loader)
{
	return loader->source->keys == uncore_keys;
}

static void diagnose_event(struct count_loader *loader, struct pmud_event *event, uint32_t line)
{
	struct diagnostics *diagnostics = loader->diagnostics;
	const bool names_apply = loader->source->names_apply;

	event->line = line;
	if (event->failure != 0) {
		/* A PMU or event that only other hosts have is not an error in the file. */
		const bool elsewhere =
			event->failure == -ENODEV || (event->failure == -ENOENT && !names_apply);

		diagnostics_add(diagnostics, elsewhere ? SEVERITY_WARNING : SEVERITY_ERROR, line,
		                "%s", event->failure_reason);
		return;
	}
	for (size_t i = 0; i < event->warnings.count; i++)
		diagnostics_warn(diagnostics, line, "%s: %s", event->name,
		                 event->warnings.items[i]);
	if (event->foreign && names_apply)
		diagnostics_warn(diagnostics, line,
		                 "%s: encoded for another processor than %s, where the code may "
		                 "mean another event; add CPU= to [Match]",
		                 event->name, loader->source->encoder->cpu.name);
	if (event->host_wide && !is_uncore(loader))
		diagnostics_add(diagnostics, SEVERITY_ERROR, line,
		                "%s: the %s PMU counts for a whole socket or device, never for a "
		                "cgroup; put it under [Uncore]",
		                event->name, event->pmu);
	if (!event->host_wide && is_uncore(loader))
		diagnostics_add(diagnostics, SEVERITY_ERROR, line,
		                "%s: the %s PMU is no socket's or device's; put it under [Count]",
		                event->name, event->pmu);
}

/*
 * Whether the two count on different PMUs, and so can be merged as parts of one event. See struct
 * pmud_event for parts.
 */
static bool may_join(const struct pmud_event *a, const struct pmud_event *b)
{
	if (a->failure != 0 || b->failure != 0 || a->host_wide != b->host_wide ||
	    (!a->host_wide && a->scale != b->scale))
		return false;
	for (const struct pmud_event *part = b; part; part = part->next)
		if (event_part_on(a, part->pmu))
			return false;
	return b->host_wide || b->coverage != EVENT_COVERS_ALL;
}

/*
 * Handles an event whose name is already in the list. Returns true if the caller must still add it,
 * as a hidden copy that counts in its own group.
 */
static bool handle_duplicate(struct count_loader *loader, struct pmud_event *earlier,
                             struct pmud_event *event, bool in_other_group, uint32_t line)
{
	int r = 0;

	if (may_join(earlier, event)) {
		diagnose_event(loader, event, line);
		r = event_add_part(earlier, event);
		if (!earlier->host_wide)
			earlier->coverage = EVENT_COVERS_FOUND;
	} else if (!event_same_encoding(earlier, event)) {
		diagnostics_add(loader->diagnostics, SEVERITY_ERROR, line,
		                "another event is already named %s, so this one is left out; give "
		                "it another name=",
		                event->name);
	} else if (in_other_group && event->failure == 0 && !event_is_software(event) &&
	           !event->host_wide) {
		event->line = line;
		r = event_list_name_hidden(&loader->profile->events, event);
	} else {
		diagnostics_warn(
			loader->diagnostics, line,
			"%s is listed twice, and counted once, where it first stands; give "
			"it a name= to count it here too",
			event->name);
	}
	if (r < 0)
		diagnostics_fail(loader->diagnostics, line, "out of memory");
	return event->hidden;
}

static void refuse_event(struct count_loader *loader, struct pmud_event *event, uint32_t line)
{
	if (!loader->overflowed)
		diagnostics_fail(loader->diagnostics, line, "more than %d events",
		                 SYNTAX_EVENTS_MAX);
	loader->overflowed = true;
	event_deinit(event);
}

static void load_events(struct count_loader *loader, const struct ini_entry *entry)
{
	struct pmud_event_list *list = &loader->profile->events;
	const size_t first = list->count;
	size_t old_leader = SIZE_MAX;
	size_t new_leader = 0;
	struct pmud_error error;
	size_t offset = 0;
	const int r =
		encoder_append_long(loader->source->encoder, entry->value, list, &offset, &error);

	if (r < 0) {
		diagnostics_fail(loader->diagnostics, ini_entry_line(entry, offset), "%s",
		                 error.message);
		loader->overflowed |= r == -E2BIG;
		return;
	}

	const size_t end = list->count;

	loader->n_events_listed += end - first;
	if (loader->n_events_listed > SYNTAX_LISTED_MAX)
		diagnostics_fail(loader->diagnostics, entry->line, SYNTAX_TOO_LONG,
		                 SYNTAX_LISTED_MAX);

	/* Compacts the newly appended events in place, leaving out duplicates. */
	list->count = first;
	for (size_t i = first; i < end; i++) {
		struct pmud_event event = list->events[i];
		struct pmud_event *earlier = event_list_find_name(list, event.name);
		const uint32_t line = ini_entry_line(entry, event.offset);
		const bool grouped =
			event.leader != i || (i + 1 < end && list->events[i + 1].leader == i);

		if (event.leader != old_leader) {
			old_leader = event.leader;
			new_leader = list->count;
		}
		if (!earlier) {
			diagnose_event(loader, &event, line);
		} else if (!handle_duplicate(loader, earlier, &event,
		                             grouped && earlier->leader != new_leader, line)) {
			event_deinit(&event);
			continue;
		}
		if (list->count == SYNTAX_EVENTS_MAX) {
			refuse_event(loader, &event, line);
			continue;
		}
		event.leader = new_leader;
		list->events[list->count++] = event;
	}
}

static struct metric_scope scope_of(struct count_loader *loader)
{
	return (struct metric_scope){
		.encoder = loader->source->encoder,
		.constants = loader->source->constants,
		.events = &loader->profile->events,
		.metrics = loader->profile->metrics,
		.n_metrics = loader->profile->n_metrics,
		.open = loader->n_events_listed == 0,
		.host_wide = is_uncore(loader),
	};
}

/*
 * Moves the metric into the profile. Also reports problems with the events that its formula added
 * to the list, which are those from index n_before on.
 */
static void add_metric(struct count_loader *loader, struct metric *metric, size_t n_before,
                       uint32_t line)
{
	struct profile *profile = loader->profile;
	const size_t index = profile_find_metric(profile, metric->name);

	for (size_t i = n_before; i < profile->events.count; i++)
		diagnose_event(loader, &profile->events.events[i], line);

	if (index < profile->n_metrics && index >= loader->n_preset_metrics) {
		diagnostics_fail(loader->diagnostics, line, "there is already a metric named %s",
		                 metric->name);
	} else if (index == PROFILE_METRICS_MAX) {
		diagnostics_fail(loader->diagnostics, line, "more than %d metrics",
		                 PROFILE_METRICS_MAX);
	} else if (index == profile->n_metrics &&
	           !ARRAY_APPEND(profile->metrics, profile->n_metrics)) {
		diagnostics_fail(loader->diagnostics, line, "out of memory");
	} else {
		metric_deinit(&profile->metrics[index]);
		metric->line = line;
		profile->metrics[index] = *metric;
		*metric = (struct metric){};
	}
}

/*
 * A metric that this host cannot compute is kept, and is always null, so that one profile serves a
 * mixed fleet.
 */
static void load_metric(struct count_loader *loader, char *text, bool is_name, uint32_t first_line)
{
	_cleanup_(metric_deinit) struct metric metric = {};
	_cleanup_free_ char *name = strndup(text, strcspn(text, "=" TEXT_SPACE));
	const struct metric_scope scope = scope_of(loader);
	const size_t n_before = scope.events->count;
	struct pmud_error error;
	size_t offset = 0;
	int r = 0;

	if (!name)
		r = error_oom(&error);
	else if (++loader->n_metrics_listed > PROFILE_METRICS_MAX)
		r = error_set(&error, -E2BIG, "more than %d metrics", PROFILE_METRICS_MAX);
	else if (is_name)
		r = metric_define_intel(&metric, &scope, name, &error);
	else
		r = metric_define(&metric, &scope, text, &offset, &error);

	const uint32_t line =
		ini_entry_line(&(struct ini_entry){ .line = first_line, .value = text }, offset);

	if (r == -ENODEV) {
		diagnostics_add(loader->diagnostics,
		                loader->source->names_apply ? SEVERITY_ERROR : SEVERITY_WARNING,
		                line, "%s: %s", name, error.message);
		r = metric_define_absent(&metric, name) < 0 ? error_oom(&error) : 0;
	}
	if (r < 0)
		diagnostics_fail(loader->diagnostics, line, "%s", error.message);
	else
		add_metric(loader, &metric, n_before, line);
}

/* The value is one definition, or a list of the names of Intel's metrics. */
static void load_metrics(struct count_loader *loader, const struct ini_entry *entry)
{
	char *text = text_unquote(entry->value);
	struct ini_words words = { .rest = text, .line = entry->line };

	/* A few of Intel's names have a percent sign. */
	if (text[strspn(text, PARSER_NAME_CHARACTERS "%" INI_LIST_SEPARATORS)] != '\0') {
		load_metric(loader, text, false, entry->line);
		return;
	}
	while (loader->n_metrics_listed <= PROFILE_METRICS_MAX && ini_words_next(&words))
		load_metric(loader, words.word, true, words.line);
}

static int add_preset_events(struct count_loader *loader, const char *text,
                             struct pmud_error *error)
{
	_cleanup_(event_list_deinit) struct pmud_event_list fresh = {};
	struct pmud_event_list *list = &loader->profile->events;
	int r = encoder_append(loader->source->encoder, text, &fresh, &(size_t){ 0 }, error);

	for (size_t i = 0; r >= 0 && i < fresh.count; i++) {
		const struct pmud_event *listed = event_list_find_name(list, fresh.events[i].name);

		if (listed && event_same_encoding(listed, &fresh.events[i]))
			continue;
		if (list->count == SYNTAX_EVENTS_MAX)
			return error_set(error, -E2BIG, "more than %d events", SYNTAX_EVENTS_MAX);
		if (event_list_make_name_unique(list, &fresh.events[i]) < 0 ||
		    event_list_add(list, &fresh.events[i]) < 0)
			return error_oom(error);
	}
	return r;
}

static int add_preset_metric(struct count_loader *loader, const struct cpu_db_row *preset,
                             const struct cpu_db_row *row, uint32_t line, struct pmud_error *error)
{
	const struct cpu_db_row *unit = cpu_db_find(preset, "unit", NULL);
	_cleanup_(metric_deinit) struct metric metric = {};
	_cleanup_free_ char *formula = NULL;
	const struct metric_scope scope = scope_of(loader);
	const size_t n_before = scope.events->count;
	int r = preset_formula(scope.encoder, row, &formula);

	if (r < 0)
		return r == -ENODEV ? r : error_oom(error);
	r = metric_define_built_in(&metric, &scope, row->name, formula, error);
	if (r < 0)
		return r;
	if (unit)
		metric_set_unit(&metric, unit->name);
	add_metric(loader, &metric, n_before, line);
	loader->n_preset_metrics = loader->profile->n_metrics;
	return 0;
}

/*
 * Adds a placeholder event that is named after the preset and marked as failed, so that readings
 * show why the preset's metrics are missing.
 */
static int add_absent_preset(struct count_loader *loader, const char *name, const char *reason)
{
	_cleanup_(event_deinit) struct pmud_event event = { .name = strdup(name),
		                                            .failure = -ENODEV,
		                                            .failure_reason = strdup(reason),
		                                            .scale = 1 };
	struct pmud_event_list *list = &loader->profile->events;

	if (!event.name || !event.failure_reason)
		return -ENOMEM;
	if (event_list_find_name(list, name) || list->count == SYNTAX_EVENTS_MAX)
		return 0;
	return event_list_add(list, &event);
}

static int load_preset(struct count_loader *loader, const struct cpu_db_row *preset, uint32_t line,
                       struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer missing = {};
	struct pmud_error cause = {};
	size_t n_made = 0;
	int r = 0;

	if (!text_equal(preset_section(preset), loader->source->keys[KEY_PRESET].section))
		return error_set(error, -EINVAL, "Preset=%s belongs under [%s]", preset->name,
		                 preset_section(preset));

	for (const struct cpu_db_row *row = preset; r >= 0 && (row = cpu_db_next(row));) {
		if (text_equal(row->key, "events"))
			r = add_preset_events(loader, row->name, error);
		if (!text_equal(row->key, "metric"))
			continue;
		r = add_preset_metric(loader, preset, row, line, &cause);
		n_made += r >= 0;
		if (r == -ENODEV)
			buffer_printf(&missing, "%s%s", missing.length > 0 ? ", " : "", row->name);
		if (r < 0)
			r = r == -ENODEV ? 0 : error_set(error, r, "%s", cause.message);
	}
	if (r < 0 || missing.length == 0)
		return r;

	_cleanup_free_ char *reason = text_format(
		"this CPU, %s, has no events for %s%s%s", loader->source->encoder->cpu.name,
		buffer_text(&missing), cause.message[0] != '\0' ? ": " : "", cause.message);

	if (!reason || (n_made == 0 && add_absent_preset(loader, preset->name, reason) < 0))
		return error_oom(error);
	diagnostics_warn(loader->diagnostics, line, "Preset=%s: %s", preset->name, reason);
	return 0;
}

static void load_presets(struct count_loader *loader, const struct ini_entry *entry,
                         struct text_list *seen)
{
	struct ini_words words = INI_WORDS_OF(entry);
	struct pmud_error error;
	int r = 0;

	while (r >= 0 && ini_words_next(&words)) {
		const struct cpu_db_row *preset = NULL;

		r = ini_check_word(words.word, &error);
		if (r >= 0)
			r = preset_find(words.word, &preset, &error);
		if (r < 0 || text_list_contains(seen, preset->name))
			continue;
		r = load_preset(loader, preset, words.line, &error);
		if (r >= 0 && text_list_add(seen, "%s", preset->name) < 0)
			r = error_oom(&error);
	}
	if (r < 0)
		diagnostics_fail(loader->diagnostics, words.line, "%s", error.message);
}

void count_section_load(struct profile *profile, const struct count_source *source,
                        struct diagnostics *diagnostics)
{
	_cleanup_(text_list_deinit) struct text_list presets = {};
	struct count_loader loader = { .profile = profile,
		                       .source = source,
		                       .diagnostics = diagnostics };
	const struct ini_file *file = source->file;
	const struct ini_key *keys = source->keys;
	const struct ini_entry *entry = NULL;

	while (loader.n_events_listed <= SYNTAX_LISTED_MAX && !loader.overflowed &&
	       (entry = ini_file_next(file, &keys[KEY_EVENTS], entry)))
		load_events(&loader, entry);

	/* If Events= gave nothing, every metric would only repeat that error. */
	if (profile->events.count == 0 && ini_file_last(file, &keys[KEY_EVENTS]))
		return;

	for (entry = NULL; (entry = ini_file_next(file, &keys[KEY_PRESET], entry));)
		load_presets(&loader, entry, &presets);
	while (loader.n_metrics_listed <= PROFILE_METRICS_MAX &&
	       (entry = ini_file_next(file, &keys[KEY_METRIC], entry)))
		load_metrics(&loader, entry);
	if (event_list_leaves_out_guests(&profile->events))
		diagnostics_warn(diagnostics, 0, KVM_GUESTS_LEFT_OUT);
}
