/* The kernel back end: one perf event for each cgroup, CPU and event, which the kernel switches. */
#pragma once

#include "daemon/count/backend.h"

/* The caller owns *ret even if this fails. */
int kernel_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error);
