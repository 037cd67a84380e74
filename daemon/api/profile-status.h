/* Writes one Profile of io.pmud.status: what it matches, and the states of its events. */
#pragma once

#include "daemon/api/interfaces.h"

/* all has every series, and their counters have just been read. */
int profile_status_write(struct buffer *out, const struct profile_file *file,
                         const struct status_context *context, const struct selection *all);
