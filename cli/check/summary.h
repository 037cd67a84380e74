/* What a profile means, as pmuctl check shows it. */
#pragma once

#include "lib/plan/fit-prediction.h"

struct meaning {
	const struct profile *profile;
	/* NULL if the profile is not for this processor. */
	const struct fit_prediction *forecast;
	/* The model that it has been encoded for instead, or NULL. */
	const char *other_cpu;
};

/* Returns an exit status. */
int meaning_print(const struct meaning *meaning);
void meaning_write_json(struct buffer *out, const struct meaning *meaning);

/* Only the members that depend on the processor. forecast may be NULL. */
void meaning_write_counts(struct buffer *out, const struct profile *profile,
                          const struct fit_prediction *forecast);
