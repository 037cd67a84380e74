/*
 * Corrects a process's mappings for memory that has moved. The kernel sends no record for munmap or
 * mremap. So when realloc moves memory to where a file once was, the records still show the file
 * there, while /proc/PID/maps shows anonymous memory. It is not known when the file was unmapped,
 * so samples in that range are attributed to neither.
 */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"

/*
 * Call it once the process's other mappings are complete. It submits a job, which gives each such
 * range a mapping of its own, valid from the same time as the file's.
 */
void moved_memory_find(struct symbol_fetcher *fetcher, struct process *process);
