/*
 * The symbol cache: extracts of DSOs (see lib/symbol/parser/extract.h) and compressed copies of
 * perf maps. The daemon does not parse them.
 *
 * A program or library is kept once, however many copies of its file there are and whether or not
 * it has a build-id. Two files share an entry only if their extracts, build-id included, are the
 * same byte for byte. So a file with a false build-id can neither change nor obtain another file's
 * symbols.
 *
 * Each cgroup that needs an entry has a claim on it, and is charged its whole size. A group of
 * cgroups is charged for it once. Over the limit, the largest cgroup of the largest group (see
 * cgroup-accounts.h) loses the claim that it used least recently. An entry's bytes are evicted with
 * its last claim.
 */
#pragma once

#include "daemon/sample/store/cgroup-accounts.h"

#include <stdbool.h>
#include <sys/queue.h>

enum {
	/* What an entry is charged in addition to its bytes, for the structs that refer to it. */
	SYMBOL_CACHE_ENTRY_OVERHEAD = 512
};

struct symbol_entry {
	struct symbol_cache *cache;
	size_t references;
	uint64_t digest;
	/* No other entry has it, or has had it. */
	uint64_t serial;
	LIST_HEAD(, symbol_claim) claims;
	/* NULL once it has been evicted. */
	char *bytes;
	size_t size;
};

struct symbol_cache {
	struct id_map entries_by_digest;
	struct cgroup_accounts accounts;
	size_t bytes_max;
	/* The size and number of the entries that have not been evicted. */
	size_t bytes;
	size_t count;
	uint64_t last_serial;
};

/* Every entry must have been released. */
void symbol_cache_deinit(struct symbol_cache *cache);

void symbol_cache_resize(struct symbol_cache *cache, size_t bytes_max);

/* Takes over the bytes. Returns a reference to an entry that the cgroup has a claim on, or NULL. */
struct symbol_entry *symbol_cache_add(struct symbol_cache *cache, char *bytes, size_t size,
                                      uint64_t digest, struct cgroup_key cgroup);

/* Gives the cgroup a claim, or marks its claim as just used. Fails only with -ENOMEM. */
int symbol_entry_claim(struct symbol_entry *entry, struct cgroup_key cgroup);
bool symbol_entry_is_claimed_by(const struct symbol_entry *entry, uint64_t cgroup_id);

void symbol_entry_unref(struct symbol_entry *entry);

static inline bool symbol_entry_is_kept(const struct symbol_entry *entry)
{
	return entry && entry->bytes;
}
