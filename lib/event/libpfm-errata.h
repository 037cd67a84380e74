/*
 * Corrects libpfm4 4.13, which gives some of Intel's events the code of a different event. However
 * such an event is spelt, it gets the code from Intel's tables or from cores.txt, and keeps the
 * modifiers of its text.
 */
#pragma once

#include "lib/event/libpfm.h"
#include "lib/event/tables.h"

/* event and parse are as libpfm_encode() left them. */
int libpfm_errata_apply(struct pmud_event *event, const struct libpfm_parse *parse,
                        const struct tables *tables, struct pmud_error *error);
