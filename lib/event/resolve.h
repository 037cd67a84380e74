/*
 * Encodes one event whose text syntax_event_split() has split: finds the PMUs that count it, and
 * builds a part (see struct pmud_event) for each.
 */
#pragma once

#include "lib/event/encoder.h"

/* group_modifiers may be NULL. The event is left without a name. */
int resolve_event(const struct pmud_encoder *encoder, const struct syntax_event *text,
                  const char *group_modifiers, struct pmud_event *event, struct pmud_error *error);
