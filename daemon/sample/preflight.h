/* Detects and logs the conditions on this host that keep sampling from working in full. */
#pragma once

#include "daemon/sample/sampling.h"

/* Checks that the kernel gives samples the right cgroup IDs, and sets cgroup_id_problem. */
void preflight_check_cgroups(struct sampling *sampling);

/* Sets capability_problem. Only the daemon may call this, since a worker has fewer capabilities. */
void preflight_check_capabilities(struct sampling *sampling);

/* Logs these problems, and those of the samplers. */
void preflight_log(const struct sampling *sampling);
