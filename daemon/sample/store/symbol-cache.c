#include "daemon/sample/store/symbol-cache.h"

#include "lib/base/cleanup.h"

#include <string.h>

/* It is charged once for an entry, however many of its cgroups claim that. */
struct subtree {
	size_t bytes;
	size_t queue_index;
	uint64_t key;
	struct prioq accounts;
};

/* One cgroup's claims, with the least recently used first. */
struct account {
	size_t bytes;
	size_t queue_index;
	uint64_t cgroup_id;
	struct subtree *subtree;
	TAILQ_HEAD(, symbol_claim) claims;
	struct id_map claims_by_entry;
};

struct symbol_claim {
	struct symbol_entry *entry;
	struct account *account;
	LIST_ENTRY(symbol_claim) entry_link;
	TAILQ_ENTRY(symbol_claim) account_link;
};

void symbol_cache_deinit(struct symbol_cache *cache)
{
	id_map_deinit(&cache->entries_by_digest);
	id_map_deinit(&cache->subtrees_by_key);
	id_map_deinit(&cache->accounts_by_cgroup);
	prioq_deinit(&cache->subtrees);
}

static size_t cost_of(const struct symbol_entry *entry)
{
	return entry->size + SYMBOL_CACHE_ENTRY_OVERHEAD;
}

static void subtree_free_if_empty(struct symbol_cache *cache, struct subtree *subtree)
{
	if (subtree->accounts.count > 0)
		return;
	id_map_remove(&cache->subtrees_by_key, subtree->key);
	prioq_remove(&cache->subtrees, subtree->queue_index);
	prioq_deinit(&subtree->accounts);
	free(subtree);
}

static struct subtree *subtree_of(struct symbol_cache *cache, uint64_t key)
{
	struct subtree *subtree = id_map_get(&cache->subtrees_by_key, key);

	if (subtree)
		return subtree;
	subtree = calloc(1, sizeof(*subtree));
	if (!subtree ||
	    prioq_put(&cache->subtrees, prioq_descending(0), subtree, &subtree->queue_index) < 0) {
		free(subtree);
		return NULL;
	}
	subtree->key = key;
	if (id_map_put(&cache->subtrees_by_key, key, subtree) < 0)
		subtree_free_if_empty(cache, TAKE(subtree));
	return subtree;
}

static void account_free_if_empty(struct symbol_cache *cache, struct account *account)
{
	if (!TAILQ_EMPTY(&account->claims))
		return;
	id_map_remove(&cache->accounts_by_cgroup, account->cgroup_id);
	prioq_remove(&account->subtree->accounts, account->queue_index);
	subtree_free_if_empty(cache, account->subtree);
	id_map_deinit(&account->claims_by_entry);
	free(account);
}

static struct account *account_of(struct symbol_cache *cache, struct cgroup_key cgroup)
{
	struct account *account = id_map_get(&cache->accounts_by_cgroup, cgroup.id);

	if (account)
		return account;

	struct subtree *subtree = subtree_of(cache, cgroup.subtree);

	account = subtree ? calloc(1, sizeof(*account)) : NULL;
	if (!account || prioq_put(&subtree->accounts, prioq_descending(0), account,
	                          &account->queue_index) < 0) {
		free(account);
		if (subtree)
			subtree_free_if_empty(cache, subtree);
		return NULL;
	}
	account->cgroup_id = cgroup.id;
	account->subtree = subtree;
	TAILQ_INIT(&account->claims);
	if (id_map_put(&cache->accounts_by_cgroup, cgroup.id, account) < 0)
		account_free_if_empty(cache, TAKE(account));
	return account;
}

/* For a claim that is not, or no longer, on its entry's list. bytes may be negated. */
static void charge(const struct symbol_claim *claim, size_t bytes)
{
	struct account *account = claim->account;
	struct subtree *subtree = account->subtree;
	const struct symbol_claim *other = NULL;

	account->bytes += bytes;
	prioq_update(&subtree->accounts, account->queue_index, prioq_descending(account->bytes));
	LIST_FOREACH(other, &claim->entry->claims, entry_link)
		if (other->account->subtree == subtree)
			return;
	subtree->bytes += bytes;
	prioq_update(&claim->entry->cache->subtrees, subtree->queue_index,
	             prioq_descending(subtree->bytes));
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
	struct account *account = claim->account;

	LIST_REMOVE(claim, entry_link);
	charge(claim, -cost_of(entry));
	TAILQ_REMOVE(&account->claims, claim, account_link);
	id_map_remove(&account->claims_by_entry, (uintptr_t)entry);
	account_free_if_empty(entry->cache, account);
	free(claim);
}

int symbol_entry_claim(struct symbol_entry *entry, struct cgroup_key cgroup)
{
	if (!entry->bytes)
		return 0;

	struct account *account = account_of(entry->cache, cgroup);

	if (!account)
		return -ENOMEM;

	struct symbol_claim *claim = id_map_get(&account->claims_by_entry, (uintptr_t)entry);

	if (claim) {
		TAILQ_REMOVE(&account->claims, claim, account_link);
		TAILQ_INSERT_TAIL(&account->claims, claim, account_link);
		return 0;
	}
	claim = malloc(sizeof(*claim));
	if (!claim || id_map_put(&account->claims_by_entry, (uintptr_t)entry, claim) < 0) {
		free(claim);
		account_free_if_empty(entry->cache, account);
		return -ENOMEM;
	}
	*claim = (struct symbol_claim){ .entry = entry, .account = account };
	charge(claim, cost_of(entry));
	LIST_INSERT_HEAD(&entry->claims, claim, entry_link);
	TAILQ_INSERT_TAIL(&account->claims, claim, account_link);
	return 0;
}

bool symbol_entry_is_claimed_by(const struct symbol_entry *entry, uint64_t cgroup_id)
{
	const struct account *account = id_map_get(&entry->cache->accounts_by_cgroup, cgroup_id);

	return account && id_map_get(&account->claims_by_entry, (uintptr_t)entry);
}

void symbol_cache_resize(struct symbol_cache *cache, size_t bytes_max)
{
	cache->bytes_max = bytes_max;
	while (cache->bytes > bytes_max) {
		const struct subtree *subtree = prioq_peek(&cache->subtrees);
		const struct account *account = prioq_peek(&subtree->accounts);
		struct symbol_claim *claim = TAILQ_FIRST(&account->claims);
		struct symbol_entry *entry = claim->entry;

		claim_free(claim);
		if (LIST_EMPTY(&entry->claims))
			drop_bytes(entry);
	}
}

struct symbol_entry *symbol_cache_add(struct symbol_cache *cache, char *bytes, size_t size,
                                      uint64_t digest, struct cgroup_key cgroup)
{
	_cleanup_free_ char *own = bytes;
	struct symbol_entry *entry = id_map_get(&cache->entries_by_digest, digest);

	/* The digest only says where to look: anyone can make two that are equal. */
	if (!entry || entry->size != size || memcmp(entry->bytes, bytes, size) != 0) {
		const bool is_first = !entry;

		entry = malloc(sizeof(*entry));
		if (!entry ||
		    (is_first && id_map_put(&cache->entries_by_digest, digest, entry) < 0)) {
			free(entry);
			return NULL;
		}
		*entry = (struct symbol_entry){
			.cache = cache, .digest = digest, .bytes = TAKE(own), .size = size
		};
		cache->bytes += cost_of(entry);
		cache->count++;
	}
	entry->references++;
	if (symbol_entry_claim(entry, cgroup) < 0)
		symbol_entry_unref(TAKE(entry));
	symbol_cache_resize(cache, cache->bytes_max);
	return entry;
}

void symbol_entry_unref(struct symbol_entry *entry)
{
	if (!entry || --entry->references > 0)
		return;
	for (struct symbol_claim *claim = LIST_FIRST(&entry->claims), *next = NULL; claim;
	     claim = next) {
		next = LIST_NEXT(claim, entry_link);
		claim_free(claim);
	}
	if (entry->bytes)
		drop_bytes(entry);
	free(entry);
}
