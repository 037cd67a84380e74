/* The answer to io.pmud.counters.ReadCompact: the totals of all counters, for an exporter. */
#pragma once

#include "daemon/api/read-query.h"

/* run_id tells this run of the daemon from others. */
int compact_read_send(const struct call *call, const struct read_query *query, uint64_t run_id);
