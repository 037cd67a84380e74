/*
 * Encodes perf's mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS], a hardware breakpoint that counts the
 * accesses to an address.
 */
#pragma once

#include "lib/event/modifiers.h"

/* text is what follows "mem:". */
int breakpoint_encode(const char *text, struct pmud_event *event, struct modifiers *modifiers,
                      struct pmud_error *error);
