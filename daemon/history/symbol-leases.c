#include "daemon/history/symbol-leases.h"

#include "lib/history/sample-resolver.h"

void symbol_leases_init(struct symbol_leases *leases)
{
	*leases = (struct symbol_leases){ .by_key = HASHMAP_OF(struct symbol_lease) };
}

static struct symbol_lease *lease_at(const struct symbol_leases *leases, size_t index)
{
	return hashmap_at(&leases->by_key, index);
}

void symbol_leases_deinit(struct symbol_leases *leases)
{
	for (size_t i = 0; i < leases->by_key.count; i++)
		symbol_entry_unref(lease_at(leases, i)->entry);
	hashmap_deinit(&leases->by_key);
	buffer_deinit(&leases->kernel);
}

bool symbol_lease_is_valid(uint64_t stored_ns, uint64_t now_ns)
{
	return stored_ns > 0 && now_ns < stored_ns + SYMBOLS_LEASE_NS;
}

/* What cannot be held for lack of memory is not used. */
void symbol_leases_hold_all(struct symbol_leases *leases, const struct symbol_cache *cache)
{
	for (size_t i = 0; i < id_map_count(&cache->entries_by_digest); i++) {
		struct symbol_entry *entry = id_map_at(&cache->entries_by_digest, i);
		struct symbol_lease *lease =
			hashmap_ensure(&leases->by_key, symbols_key(entry->serial), 0);

		if (!lease || lease->entry)
			continue;
		entry->references++;
		lease->entry = entry;
		lease->size = entry->size;
	}
}

void symbol_leases_release(struct symbol_leases *leases, uint64_t used_ns, uint64_t now_ns)
{
	for (size_t i = leases->by_key.count; i-- > 0;) {
		struct symbol_lease *lease = lease_at(leases, i);

		if (lease->used_ns > used_ns)
			continue;
		symbol_entry_unref(TAKE(lease->entry));
		if (!symbol_lease_is_valid(lease->stored_ns, now_ns))
			hashmap_remove(&leases->by_key, lease->key.a, 0);
	}
}

void symbol_leases_check(struct symbol_leases *leases, const struct recorder *recorder)
{
	if (leases->losses_seen == recorder_losses(recorder) && recorder_is_on(recorder))
		return;
	leases->losses_seen = recorder_losses(recorder);
	leases->kernel_stored_ns = 0;
	for (size_t i = 0; i < leases->by_key.count; i++)
		lease_at(leases, i)->stored_ns = 0;
}

static void store(struct recorder *recorder, uint64_t key, const void *bytes, size_t size,
                  uint64_t now_ns)
{
	const struct history_block block = { .kind = HISTORY_SAMPLES,
		                             .cgroup = key,
		                             .from_ns = now_ns - 1,
		                             .to_ns = now_ns,
		                             .data = bytes,
		                             .size = size };

	recorder_add_block(recorder, &block);
}

void symbol_leases_store(struct symbol_leases *leases, struct recorder *recorder, uint64_t used_ns,
                         uint64_t now_ns)
{
	for (size_t i = 0; i < leases->by_key.count; i++) {
		struct symbol_lease *lease = lease_at(leases, i);

		if (lease->used_ns <= used_ns || !symbol_entry_is_kept(lease->entry) ||
		    symbol_lease_is_valid(lease->stored_ns, now_ns))
			continue;
		store(recorder, lease->key.a, lease->entry->bytes, lease->size, now_ns);
		lease->stored_ns = now_ns;
	}
	if (leases->kernel.length == 0)
		return;
	store(recorder, symbols_key_of_kernel(), leases->kernel.data, leases->kernel.length,
	      now_ns);
	leases->kernel_stored_ns = now_ns;
	buffer_deinit(&leases->kernel);
}
