/*
 * Looks up an event name on one PMU: among the PMU's aliases in sysfs, the generic events, the
 * vendor's tables, pmud's built-in events, and libpfm4's.
 */
#pragma once

#include "lib/event/encoder.h"
#include "lib/event/modifiers.h"

struct name_lookup {
	const struct pmud_encoder *encoder;
	const struct pmu *pmu;
	/* The terms that follow the name. They are the caller's to apply. */
	const struct syntax_terms *terms;
	/* The text names no PMU, so generic events take precedence over sysfs aliases. */
	bool bare;

	struct pmud_event *event;
	struct modifiers modifiers;
	struct pmud_error *error;
};

/* Encodes NAME[:ATTRIBUTE]... Returns 1, or 0 if the PMU has no such name. */
int name_lookup_encode(struct name_lookup *lookup, const char *text);

/* Sets the event's PMU, type and vendor from lookup->pmu. */
void name_lookup_set_pmu(const struct name_lookup *lookup);

/* The uncore unit that the tables give for a name, or NULL. */
const char *name_lookup_uncore_unit(const struct pmud_encoder *encoder, const char *text);
