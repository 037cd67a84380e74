/*
 * What pmuctl check shows of a usable profile: selectors, access, encodings, metrics and sampling.
 */
#pragma once

#include "lib/plan/fit-prediction.h"

struct profile_summary {
	const struct profile *profile;
	/* NULL if the profile is not for this processor. */
	const struct fit_prediction *prediction;
	/* If it is not for this processor, the model that it was encoded for instead. Else NULL. */
	const char *other_cpu;
};

/* Returns the exit status. */
int summary_print(const struct profile_summary *summary);
void summary_write_json(struct buffer *out, const struct profile_summary *summary);

/* Writes only the members that depend on the processor. prediction may be NULL. */
void summary_write_counts(struct buffer *out, const struct profile *profile,
                          const struct fit_prediction *prediction);
