#include "daemon/sample/status.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"

static void write_profiles(struct buffer *out, const struct sampler_config *config, size_t spec)
{
	json_begin_array(out, "profiles");
	for (size_t i = 0; i < config->n_sections; i++)
		if (config->sections[i].spec == spec)
			json_write_string(out, NULL, config->sections[i].profile->name);
	json_end_array(out);
}

static size_t count_cgroups(const struct cgroup_filter *filter, const struct sampler *sampler)
{
	const struct sampled_cgroup *member = NULL;
	size_t count = 0;

	TAILQ_FOREACH(member, &filter->cgroups, link)
		count += !member->missing && (member->cover.samplers & sampler->bit);
	return count;
}

static void write_recipe(struct buffer *out, const struct sampler_spec *spec,
                         const struct sampler *sampler)
{
	const struct event_selection *recipe = &spec->recipe;

	if (recipe->n_events > 0) {
		json_write_string(out, "name", recipe->name);
		json_write_string(out, "description", recipe->description);
	}
	json_begin_array(out, "events");
	for (size_t i = 0; i < recipe->n_events; i++)
		json_write_string(out, NULL, recipe->events[i].name);
	json_end_array(out);

	json_begin_array(out, "notes");
	if (recipe->note.message[0] != '\0')
		json_write_string(out, NULL, recipe->note.message);
	if (sampler_takes_turns(sampler))
		json_write_string(out, NULL, sampler->context->contention.reason.message);
	if (spec->is_compromise)
		json_write_string(
			out, NULL,
			"the profiles ask for different things, and share these terms; see "
			"pmud.sampling(5)");
	json_end_array(out);
}

static void write_sampler(struct buffer *out, const struct sampling *sampling, size_t index)
{
	const struct sampler_spec *spec = &sampling->config.specs[index];
	const struct sampler *sampler = sampling->by_spec[index];
	const struct sampler_health health = sampler->health;

	json_begin_object(out, NULL);
	json_begin_object(out, "request");
	sampling_request_write_json(out, &spec->request);
	json_end_object(out);
	write_profiles(out, &sampling->config, index);
	json_write_string(out, "state", sampler_state_name(health.state));
	if (health.reason)
		json_write_string(out, "reason", health.reason);
	write_recipe(out, spec, sampler);

	json_write_count(out, "cgroups", count_cgroups(&sampling->filter, sampler));
	json_write_count(out, "slowdown", sampler->slowdown);
	json_write_float(out, "running", health.running);
	json_write_count(out, "rings", sampler->n_outlets);
	json_write_count(out, "ringBytes", health.ring_bytes);
	json_write_count(out, "received", sampler->counts.received);
	json_write_count(out, "stored", sampler->counts.stored);
	json_write_count(out, "lost", sampler->counts.lost);
	json_write_count(out, "throttled", sampler->counts.throttled);
	json_end_object(out);
}

static void write_history(struct buffer *out, const struct sampling *sampling)
{
	const struct archive *archive = &sampling->archive;

	json_begin_object(out, "history");
	json_write_count(out, "spanNs", archive->span_ns);
	json_write_count(out, "bytes", archive->bytes);
	json_write_count(out, "bytesMaximum", archive->bytes_max);
	json_write_count(out, "samples", archive->n_samples);
	json_write_count(out, "cgroups", id_map_count(&archive->shelves_by_cgroup));
	json_write_count(out, "evicted", archive->n_evicted);
	sampling_write_symbols_json(sampling, out);
	json_end_object(out);
}

static void write_problems(struct buffer *out, const struct sampling *sampling)
{
	const struct sampler *sideband = sampling_sideband(sampling);
	struct pmud_error problem;

	json_begin_array(out, "problems");
	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *line = &sampling->config.sections[i];

		if (line->spec != SIZE_MAX)
			continue;
		error_format(&problem,
		             "[%s] of the profile %s does not run: pmud has only %d samplers",
		             sample_kinds[line->kind].section, line->profile->name, SAMPLERS_MAX);
		json_write_string(out, NULL, problem.message);
	}
	if (sideband && sideband->failure != 0)
		json_write_string(out, NULL, sideband->reason.message);
	if (sideband && sampling->cgroup_id_problem)
		json_write_string(out, NULL, sampling->cgroup_id_problem);
	if (sampling->context.ring_shift > 0) {
		error_format(&problem,
		             "the rings are down to 1/%u of their size, to fit the limit on locked "
		             "memory; raise LimitMEMLOCK= or kernel.perf_event_mlock_kb",
		             1U << sampling->context.ring_shift);
		json_write_string(out, NULL, problem.message);
	}
	if (sampling->filter.trouble.message[0] != '\0')
		json_write_string(out, NULL, sampling->filter.trouble.message);
	if (sideband && sampling->lack.message[0] != '\0')
		json_write_string(out, NULL, sampling->lack.message);
	if (sampling->short_of_memory)
		json_write_string(out, NULL, "out of memory: sampling is not as the profiles say");
	json_end_array(out);
}

void sampling_write_status(struct buffer *out, const char *key, struct sampling *sampling)
{
	const struct sampler *sideband = sampling_sideband(sampling);

	sampling_catch_up(sampling);
	json_begin_object(out, key);
	json_begin_array(out, "samplers");
	for (size_t i = 0; i < sampling->config.n_specs; i++)
		if (sampling->by_spec[i])
			write_sampler(out, sampling, i);
	json_end_array(out);

	write_history(out, sampling);
	json_write_float(out, "cpuBudget", sampling->governor.budget);
	if (sideband) {
		json_write_float(out, "cpuLoad", sampling->governor.load);
		json_write_count(out, "processRecordsLost", sideband->counts.lost);
	}
	write_problems(out, sampling);
	json_end_object(out);
}
