/*
 * In a worker: fetches the mappings and symbols that a report's processes still lack, and waits for
 * them. It uses the worker's copy of the symbol fetcher, with readers of its own. So a report is up
 * to date, and never waits for the files of a cgroup that it is not about.
 */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"

/* Together with the symbol parser's 30 s, this is less than a client waits for a reply. */
#define WORKER_FETCH_WAIT_NS (15 * NS_PER_S)

/*
 * processes has each struct process, with its pointer as the key. The function waits for up to
 * wait_ns. with_data also looks for memory that has moved: see moved-memory.h.
 */
int worker_fetch_run(struct symbol_fetcher *fetcher, const struct id_map *processes, bool with_data,
                     uint64_t wait_ns);
