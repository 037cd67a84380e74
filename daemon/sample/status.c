#include "daemon/sample/status.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"

static const char *const state_names[] = {
	[SAMPLER_SAMPLING] = "sampling",
	[SAMPLER_PARTIAL] = "partial",
	[SAMPLER_NOT_SCHEDULED] = "notScheduled",
	[SAMPLER_UNSUPPORTED] = "unsupported",
	[SAMPLER_PAUSED] = "paused",
};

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
	const struct sampled_cgroup *cgroup = NULL;
	size_t count = 0;

	TAILQ_FOREACH(cgroup, &filter->cgroups, link)
		count += !cgroup->missing && (cgroup->covered.samplers & sampler->bit);
	return count;
}

static void write_events(struct buffer *out, const struct sampler_spec *spec,
                         const struct sampler *sampler)
{
	const struct event_selection *selection = &spec->selection;

	if (selection->n_events > 0) {
		json_write_string(out, "name", selection->name);
		json_write_string(out, "description", selection->description);
	}
	json_begin_array(out, "events");
	for (size_t i = 0; i < selection->n_events; i++)
		json_write_string(out, NULL, selection->events[i].name);
	json_end_array(out);

	json_begin_array(out, "notes");
	if (selection->note.message[0] != '\0')
		json_write_string(out, NULL, selection->note.message);
	if (sampler_is_multiplexed(sampler))
		json_write_string(out, NULL, sampler->context->contention.reason.message);
	if (spec->is_merged)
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
	json_write_string(out, "state", state_names[health.state]);
	if (health.reason)
		json_write_string(out, "reason", health.reason);
	write_events(out, spec, sampler);

	json_write_count(out, "cgroups", count_cgroups(&sampling->filter, sampler));
	json_write_count(out, "slowdown", sampler->slowdown);
	json_write_float(out, "running", health.running);
	json_write_count(out, "rings", sampler->n_cpu_events);
	json_write_count(out, "ringBytes", health.ring_bytes);
	json_write_count(out, "received", sampler->counts.received);
	json_write_count(out, "stored", sampler->counts.stored);
	json_write_count(out, "lost", sampler->counts.lost);
	json_write_count(out, "throttled", sampler->counts.throttled);
	json_end_object(out);
}

static void write_history(struct buffer *out, const struct sampling *sampling)
{
	const struct sample_store *store = &sampling->store;
	const struct symbol_cache *cache = &sampling->fetcher.cache;
	const struct live_unwinder *unwinder = &sampling->unwinder;

	json_begin_object(out, "history");
	json_write_count(out, "spanNs", store->span_ns);
	json_write_count(out, "bytes", store->bytes + store->summed_bytes);
	json_write_count(out, "bytesMaximum", store->bytes_max);
	json_write_count(out, "samples", store->n_samples);
	json_write_count(out, "cgroups", id_map_count(&store->accounts.by_id));
	json_write_count(out, "evicted", store->n_evicted);
	json_write_count(out, "binaries", cache->count);
	json_write_count(out, "binariesMaximum", cache->bytes_max / SYMBOL_CACHE_ENTRY_OVERHEAD);
	json_write_count(out, "symbolBytes", cache->bytes);
	json_write_count(out, "symbolBytesMaximum", cache->bytes_max);
	json_write_count(out, "pendingReads", reader_pool_count_jobs(&sampling->fetcher.readers));
	json_write_count(out, "unwindTables", unwinder->tables.entries.count);
	json_write_count(out, "unwindBytes", live_unwinder_table_bytes(unwinder));
	json_write_count(out, "unwindBytesMaximum", 2 * unwinder->tables.entries.bytes_max);
	json_write_count(out, "pendingStacks", unwinder->n_pending);
	json_end_object(out);
}

static void write_problems(struct buffer *out, const struct sampling *sampling)
{
	const struct sampler *sideband = sampling_sideband(sampling);
	struct pmud_error problem;

	json_begin_array(out, "problems");
	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *section = &sampling->config.sections[i];

		if (section->spec != SIZE_MAX)
			continue;
		error_format(
			&problem, "[%s] of the profile %s does not run: pmud has only %d samplers",
			sample_kinds[section->kind].section, section->profile->name, SAMPLERS_MAX);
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
	if (sampling->filter.walk_problem.message[0] != '\0')
		json_write_string(out, NULL, sampling->filter.walk_problem.message);
	if (sideband && sampling->capability_problem.message[0] != '\0')
		json_write_string(out, NULL, sampling->capability_problem.message);
	if (sampling->out_of_memory)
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
	json_write_float(out, "cpuBudget", sampling->cpu_budget.limit);
	if (sideband) {
		json_write_float(out, "cpuLoad", sampling->cpu_budget.load);
		json_write_count(out, "processRecordsLost", sideband->counts.lost);
	}
	write_problems(out, sampling);
	json_end_object(out);
}
