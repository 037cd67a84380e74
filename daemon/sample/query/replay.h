/*
 * Replays the samples of a query as a record_source, like a recording of those cgroups alone. It
 * waits for the mappings and the symbols of their processes.
 *
 * Its records form a valid perf stream. Every event has PERF_SAMPLE_IDENTIFIER, with its index + 1
 * as the ID, and PERF_SAMPLE_PERIOD, so one that ran at several rates is still one event. A process
 * is announced as an exec just before its first sample, and each mapping and thread name just
 * before the first sample that could need it. No other process is mentioned.
 */
#pragma once

#include "daemon/sample/query/replay-files.h"
#include "daemon/sample/query/store-query.h"
#include "lib/sample/record-source.h"

#include <sys/utsname.h>

struct replay {
	struct record_source source;
	const struct store_query *query;
	struct replay_files files;
	struct utsname host;
	/* For the consumer: the stream of the sample that it is given. */
	const struct store_stream *stream;
};

/* The query must outlive it. source.notes gets a copy of the query's notes. */
int replay_init(struct replay *replay, const struct store_query *query, struct pmud_error *error);
void replay_deinit(struct replay *replay);
