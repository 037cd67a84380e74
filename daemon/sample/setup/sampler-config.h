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

struct order {
	/* Its event points into one of the profiles. */
	struct sampling_request request;
	uint64_t identity;
	struct recipe recipe;
	/* Why there is no recipe. */
	int failure;
	struct pmud_error reason;
	/* The profiles asked for different things. */
	bool is_compromise;
};

/* One section of one profile. */
struct menu_line {
	struct profile *profile;
	enum sample_kind kind;
	/* SIZE_MAX if there was no room for its order. */
	size_t order;
};

struct menu {
	struct order *orders;
	size_t n_orders;
	/* By profile. */
	struct menu_line *lines;
	size_t n_lines;
};

/* refusal, if set, is why nothing at all can be sampled here. */
int menu_init(struct menu *menu, struct profile *const *profiles, size_t count,
              const struct pmud_encoder *encoder, const char *refusal);
void menu_deinit(struct menu *menu);
