/*
 * The kernel reports neither munmap nor mremap. So when realloc moves memory to where a file once
 * was, the records still show the file there. /proc/PID/maps gives that away, as anonymous memory
 * that no record announced. It does not tell when the file went, so the range counts as neither.
 */
#pragma once

#include "daemon/sample/collect/inspector.h"

/*
 * For a worker, once the process's other mappings are complete. Makes a job, which gives each such
 * range a mapping of its own for all the time since the file's.
 */
void moved_memory_look_for(struct inspector *inspector, struct process *process);
