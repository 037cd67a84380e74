/* The answers to GetTotals and GetTotalsCompact of io.pmud.reports: running totals of samples. */
#pragma once

#include "daemon/names/name-table.h"
#include "daemon/sample/sampling.h"
#include "daemon/varlink/call.h"

int sample_totals_reply(const struct call *call, struct sampling *sampling,
                        struct name_table *names);

/* run_id tells this run of the daemon from others. */
int sample_totals_reply_compact(const struct call *call, struct sampling *sampling,
                                struct name_table *names, uint64_t run_id);
