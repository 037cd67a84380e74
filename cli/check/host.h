/*
 * Loads and plans a set of profiles together, as pmud would on one host: this one, one that --cpu
 * and --sysfs describe, or one of which only the CPU model is known.
 */
#pragma once

#include "lib/plan/fit-prediction.h"

struct checked_file {
	/* NULL if the file cannot be used. */
	struct profile *profile;
	struct diagnostics diagnostics;
	/*
	 * Whether the profile is for this host's processor. Only then does it have a prediction of
	 * which events fit the PMU.
	 */
	bool planned;
	struct fit_prediction prediction;
	/* What had to be assumed about a host that is not this one. */
	struct text_list assumptions;
};

struct check_host {
	struct pmud_encoder *encoder;
	/* One for each path. */
	struct checked_file *files;
	size_t count;
};

/* Takes ownership of the encoder, even on failure. Errors in a file go to its diagnostics. */
int check_host_init(struct check_host *host, struct pmud_encoder *encoder,
                    const struct text_list *paths);
void check_host_deinit(struct check_host *host);
