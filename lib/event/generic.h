/* The names that mean the same on every processor: generic hardware, cache and software events. */
#pragma once

#include "lib/event/catalog-visitor.h"
#include "lib/event/modifiers.h"

/* False if the name is not one of them. */
bool generic_encode(const char *name, struct pmud_event *event);

void generic_list(struct catalog_visitor *visitor);

/*
 * Warns where the kernel accepts a software event's exclude flags but does not honour them, and
 * fails where the count would hold none of what was asked for.
 */
int generic_check_modes(struct pmud_event *event, const struct modifiers *modifiers,
                        struct pmud_error *error);

/*
 * Marks cpu-clock or task-clock as implausible if its own modifiers ask for a part of its time,
 * since the kernel counts all of it.
 */
void generic_check_clock(struct pmud_event *event, const struct modifiers *own);

/* Whether it is cpu-clock or task-clock. */
bool generic_is_clock(const struct perf_event_attr *attr);

/* The name of the generic event with that encoding, which the caller owns, or NULL. */
char *generic_name_of(uint32_t type, uint64_t config);
