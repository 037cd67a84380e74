/*
 * Keeps the drain's cgroup table current from the hook's notifications, and by a scan of the
 * directories when some of those were lost.
 */
#pragma once

#include "daemon/count/bpf/drain.h"

/*
 * Reports created cgroups to the backend_host, and removed ones after draining their final totals.
 */
void cgroup_sync(struct drain *drain);
