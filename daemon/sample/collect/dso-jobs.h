/* The inspector's part that gets each of a process's code mappings its binary. */
#pragma once

#include "daemon/sample/collect/inspector.h"

/* Claims the binaries that are at hand for the process's cgroup, and asks for the others. */
void binary_jobs_make(struct inspector *inspector, struct process *process);
