#include "daemon/sample/reconcile.h"

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

static struct sampler *add_sampler(struct sampling *sampling, size_t slot)
{
	sampling->samplers[slot] =
		sampler_new(&sampling->context, slot < SAMPLERS_MAX ? 1U << slot : 0);
	if (!sampling->samplers[slot])
		sampling->out_of_memory = true;
	return sampling->samplers[slot];
}

uint32_t reconcile_match(struct sampling *sampling)
{
	uint32_t kept = 0;

	memset(sampling->by_spec, 0, sizeof(sampling->by_spec));
	FOR_EACH_SAMPLER(sampler, sampling->samplers) {
		if (sampler_is_sideband(sampler))
			continue;
		for (size_t i = 0; i < sampling->config.n_specs && !(kept & sampler->bit); i++) {
			if (!sampling->by_spec[i] &&
			    sampling->config.specs[i].identity == sampler->event_set.identity) {
				sampling->by_spec[i] = sampler;
				kept |= sampler->bit;
			}
		}
		if (!(kept & sampler->bit))
			sampler->selection.n_events = 0;
	}
	return kept;
}

static void configure_sampler(struct sampling *sampling, size_t index)
{
	const struct sampler_spec *spec = &sampling->config.specs[index];
	size_t slot = 0;

	while (!sampling->by_spec[index] && sampling->samplers[slot])
		slot++;
	if (!sampling->by_spec[index])
		sampling->by_spec[index] = add_sampler(sampling, slot);

	struct sampler *sampler = sampling->by_spec[index];

	if (!sampler)
		return;
	sampler->selection = spec->selection;
	sampler->failure = spec->failure;
	sampler->reason = spec->reason;
	sampler->event_set = (struct event_set){
		.kind = spec->request.kind,
		.identity = spec->identity,
		.name_key = hash_add_text(0, spec->selection.name, strlen(spec->selection.name)),
		.description = spec->selection.description,
		.note = spec->selection.note,
	};
	memcpy(sampler->event_set.name, spec->selection.name, sizeof(sampler->event_set.name));
}

/* One sideband sampler serves all the others. It runs only while one of those has events. */
static void configure_sideband(struct sampling *sampling)
{
	uint32_t kinds = 0;

	for (size_t i = 0; i < sampling->config.n_specs; i++)
		if (sampling->config.specs[i].failure == 0)
			kinds |= sample_kind_mask(sampling->config.specs[i].request.kind);
	if (kinds == 0) {
		sampler_free(TAKE(sampling->samplers[SAMPLERS_MAX]));
		processes_expire(&sampling->processes, UINT64_MAX);
		return;
	}

	struct sampler *sampler = sampling_sideband(sampling);

	if (!sampler)
		sampler = add_sampler(sampling, SAMPLERS_MAX);
	if (sampler)
		event_selection_for_sideband(&sampler->selection,
		                             kinds & sample_kind_mask(SAMPLE_MEMORY));
}

static void update_coverage(struct sampling *sampling)
{
	_cleanup_(coverage_deinit) struct coverage before = sampling->coverage;

	sampling->coverage = (struct coverage){};
	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *section = &sampling->config.sections[i];
		const struct sampler *sampler =
			section->spec < SAMPLERS_MAX ? sampling->by_spec[section->spec] : NULL;

		if (coverage_add(&sampling->coverage, section->profile, section->kind,
		                 sampler ? sampler->bit : 0) < 0)
			sampling->out_of_memory = true;
	}
	cgroup_filter_update(&sampling->filter, &before);
}

void reconcile_apply(struct sampling *sampling, uint32_t kept)
{
	for (size_t slot = 0; slot < SAMPLERS_MAX; slot++)
		if (!(kept & 1U << slot))
			sampler_free(TAKE(sampling->samplers[slot]));
	for (size_t i = 0; i < sampling->config.n_specs; i++)
		configure_sampler(sampling, i);
	configure_sideband(sampling);
	update_coverage(sampling);
}
