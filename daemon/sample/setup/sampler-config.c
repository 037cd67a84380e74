#include "daemon/sample/setup/sampler-config.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"

struct resolver {
	const struct pmud_encoder *encoder;
	const char *refusal;
};

void sampler_config_deinit(struct sampler_config *config)
{
	for (size_t i = 0; i < config->n_sections; i++)
		profile_unref(config->sections[i].profile);
	free(config->sections);
	free(config->specs);
	*config = (struct sampler_config){};
}

static void resolve(struct sampler_spec *spec, const struct resolver *resolver)
{
	const struct sampling_request *request = &spec->request;
	const char *text = request->event ? request->event : "";

	if (resolver->refusal)
		spec->failure = error_set(&spec->reason, -EOPNOTSUPP, "%s", resolver->refusal);
	else
		spec->failure = event_selection_choose(&spec->recipe, resolver->encoder, request,
		                                       -1, &spec->reason);
	spec->recipe.kind = request->kind;
	spec->identity = spec->failure == 0
	                         ? event_selection_id(&spec->recipe)
	                         : hash_add_text(hash_add(request->kind, request->branch_filter),
	                                         text, strlen(text));
}

static bool same_terms(const struct sampling_request *a, const struct sampling_request *b)
{
	return a->frequency == b->frequency && a->period == b->period &&
	       a->min_latency == b->min_latency && a->branch_filter == b->branch_filter &&
	       a->lbr_call_stack == b->lbr_call_stack;
}

static const struct sampling_request *request_of(const struct config_section *line)
{
	return &line->profile->sampling.of[line->kind].request;
}

/* Finds the order for the menu's last line, or makes it. */
static int place(struct sampler_config *config, const struct resolver *resolver)
{
	struct config_section *line = &config->sections[config->n_sections - 1];
	const struct sampling_request *request = request_of(line);

	/* A thousand profiles may say the same, and the kernel need only be asked once. */
	for (const struct config_section *other = config->sections; other < line; other++) {
		line->spec = other->spec;
		if (sampling_request_same_event(request_of(other), request) &&
		    request_of(other)->branch_filter == request->branch_filter)
			return 0;
	}

	struct sampler_spec *spec = ARRAY_APPEND(config->specs, config->n_specs);

	if (!spec)
		return -ENOMEM;
	spec->request = *request;
	resolve(spec, resolver);
	for (line->spec = 0; config->specs[line->spec].identity != spec->identity;)
		line->spec++;
	if (line->spec == SAMPLERS_MAX)
		line->spec = SIZE_MAX;
	if (line->spec != config->n_specs - 1)
		config->n_specs--;
	return 0;
}

static void widen(struct sampler_spec *spec, const struct sampling_request *request)
{
	spec->is_compromise |= !same_terms(&spec->request, request);
	sampling_request_merge(&spec->request, request);
}

/* A CPU has one set of branch records and one filter for it, whichever events read them. */
static void share_branch_records(struct sampler_config *config, const struct sampler_spec *owner)
{
	for (struct sampler_spec *spec = config->specs; spec < config->specs + config->n_specs;
	     spec++) {
		struct sampling_request terms = spec->request;

		/* A filter that was refused must not pass for another section's. */
		if (spec->failure != 0)
			continue;
		if (terms.kind == SAMPLE_BRANCHES)
			terms.branch_filter = owner->request.branch_filter;
		terms.lbr_call_stack = false;
		widen(spec, &terms);
	}
}

int sampler_config_init(struct sampler_config *config, struct profile *const *profiles,
                        size_t count, const struct pmud_encoder *encoder, const char *refusal)
{
	const struct resolver resolver = { encoder, refusal };

	for (size_t i = 0; i < count * N_SAMPLE_KINDS; i++) {
		struct profile *profile = profiles[i / N_SAMPLE_KINDS];
		const enum sample_kind kind = (enum sample_kind)(i % N_SAMPLE_KINDS);

		if (profile->sampling.of[kind].line == 0)
			continue;

		struct config_section *line = ARRAY_APPEND(config->sections, config->n_sections);

		if (!line)
			return -ENOMEM;
		*line = (struct config_section){ profile_ref(profile), kind, SIZE_MAX };
		if (place(config, &resolver) < 0)
			return -ENOMEM;
		if (line->spec != SIZE_MAX)
			widen(&config->specs[line->spec], request_of(line));
	}

	for (size_t i = 0; i < config->n_specs; i++)
		if (config->specs[i].request.kind == SAMPLE_BRANCHES &&
		    config->specs[i].failure == 0)
			share_branch_records(config, &config->specs[i]);
	for (size_t i = 0; i < config->n_specs; i++)
		if (config->specs[i].is_compromise)
			resolve(&config->specs[i], &resolver);
	return 0;
}
