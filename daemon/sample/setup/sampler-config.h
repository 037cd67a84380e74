/*
 * What the profiles ask for, boiled down to one order for each event that is to be sampled.
 * Sections that come to the same event share an order, however they name it.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/perf/event-select.h"

enum {
	SAMPLERS_MAX = 16,
	/* With the one that follows processes and cgroups, which is the last. */
	SAMPLER_SLOTS = SAMPLERS_MAX + 1
};

struct sampler_spec {
	/* Its event points into one of the profiles. */
	struct sampling_request request;
	uint64_t identity;
	struct event_selection recipe;
	/* Why there is no recipe. */
	int failure;
	struct pmud_error reason;
	/* The profiles asked for different things. */
	bool is_compromise;
};

/* One section of one profile. */
struct config_section {
	struct profile *profile;
	enum sample_kind kind;
	/* SIZE_MAX if there was no room for its order. */
	size_t spec;
};

struct sampler_config {
	struct sampler_spec *specs;
	size_t n_specs;
	/* By profile. */
	struct config_section *sections;
	size_t n_sections;
};

/* refusal, if set, is why nothing at all can be sampled here. */
int sampler_config_init(struct sampler_config *config, struct profile *const *profiles,
                        size_t count, const struct pmud_encoder *encoder, const char *refusal);
void sampler_config_deinit(struct sampler_config *config);
