/* Writes one Profile of io.pmud.status: what it matches, and the states of its events. */
#pragma once

#include "daemon/api/interfaces.h"

/* The selection must have every series, and their counters must have just been read. */
int profile_status_write(struct buffer *out, const struct profile_file *file,
                         const struct status_context *context, const struct selection *all);
