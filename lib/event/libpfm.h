/* Event names through libpfm4. Its error codes and its defaults stop here. */
#pragma once

#include "lib/event/listing.h"
#include "lib/event/modifiers.h"
#include "lib/event/pmu-set.h"

/* The model of the events that every Intel processor has. */
#define LIBPFM_ARCHITECTURAL "ix86arch"

/* The models in which a name without MODEL:: is looked up. */
struct libpfm_target {
	const struct cpu_model *cpu;
	/* Also those that libpfm4 finds on this host. */
	bool host;
	/* A core PMU takes the names of core models, and any other those of its own uncore model.
	 */
	const struct pmu *pmu;
};

/* What libpfm4 took the text of one of Intel's core events for. Empty for any other. */
struct libpfm_reading {
	/* EVENT.UMASK for each unit mask, or just EVENT. */
	struct text_list names;
	/* The codes that it gives those without any modifier. */
	uint64_t plain_config;
	uint64_t plain_config1;
};

void libpfm_reading_deinit(struct libpfm_reading *reading);

/*
 * Encodes [MODEL::]EVENT[:UMASK...][:MODIFIER...]. perf's modifier letters among them are added to
 * modifiers, not applied. Returns 1, or 0 if no model of the target has an event of that name.
 */
int libpfm_encode(const struct libpfm_target *target, const char *text, struct pmud_event *event,
                  struct modifiers *modifiers, struct libpfm_reading *reading,
                  struct pmud_error *error);

/* The core models' events, as EVENT:UMASK where they have unit masks. */
void libpfm_list(const struct libpfm_target *target, struct listing *listing);
