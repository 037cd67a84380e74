/*
 * Gives names to the locations of unnamed files.
 *
 * Naming means parsing each file's symbols, and all of the kernel's, which costs too much to do at
 * every interval. So the daemon's blocks have only offsets, and a key for each file. Under that key
 * it stores the file's extract (see lib/symbol/parser/extract.h), or /proc/kallsyms, as a block of
 * HISTORY_SAMPLES. Such blocks are named when they are merged an hour later, or when they are read.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/history/history-db.h"
#include "lib/history/sample-names.h"
#include "lib/sample/record-source.h"

/* A block may use symbols that were stored this long before it began. Then they are stored again.
 */
#define SYMBOLS_LEASE_NS (3600 * NS_PER_S)

/* Makes a key of any number. A key is far from the numbers that mean something else. */
static inline uint64_t symbols_key(uint64_t number)
{
	return number % (UINT64_C(1) << 60) | UINT64_C(1) << 60;
}

/* The key of the running kernel's symbols. */
uint64_t symbols_key_of_kernel(void);

struct resolver_options {
	/* The names may be shown to tenants, so only debug files that anyone can read are used. */
	bool is_public;
	bool skips_kernel;
};

/* For the files that have a key. Both block, and fail only with -ENOMEM. */
int sample_names_resolve_stored(struct sample_names *names, struct history_db *db,
                                const struct resolver_options *options);

/* For the files with KEPT_SYMBOLS_NOW, whose origins are from that source. */
int sample_names_resolve_now(struct sample_names *names, struct record_source *source,
                             const struct resolver_options *options);
