/*
 * An excerpt as a source of records, as if it were a recording of those cgroups alone. For workers
 * only: it waits for the files and the mappings of those cgroups' processes.
 *
 * Its records make a valid perf stream as they stand. Every event has PERF_SAMPLE_IDENTIFIER, with
 * the id index + 1, and PERF_SAMPLE_PERIOD, so one that ran at several rates is still one event. A
 * process is introduced just before its first sample, as an exec, and each mapping and thread name
 * just before the first sample that could need it. Nothing is said of any other process.
 */
#pragma once

#include "daemon/sample/query/replay-files.h"
#include "daemon/sample/query/store-query.h"
#include "lib/sample/record-source.h"

#include <sys/utsname.h>

struct replay {
	struct record_source source;
	const struct store_query *store_query;
	struct replay_files files;
	struct utsname host;
};

/* The excerpt must outlive it. It hands source.notes a copy of the excerpt's. */
int replay_init(struct replay *replay, const struct store_query *store_query,
                struct pmud_error *error);
void replay_deinit(struct replay *replay);
