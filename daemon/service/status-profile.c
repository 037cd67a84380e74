#include "service/status-profile.h"

#include "base/array.h"
#include "varlink/json-writer.h"

/* The live cgroups that have one event in one state. */
struct survey {
	uint64_t cgroups;
	const char *example;
	struct count count;
};

static void write_selectors(struct buffer *out, const struct match *match,
                            const struct selection *own)
{
	for (const struct selector *selector = match->selectors;
	     selector < match->selectors + match->n_selectors; selector++) {
		uint64_t cgroups = 0;

		if (selector->key == SELECTOR_EXCLUDE)
			continue;
		for (size_t i = 0; i < own->count; i++)
			cgroups += (pattern_match(&selector->pattern, own->series[i]->path) &
			            PATTERN_MATCHES) != 0;

		json_begin_object(out, NULL);
		json_write_string(out, "key", selector_key_name(selector->key));
		json_write_string(out, "pattern", selector->pattern.text);
		json_write_count(out, "line", selector->line);
		json_write_count(out, "cgroups", cgroups);
		json_end_object(out);
	}
}

static void write_event(struct buffer *out, const char *name, const struct survey *by_state)
{
	json_begin_object(out, NULL);
	json_write_string(out, "name", name);
	json_begin_array(out, "states");
	for (const struct survey *survey = by_state; survey < by_state + STATE_COUNT; survey++) {
		_cleanup_(buffer_deinit) struct buffer reason = {};

		if (survey->cgroups == 0)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "state", pmud_state_name(survey->count.state));
		json_write_count(out, "cgroups", survey->cgroups);
		json_write_path(out, "example", survey->example);
		if (!state_is_whole(survey->count.state)) {
			count_explain(&survey->count, name, &reason);
			json_write_string(out, "reason", buffer_text(&reason));
		}
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

static int write_events(struct buffer *out, const struct profile *profile, const struct cpus *cpus,
                        const struct selection *own)
{
	const size_t n_events = profile->events.count;
	_cleanup_free_ struct survey *table = calloc(n_events * STATE_COUNT, sizeof(*table));
	_cleanup_(totals_deinit) struct totals totals = {};

	if (!table)
		return -ENOMEM;

	for (size_t i = 0; i < own->count; i++) {
		if (series_totals(own->series[i], cpus, false, &totals) < 0)
			return -ENOMEM;
		for (size_t event = 0; event < n_events; event++) {
			struct count count;

			count_total(&count, &totals_row(&totals, 0)[event]);

			struct survey *survey = &table[event * STATE_COUNT + count.state];

			if (survey->cgroups++ == 0)
				*survey = (struct survey){ 1, own->series[i]->path, count };
		}
	}
	for (size_t event = 0; event < n_events; event++)
		write_event(out, profile->events.events[event].name, &table[event * STATE_COUNT]);
	return 0;
}

int status_write_profile(struct buffer *out, const struct profile_file *file,
                         const struct counting *counting, const struct selection *all)
{
	const struct planned *planned = plan_find(&counting->plan, file->name);
	_cleanup_(selection_deinit) struct selection own = {};

	for (size_t i = 0; i < all->count; i++) {
		if (all->series[i]->profile != file->profile || series_gone(all->series[i]))
			continue;

		struct series **slot = ARRAY_APPEND(own.series, own.count);

		if (!slot)
			return -ENOMEM;
		*slot = all->series[i];
	}

	json_begin_object(out, NULL);
	json_write_string(out, "name", file->name);
	json_write_string(out, "file", file->path);
	json_write_string(out, "state", profile_state_name(file->state));
	if (planned) {
		json_write_string(out, "backend", backend_choice_name(planned->backend));
		json_write_string(out, "backendReason", planned->reason);
	}
	json_write_count(out, "cgroups", own.count);

	json_begin_array(out, "selectors");
	if (file->profile)
		write_selectors(out, &file->profile->match, &own);
	json_end_array(out);

	json_begin_array(out, "events");
	if (file->profile && write_events(out, file->profile, &counting->cpus, &own) < 0)
		return -ENOMEM;
	json_end_array(out);

	json_begin_array(out, "problems");
	diagnostics_write_json(out, file->path, &file->diagnostics);
	json_end_array(out);
	json_end_object(out);
	return 0;
}
