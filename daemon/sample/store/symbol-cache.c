#include "daemon/sample/store/symbol-cache.h"

#include "lib/base/cleanup.h"
#include "lib/base/list.h"

#include <string.h>

/* One cgroup's claims, with the least recently used first. */
struct cache_cgroup {
	struct cgroup_account account;
	TAILQ_HEAD(, symbol_claim) claims;
	struct id_map claims_by_entry;
};

struct symbol_claim {
	struct symbol_entry *entry;
	struct cache_cgroup *cgroup;
	LIST_ENTRY(symbol_claim) entry_link;
	TAILQ_ENTRY(symbol_claim) cgroup_link;
};

void symbol_cache_deinit(struct symbol_cache *cache)
{
	id_map_deinit(&cache->entries_by_digest);
	cgroup_accounts_deinit(&cache->accounts);
}

static size_t cost_of(const struct symbol_entry *entry)
{
	return entry->size + SYMBOL_CACHE_ENTRY_OVERHEAD;
}

static void cgroup_free_if_empty(struct symbol_cache *cache, struct cache_cgroup *cgroup)
{
	if (!TAILQ_EMPTY(&cgroup->claims))
		return;
	id_map_deinit(&cgroup->claims_by_entry);
	cgroup_accounts_remove(&cache->accounts, &cgroup->account);
}

static struct cache_cgroup *ensure_cgroup(struct symbol_cache *cache, struct cgroup_key key)
{
	struct cache_cgroup *cgroup = id_map_get(&cache->accounts.by_id, key.id);

	if (cgroup)
		return cgroup;
	cgroup = cgroup_accounts_add(&cache->accounts, key, sizeof(*cgroup));
	if (cgroup)
		TAILQ_INIT(&cgroup->claims);
	return cgroup;
}

/*
 * Whether another cgroup of the claim's group has a claim on its entry. Either the entry's claims
 * or the group's cgroups may be thousands, so both are searched in step, until one has run out.
 */
static bool is_shared_in_group(const struct symbol_claim *claim)
{
	const struct account_group *group = claim->cgroup->account.group;
	const struct symbol_claim *other = LIST_FIRST(&claim->entry->claims);

	for (size_t i = 0; other && i < group->accounts.count; i++) {
		const struct cache_cgroup *member = group->accounts.items[i].data;

		if (other->cgroup->account.group == group ||
		    (member != claim->cgroup &&
		     id_map_get(&member->claims_by_entry, (uintptr_t)claim->entry)))
			return true;
		other = LIST_NEXT(other, entry_link);
	}
	return false;
}

/* The claim must not be on its entry's list. Negated bytes are a refund. */
static void charge(const struct symbol_claim *claim, size_t bytes)
{
	cgroup_accounts_charge(&claim->entry->cache->accounts, &claim->cgroup->account, bytes,
	                       is_shared_in_group(claim) ? 0 : bytes);
}

static void drop_bytes(struct symbol_entry *entry)
{
	struct symbol_cache *cache = entry->cache;

	if (id_map_get(&cache->entries_by_digest, entry->digest) == entry)
		id_map_remove(&cache->entries_by_digest, entry->digest);
	cache->bytes -= cost_of(entry);
	cache->count--;
	free(TAKE(entry->bytes));
}

static void claim_free(struct symbol_claim *claim)
{
	struct symbol_entry *entry = claim->entry;
	struct cache_cgroup *cgroup = claim->cgroup;

	LIST_REMOVE(claim, entry_link);
	charge(claim, -cost_of(entry));
	TAILQ_REMOVE(&cgroup->claims, claim, cgroup_link);
	id_map_remove(&cgroup->claims_by_entry, (uintptr_t)entry);
	cgroup_free_if_empty(entry->cache, cgroup);
	free(claim);
}

int symbol_entry_claim(struct symbol_entry *entry, struct cgroup_key key)
{
	if (!entry->bytes)
		return 0;

	struct cache_cgroup *cgroup = ensure_cgroup(entry->cache, key);

	if (!cgroup)
		return -ENOMEM;

	struct symbol_claim *claim = id_map_get(&cgroup->claims_by_entry, (uintptr_t)entry);

	if (claim) {
		TAILQ_REMOVE(&cgroup->claims, claim, cgroup_link);
		TAILQ_INSERT_TAIL(&cgroup->claims, claim, cgroup_link);
		return 0;
	}
	claim = malloc(sizeof(*claim));
	if (!claim || id_map_put(&cgroup->claims_by_entry, (uintptr_t)entry, claim) < 0) {
		free(claim);
		cgroup_free_if_empty(entry->cache, cgroup);
		return -ENOMEM;
	}
	*claim = (struct symbol_claim){ .entry = entry, .cgroup = cgroup };
	charge(claim, cost_of(entry));
	LIST_INSERT_HEAD(&entry->claims, claim, entry_link);
	TAILQ_INSERT_TAIL(&cgroup->claims, claim, cgroup_link);
	return 0;
}

bool symbol_entry_is_claimed_by(const struct symbol_entry *entry, uint64_t cgroup_id)
{
	const struct cache_cgroup *cgroup = id_map_get(&entry->cache->accounts.by_id, cgroup_id);

	return cgroup && id_map_get(&cgroup->claims_by_entry, (uintptr_t)entry);
}

void symbol_cache_resize(struct symbol_cache *cache, size_t bytes_max)
{
	cache->bytes_max = bytes_max;
	while (cache->bytes > bytes_max) {
		const struct cache_cgroup *cgroup = cgroup_accounts_largest(&cache->accounts);
		struct symbol_claim *claim = TAILQ_FIRST(&cgroup->claims);
		struct symbol_entry *entry = claim->entry;

		claim_free(claim);
		if (LIST_EMPTY(&entry->claims))
			drop_bytes(entry);
	}
}

struct symbol_entry *symbol_cache_add(struct symbol_cache *cache, char *bytes, size_t size,
                                      uint64_t digest, struct cgroup_key key)
{
	_cleanup_free_ char *own = bytes;
	struct symbol_entry *entry = id_map_get(&cache->entries_by_digest, digest);

	/* The bytes are compared too, since anyone can make two files with the same digest. */
	if (!entry || entry->size != size || memcmp(entry->bytes, bytes, size) != 0) {
		const bool is_first = !entry;

		entry = malloc(sizeof(*entry));
		if (!entry ||
		    (is_first && id_map_put(&cache->entries_by_digest, digest, entry) < 0)) {
			free(entry);
			return NULL;
		}
		*entry = (struct symbol_entry){ .cache = cache,
			                        .digest = digest,
			                        .serial = ++cache->last_serial,
			                        .bytes = TAKE(own),
			                        .size = size };
		cache->bytes += cost_of(entry);
		cache->count++;
	}
	entry->references++;
	if (symbol_entry_claim(entry, key) < 0)
		symbol_entry_unref(TAKE(entry));
	symbol_cache_resize(cache, cache->bytes_max);
	return entry;
}

void symbol_entry_unref(struct symbol_entry *entry)
{
	if (!entry || --entry->references > 0)
		return;
	LIST_FOREACH_SAFE(claim, &entry->claims, entry_link)
		claim_free(claim);
	if (entry->bytes)
		drop_bytes(entry);
	free(entry);
}
