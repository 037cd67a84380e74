/* The jobs that find the file of a mapping, and make the unwind table of one window of it. */
#pragma once

#include "daemon/sample/fetch/symbol-fetcher.h"
#include "daemon/sample/unwind/live-unwinder.h"

struct table_jobs {
	struct symbol_fetcher *fetcher;
	struct live_unwinder *unwinder;
};

/* From now on the unwinder's requests for tables go to the fetcher's readers. */
void table_jobs_init(struct table_jobs *jobs, struct symbol_fetcher *fetcher,
                     struct live_unwinder *unwinder);
