/*
 * One Watch stream. It remembers each series as it last reported it, so its differences always add
 * up to the totals, and a client that falls behind gets one longer interval in place of a backlog.
 * So does a caller that has used up its rates.
 */
#pragma once

#include "daemon/api/query.h"

int watch_start(const struct call *call, struct daemon *daemon, uint64_t interval_ns);
