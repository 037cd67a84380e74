/* Encodes one event whose text has been split, with a part for each PMU that counts it. */
#pragma once

#include "lib/event/encoder.h"

/* group_modifiers may be NULL. The event is left without a name. */
int resolve_event(const struct pmud_encoder *encoder, const struct syntax_event *text,
                  const char *group_modifiers, struct pmud_event *event, struct pmud_error *error);
