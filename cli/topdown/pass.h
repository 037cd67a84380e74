/* A pass counts a few metrics in the cgroup for a while, with a live profile of its own. */
#pragma once

#include "cli/topdown/run.h"

/*
 * metrics has the text for Metric= under each metric's name. Each gets an entry in run->values,
 * unless the cgroup has gone. *ret_idle says whether the cgroup hardly ran. The pass lasts longer
 * than span_ns if some event has not had its turn on the PMU by then. Returns the exit status.
 */
int topdown_pass_measure(struct topdown_run *run, json_t *metrics, uint64_t span_ns,
                         bool *ret_idle);
