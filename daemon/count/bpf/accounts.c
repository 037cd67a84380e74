#include "daemon/count/bpf/accounts.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

enum {
	BATCH_WORDS = 8192,
	/* The mapping grows in steps of this many bytes. All of it is resident. */
	MAPPING_STEP = 256 * 1024,
	KEY_WORDS = sizeof(struct hash_key) / sizeof(uint64_t),
};

static bool is_copied(const struct accounts *accounts)
{
	return accounts->hook->config.layout == 1;
}

void accounts_init(struct accounts *accounts, const struct hook *hook)
{
	*accounts = (struct accounts){ .hook = hook,
		                       .n_words = (uint32_t)hook_words(&hook->config),
		                       .stride = (uint32_t)hook_stride(&hook->config) };
	if (!is_copied(accounts))
		return;
	accounts->stride = KEY_WORDS + accounts->n_words + 1;
	accounts->copies =
		(struct hashmap){ .entry_size = accounts->stride * (uint32_t)sizeof(uint64_t),
		                  .min_slots = 1024 };
}

void accounts_deinit(struct accounts *accounts)
{
	if (accounts->mapped_size > 0)
		munmap(accounts->words, accounts->mapped_size);
	hashmap_deinit(&accounts->copies);
	*accounts = (struct accounts){};
}

int accounts_add_copy(struct accounts *accounts, uint64_t key, uint32_t *ret_slot)
{
	uint64_t *copy = hashmap_ensure(&accounts->copies, key, 0);

	if (accounts->copies.count > 0)
		accounts->words = (uint64_t *)hashmap_at(&accounts->copies, 0) + KEY_WORDS;
	if (!copy)
		return -ENOMEM;
	copy[KEY_WORDS + accounts->n_words] = key;
	accounts->count = (uint32_t)accounts->copies.count;
	*ret_slot = hashmap_index(&accounts->copies, copy);
	return 0;
}

static int copy_entries(struct accounts *accounts)
{
	const uint32_t room = BATCH_WORDS / (accounts->n_words + 1);
	uint64_t keys[BATCH_WORDS];
	uint64_t *values = keys + room;
	uint32_t bucket = 0;
	int r = 0;

	for (bool first = true; r == 0; first = false) {
		uint32_t count = room;

		r = bpf_map_lookup_batch(accounts->hook->fds[HOOK_FD_ACCOUNTS],
		                         first ? NULL : &bucket, &bucket, keys, values, &count,
		                         NULL);
		if (r < 0 && r != -ENOENT)
			return r;
		for (size_t i = 0; i < count; i++) {
			uint32_t slot = 0;

			if (accounts_add_copy(accounts, keys[i], &slot) < 0)
				return -ENOMEM;
			memcpy(accounts->words + (size_t)slot * accounts->stride,
			       values + i * accounts->n_words,
			       accounts->n_words * sizeof(uint64_t));
		}
	}
	return 0;
}

int accounts_update(struct accounts *accounts)
{
	if (is_copied(accounts))
		return copy_entries(accounts);

	const struct hook *hook = accounts->hook;
	const uint64_t slots_used = hook->losses->slots_used;
	const uint32_t count = (uint32_t)MIN(slots_used, hook->config.capacity);
	const size_t entry_size = accounts->stride * sizeof(uint64_t);

	if (count * entry_size > accounts->mapped_size) {
		const size_t wanted = count * entry_size + accounts->mapped_size / 8;
		const size_t size = MIN((wanted / MAPPING_STEP + 1) * MAPPING_STEP,
		                        hook->config.capacity * entry_size);
		void *words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
		                   hook->fds[HOOK_FD_ACCOUNTS], 0);

		if (words == MAP_FAILED)
			return error_errno();
		madvise(words, size, MADV_DONTFORK);
		if (accounts->mapped_size > 0)
			munmap(accounts->words, accounts->mapped_size);
		accounts->words = words;
		accounts->mapped_size = size;
	}
	accounts->count = count;
	return 0;
}

bool accounts_find_made(const struct accounts *accounts, uint64_t number, uint32_t *ret_slot)
{
	if (is_copied(accounts))
		return false;

	const uint64_t made = accounts->hook->losses->made[number % HOOK_MADE_LOG_SIZE];

	*ret_slot = (uint32_t)made;
	return made == HOOK_MADE(number, *ret_slot) && *ret_slot < accounts->count;
}

bool accounts_retire(const struct accounts *accounts, uint32_t slot)
{
	const int fd = accounts->hook->fds[HOOK_FD_SLOTS];
	const uint64_t key = accounts_key(accounts, slot);
	uint32_t current = 0;

	if (is_copied(accounts))
		return false;

	const int r = bpf_map_lookup_elem(fd, &key, &current);

	if (r < 0)
		return r == -ENOENT;
	return current != slot || bpf_map_delete_elem(fd, &key) == 0;
}

bool accounts_free(struct accounts *accounts, uint32_t slot)
{
	uint64_t *entry = accounts->words + (size_t)slot * accounts->stride;

	/* The key goes first, so that a daemon that is killed here leaves no half of an entry. */
	__atomic_store_n(&entry[accounts->n_words], 0, __ATOMIC_SEQ_CST);
	memset(entry, 0, accounts->n_words * sizeof(uint64_t));
	return bpf_map_update_elem(accounts->hook->fds[HOOK_FD_FREE_SLOTS], NULL, &slot, BPF_ANY) ==
	       0;
}
