/* The names that mean the same on every processor: generic hardware, cache and software events. */
#pragma once

#include "base/suggestion.h"
#include "event/modifiers.h"

/* False if the name is not one of them. */
bool generic_encode(const char *name, struct pmud_event *event);

void generic_suggest(struct suggestion *suggestion);

/*
 * Warns where the kernel accepts a software event's exclude flags but does not act as they say,
 * and fails where the count would hold none of what was asked for.
 */
int generic_check_modes(struct pmud_event *event, const struct modifiers *modifiers,
                        struct pmud_error *error);
