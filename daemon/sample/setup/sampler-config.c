#include "daemon/sample/setup/sampler-config.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"

void sampler_config_deinit(struct sampler_config *config)
{
	for (size_t i = 0; i < config->n_sections; i++)
		profile_unref(config->sections[i].profile);
	free(config->sections);
	free(config->specs);
	*config = (struct sampler_config){};
}

static void leave_out_nohz_full(struct event_selection *selection, const struct cpus *cpus)
{
	if (memcmp(&cpus->nohz_full, &(struct bitmap){}, sizeof(cpus->nohz_full)) == 0)
		return;
	for (size_t i = 0; i < selection->n_events; i++)
		for (size_t word = 0; word < ARRAY_SIZE(cpus->nohz_full.words); word++)
			selection->events[i].cpus.words[word] &= ~cpus->nohz_full.words[word];
	event_selection_note(selection, "what runs on the nohz_full CPUs is not sampled; for that, "
	                                "give a profile this section without CPUs=housekeeping");
}

static void select_events(struct sampler_spec *spec, const struct select_host *host)
{
	const struct sampling_request *request = &spec->request;
	const char *text = request->event ? request->event : "";

	if (host->refusal)
		spec->failure = error_set(&spec->reason, -EOPNOTSUPP, "%s", host->refusal);
	else
		spec->failure = event_selection_choose(&spec->selection, host->encoder, request, -1,
		                                       &spec->reason);
	if (spec->failure == 0 && request->housekeeping_only)
		leave_out_nohz_full(&spec->selection, host->cpus);
	spec->selection.kind = request->kind;
	spec->identity = spec->failure == 0
	                         ? event_selection_id(&spec->selection)
	                         : hash_add_text(hash_add(request->kind, request->branch_filter),
	                                         text, strlen(text));
}

static bool same_parameters(const struct sampling_request *a, const struct sampling_request *b)
{
	return a->frequency == b->frequency && a->period == b->period &&
	       a->min_latency == b->min_latency && a->branch_filter == b->branch_filter &&
	       a->call_graph == b->call_graph && a->housekeeping_only == b->housekeeping_only;
}

static const struct sampling_request *request_of(const struct config_section *section)
{
	return &section->profile->sampling.of[section->kind].request;
}

/* Finds or adds the specification for the section that was added last. */
static int assign_spec(struct sampler_config *config, const struct select_host *host)
{
	struct config_section *section = &config->sections[config->n_sections - 1];
	const struct sampling_request *request = request_of(section);

	/* Many profiles may have the same section, and its events need to be probed only once. */
	for (const struct config_section *other = config->sections; other < section; other++) {
		section->spec = other->spec;
		if (sampling_request_same_event(request_of(other), request) &&
		    request_of(other)->branch_filter == request->branch_filter)
			return 0;
	}

	struct sampler_spec *spec = ARRAY_APPEND(config->specs, config->n_specs);

	if (!spec)
		return -ENOMEM;
	spec->request = *request;
	select_events(spec, host);
	for (section->spec = 0; config->specs[section->spec].identity != spec->identity;)
		section->spec++;
	if (section->spec == SAMPLERS_MAX)
		section->spec = SIZE_MAX;
	if (section->spec != config->n_specs - 1)
		config->n_specs--;
	return 0;
}

static void merge_request(struct sampler_spec *spec, const struct sampling_request *request)
{
	if (!same_parameters(&spec->request, request))
		spec->is_merged = true;
	sampling_request_merge(&spec->request, request);
}

/* A CPU has one set of branch records and one filter for it, whichever events read them. */
static void share_branch_records(struct sampler_config *config, const struct sampler_spec *owner)
{
	for (struct sampler_spec *spec = config->specs; spec < config->specs + config->n_specs;
	     spec++) {
		struct sampling_request request = spec->request;

		/*
		 * A filter that the host has refused must not be replaced with another section's.
		 */
		if (spec->failure != 0)
			continue;
		if (request.kind == SAMPLE_BRANCHES)
			request.branch_filter = owner->request.branch_filter;
		sampling_request_drop_lbr(&request);
		merge_request(spec, &request);
	}
}

int sampler_config_init(struct sampler_config *config, struct profile *const *profiles,
                        size_t count, const struct select_host *host)
{
	for (size_t i = 0; i < count * N_SAMPLE_KINDS; i++) {
		struct profile *profile = profiles[i / N_SAMPLE_KINDS];
		const enum sample_kind kind = (enum sample_kind)(i % N_SAMPLE_KINDS);

		if (profile->sampling.of[kind].line == 0)
			continue;

		struct config_section *section = ARRAY_APPEND(config->sections, config->n_sections);

		if (!section)
			return -ENOMEM;
		*section = (struct config_section){ profile_ref(profile), kind, SIZE_MAX };
		if (assign_spec(config, host) < 0)
			return -ENOMEM;
		if (section->spec != SIZE_MAX)
			merge_request(&config->specs[section->spec], request_of(section));
	}

	for (size_t i = 0; i < config->n_specs; i++)
		if (config->specs[i].request.kind == SAMPLE_BRANCHES &&
		    config->specs[i].failure == 0)
			share_branch_records(config, &config->specs[i]);
	for (size_t i = 0; i < config->n_specs; i++)
		if (config->specs[i].is_merged)
			select_events(&config->specs[i], host);
	return 0;
}
