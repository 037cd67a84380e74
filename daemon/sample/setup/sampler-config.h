/*
 * The sampling sections of all profiles, merged into one specification for each sampler that is to
 * run. Sections that resolve to the same events share a specification, however they name them.
 */
#pragma once

#include "daemon/sample/setup/sampler.h"
#include "lib/config/profile.h"

struct sampler_spec {
	/* Its event string points into one of the profiles. */
	struct sampling_request request;
	/* Equal for specifications of the same events, whatever their rate or filter. */
	uint64_t identity;
	struct event_selection selection;
	/* Why no events could be selected, or 0. */
	int failure;
	struct pmud_error reason;
	/* The sections asked for different rates or filters, which the request combines. */
	bool is_merged;
};

/* One sampling section of one profile. */
struct config_section {
	struct profile *profile;
	enum sample_kind kind;
	/* The index of its specification, or SIZE_MAX if there were SAMPLERS_MAX already. */
	size_t spec;
};

struct sampler_config {
	struct sampler_spec *specs;
	size_t n_specs;
	/* The sections of one profile are adjacent. */
	struct config_section *sections;
	size_t n_sections;
};

/* What the events are selected for. */
struct select_host {
	const struct pmud_encoder *encoder;
	const struct cpus *cpus;
	/* NULL, or the reason why nothing can be sampled on this host. */
	const char *refusal;
};

int sampler_config_init(struct sampler_config *config, struct profile *const *profiles,
                        size_t count, const struct select_host *host);
void sampler_config_deinit(struct sampler_config *config);
