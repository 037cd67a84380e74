/*
 * This directory implements the back end that users know as "kernel": one perf event for each
 * cgroup, CPU and event, which the kernel switches with the cgroup. It also counts uncore PMUs.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops kernel_backend_ops;
