/*
 * Encodes event names with libpfm4. Callers see neither libpfm4's error codes nor its defaults,
 * such as excluding guests.
 */
#pragma once

#include "lib/event/catalog-visitor.h"
#include "lib/event/libpfm-models.h"
#include "lib/event/modifiers.h"
#include "lib/event/pmu-set.h"

/* The model of the events that every Intel processor has. */
#define LIBPFM_ARCHITECTURAL "ix86arch"

/* The models in which a name without MODEL:: is looked up. */
struct libpfm_target {
	/* From libpfm_model_for(). */
	const char *model;
	/* Whether to search the models that libpfm4 detects on this host too. */
	bool host;
	/* For a core PMU, core models are searched. For any other PMU, its own uncore model is. */
	const struct pmu *pmu;
};

/* How libpfm4 parsed the text of one of Intel's core events. Empty for any other event. */
struct libpfm_parse {
	/* EVENT.UMASK for each unit mask, or just EVENT. */
	struct text_list names;
	/* The codes that libpfm4 gives those names without any modifier. */
	uint64_t plain_config;
	uint64_t plain_config1;
};

/*
 * Encodes [MODEL::]EVENT[:UMASK...][:MODIFIER...]. perf's modifier letters among them are added to
 * modifiers, not applied. Returns 1, or 0 if no model of the target has an event of that name.
 */
int libpfm_encode(const struct libpfm_target *target, const char *text, struct pmud_event *event,
                  struct modifiers *modifiers, struct libpfm_parse *parse,
                  struct pmud_error *error);

/* The core models' events, as EVENT:UMASK where they have unit masks. */
void libpfm_list(const struct libpfm_target *target, struct catalog_visitor *visitor);
