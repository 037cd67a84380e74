/*
 * libpfm4 4.13 gives some of Intel's events the code of another. Whichever way such an event is
 * spelt, it gets the code of Intel's tables or of cores.txt, and keeps the modifiers of its text.
 */
#pragma once

#include "lib/event/libpfm.h"
#include "lib/event/tables.h"

/* event and reading are as libpfm_encode() left them. */
int libpfm_mend(struct pmud_event *event, const struct libpfm_reading *reading,
                const struct tables *tables, struct pmud_error *error);
