/* Event names through libpfm4. Its error codes and its defaults stop here. */
#pragma once

#include "base/suggestion.h"
#include "event/modifiers.h"

/* The models in which a name without MODEL:: is looked up. */
struct libpfm_target {
	/* From libpfm_model_for(). May be NULL. */
	const char *model;
	/* Also those that libpfm4 finds on this host. */
	bool host;
};

/*
 * Encodes [MODEL::]EVENT[:UMASK...][:MODIFIER...]. perf's modifier letters among them are added to
 * modifiers, not applied. Returns 1, or 0 if no model of the target has an event of that name.
 */
int libpfm_encode(const struct libpfm_target *target, const char *text, struct pmud_event *event,
                  struct modifiers *modifiers, struct pmud_error *error);

void libpfm_suggest(const struct libpfm_target *target, struct suggestion *suggestion);
