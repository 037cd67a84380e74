/*
 * Profiles as they would fare together on one host: this one, one that options describe, or one
 * that is only a model's name.
 */
#pragma once

#include "lib/plan/fit-prediction.h"

struct checked {
	/* NULL if the file cannot be used. */
	struct profile *profile;
	struct diagnostics diagnostics;
	/* Whether it is for that processor, and so has a forecast. */
	bool planned;
	struct fit_prediction forecast;
	/* What was taken for granted about a host that is not this one. */
	struct text_list assumptions;
};

struct check_host {
	struct pmud_encoder *encoder;
	/* One for each path. */
	struct checked *files;
	size_t count;
};

/* Takes the encoder, also if it fails. What is wrong with a file is no failure. */
int check_host_init(struct check_host *host, struct pmud_encoder *encoder,
                    const struct text_list *paths);
void check_host_deinit(struct check_host *host);
