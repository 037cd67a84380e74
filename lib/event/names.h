/*
 * What a name means on one PMU. It is looked for among the PMU's aliases in sysfs, the generic
 * events, Intel's tables, the events that the presets use, and libpfm4's.
 */
#pragma once

#include "lib/event/encoder.h"
#include "lib/event/modifiers.h"

struct lookup {
	const struct pmud_encoder *encoder;
	const struct pmu *pmu;
	/* The terms that follow the name. They are the caller's to apply. */
	const struct syntax_terms *terms;
	/* No PMU was written, so a generic name comes before an alias. */
	bool bare;

	struct pmud_event *event;
	struct modifiers modifiers;
	struct pmud_error *error;
};

/* Encodes NAME[:ATTRIBUTE]... Returns 1, or 0 if the PMU has no such name. */
int names_encode(struct lookup *lookup, const char *text);

/* Makes the event that PMU's. */
void names_set_pmu(const struct lookup *lookup);

/* The uncore unit that the tables give for a name, or NULL. */
const char *names_uncore_unit(const struct pmud_encoder *encoder, const char *text);
