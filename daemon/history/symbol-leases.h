/*
 * The symbols that unnamed blocks of samples need: see lib/history/sample-resolver.h. They are held
 * in the symbol cache while such blocks are in memory, and are stored along with them. Once stored,
 * they serve the blocks of SYMBOLS_LEASE_NS.
 */
#pragma once

#include "daemon/history/recorder.h"
#include "daemon/sample/store/symbol-cache.h"

/* The key is symbols_key(). */
struct symbol_lease {
	struct hash_key key;
	/* A reference, or NULL. */
	struct symbol_entry *entry;
	size_t size;
	/* CLOCK_MONOTONIC, or 0: the end of the last block that uses it, and when it was stored. */
	uint64_t used_ns;
	uint64_t stored_ns;
};

struct symbol_leases {
	struct hashmap by_key;
	/* /proc/kallsyms, compressed, while it waits to be stored. */
	struct buffer kernel;
	uint64_t kernel_stored_ns;
	/* recorder_losses() when the times of storing were last known to hold. */
	uint64_t losses_seen;
};

void symbol_leases_init(struct symbol_leases *leases);
void symbol_leases_deinit(struct symbol_leases *leases);

/* Holds all that is in the cache, since it is not known what a worker's blocks will use. */
void symbol_leases_hold_all(struct symbol_leases *leases, const struct symbol_cache *cache);

/* Lets go of what no block has used since then, and forgets the leases that are over. */
void symbol_leases_release(struct symbol_leases *leases, uint64_t used_ns, uint64_t now_ns);

/* Ends every lease if the store may have lost anything. */
void symbol_leases_check(struct symbol_leases *leases, const struct recorder *recorder);

/* Adds what blocks have used since then, and the store lacks, to the batch that is being filled. */
void symbol_leases_store(struct symbol_leases *leases, struct recorder *recorder, uint64_t used_ns,
                         uint64_t now_ns);

bool symbol_lease_is_valid(uint64_t stored_ns, uint64_t now_ns);
