/*
 * What has been taken from files for their symbols: extracts of binaries (see
 * report/symbols/extract.h) and copies of perf maps. To the daemon they are only bytes.
 *
 * A build is kept once, wherever its copies lie and whether or not it has a build-id. Two files
 * share an entry only if their extracts, build-id included, are the same byte for byte. So a file
 * with a forged build-id can neither change nor reach another's names.
 *
 * Each cgroup that needs an entry has a claim on it, and is charged all of it. Past the limit, the
 * cgroup that is charged most, in the subtree that is charged most, loses the claim that it has
 * used least recently. An entry's bytes go with its last claim. So a cgroup loses names only while
 * no other has more, and making children gains it nothing.
 */
#pragma once

#include "daemon/sample/store/cgroup-key.h"
#include "lib/base/id-map.h"
#include "lib/base/prioq.h"

#include <stdbool.h>
#include <sys/queue.h>

enum {
	/* What an entry is charged beyond its bytes, for all that keeps track of it. */
	SYMBOL_CACHE_ENTRY_OVERHEAD = 512
};

struct symbol_entry {
	struct symbol_cache *cache;
	size_t references;
	uint64_t digest;
	LIST_HEAD(, symbol_claim) claims;
	/* NULL once it has been dropped for room. */
	char *bytes;
	size_t size;
};

struct symbol_cache {
	struct id_map entries_by_digest;
	struct id_map subtrees_by_key;
	struct id_map accounts_by_cgroup;
	struct prioq subtrees;
	size_t bytes_max;
	/* Of the entries that have their bytes. */
	size_t bytes;
	size_t count;
};

/* Every entry must have been released. */
void symbol_cache_deinit(struct symbol_cache *cache);

void symbol_cache_resize(struct symbol_cache *cache, size_t bytes_max);

/* Takes over the bytes, and returns a reference to an entry that the cgroup claims, or NULL. */
struct symbol_entry *symbol_cache_add(struct symbol_cache *cache, char *bytes, size_t size,
                                      uint64_t digest, struct cgroup_key cgroup);

/* The cgroup needs it now. Only -ENOMEM. */
int symbol_entry_claim(struct symbol_entry *entry, struct cgroup_key cgroup);
bool symbol_entry_is_claimed_by(const struct symbol_entry *entry, uint64_t cgroup_id);

void symbol_entry_unref(struct symbol_entry *entry);

static inline bool symbol_entry_is_kept(const struct symbol_entry *entry)
{
	return entry && entry->bytes;
}
