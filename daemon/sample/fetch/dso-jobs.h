/*
 * The jobs that find the file of each executable mapping, and put its extract (its symbols and
 * source lines: see lib/symbol/parser/extract.h) into the symbol cache.
 */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"

/*
 * Gives the process's cgroup a claim on the DSOs that are cached, and submits jobs for the others.
 */
void dso_jobs_submit(struct symbol_fetcher *fetcher, struct process *process);
