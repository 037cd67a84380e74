/*
 * One Watch stream. It remembers the totals of each series as it last reported them, so its
 * differences always add up to the totals. A client that falls behind, or has used up its rate
 * limits, gets one longer interval in place of a backlog.
 */
#pragma once

#include "daemon/api/read-query.h"

int watch_call_start(const struct call *call, struct event_base *base, struct counting *counting,
                     uint64_t interval_ns);
