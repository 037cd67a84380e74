/*
 * The messages between the daemon and its writer, on a stream socket. The daemon sends one batch,
 * and the next when that has been answered. Both ends are the same program.
 */
#pragma once

#include "lib/history/timeline.h"
#include "lib/history/upkeep.h"

/* The writer's argv[0]. Its one argument is the store's directory. */
#define WRITER_NAME "pmud-history"

enum {
	/* Its standard input. */
	WRITER_SOCKET = 0
};

/* The batch's cgroups and its blocks follow. */
struct writer_request {
	struct timeline_interval interval;
	struct history_limits limits;
	uint64_t cgroups_size;
	uint64_t blocks_size;
	/* A reader has met damage, so the store is to be checked. */
	bool check;
};

/* It answers a request, or tells of what the upkeep has changed. */
struct writer_report {
	bool is_answer;
	/* In an answer: 0, or why it was not written. -EWOULDBLOCK says that another daemon has it.
	 */
	int32_t result;
	struct pmud_error error;
	/* Why the upkeep has last failed, or empty. */
	struct pmud_error upkeep_error;
	/* What has become of the last damaged store, if there is one. */
	struct pmud_error set_aside;
	/* The store is another than the one that the last batch went to. */
	bool replaced;
	/* Readers have kept SQLite's log from being emptied, and it is too long. */
	bool log_held;
	uint64_t bytes;
	/* The date of the oldest counters, or 0. */
	uint64_t oldest_ns;
};
