/* The kernel's tracepoints, named SYSTEM:NAME, whose numbers are in tracefs. */
#pragma once

#include "lib/event/modifiers.h"

/* Encodes SYSTEM:NAME[:MODIFIERS]. Returns 1, or 0 if tracefs is unreadable or lacks the name. */
int tracepoint_encode(const char *sysfs, const char *text, struct pmud_event *event,
                      struct modifiers *modifiers, struct pmud_error *error);

/* The names that match SYSTEM:NAME, where either half may be a glob. */
int tracepoint_list(const char *sysfs, const char *pattern, struct text_list *ret);

/* Why no tracepoint can be looked up, or NULL. */
const char *tracepoint_why_unavailable(const char *sysfs);
