/*
 * Builds the message for a name that was not found, with suggestions. The result is -ENOENT for
 * what looks like a typing mistake, and -ENODEV for what another host may have.
 */
#pragma once

#include "lib/base/suggestion-list.h"
#include "lib/event/encoder.h"

/* pmu is the PMU that the event's text names, or NULL. */
int unknown_name_event(const struct pmud_encoder *encoder, const struct pmu *pmu, const char *text,
                       struct pmud_error *error);

/* For the word before the slash in WORD/TERMS/, which may be meant as a PMU or as an event. */
int unknown_name_pmu_or_event(const struct pmud_encoder *encoder, const char *text,
                              struct pmud_error *error);

/* Passes every event name that could be meant to suggestion_list_offer(). */
void unknown_name_offer_events(const struct pmud_encoder *encoder, struct suggestion_list *nearest);

/* Ends a message that has no suggestion yet with the names that are nearest to the text. */
void unknown_name_add_hint(const struct pmud_encoder *encoder, const char *text,
                           struct pmud_error *error);
