/*
 * The hook's accounts map, as an array in the daemon's memory, so that reading it takes no system
 * call. An entry's index is called its slot. The hook takes slots from the low end, and finds its
 * entries through another map, by key.
 *
 * An entry is removed in two steps, and neither interrupts a CPU. Once it is retired the hook no
 * longer finds it, and makes a new one when it must. A program that had just found it may still add
 * to it, so it is freed only a while later.
 *
 * A hook of layout 1 has a hash table instead, of which the array is then a copy.
 */
#pragma once

#include "daemon/count/bpf/hook.h"
#include "lib/base/hashmap.h"

struct accounts {
	const struct hook *hook;
	/* Slots below count may be in use. stride and n_words count 64-bit words. */
	uint64_t *words;
	uint32_t count;
	uint32_t stride;
	uint32_t n_words;
	size_t mapped_size;
	/* For layout 1. */
	struct hashmap copies;
};

void accounts_init(struct accounts *accounts, const struct hook *hook);
void accounts_deinit(struct accounts *accounts);

/* Extends the array to every entry that the hook has made. It may move. */
int accounts_update(struct accounts *accounts);

/* For layout 1, whose saved snapshots have no slot: gives the key one. */
int accounts_add_copy(struct accounts *accounts, uint64_t key, uint32_t *ret_slot);

static inline const uint64_t *accounts_entry(const struct accounts *accounts, uint32_t slot)
{
	return accounts->words + (size_t)slot * accounts->stride;
}

/* 0 for a free slot. */
static inline uint64_t accounts_key(const struct accounts *accounts, uint32_t slot)
{
	return __atomic_load_n(&accounts_entry(accounts, slot)[accounts->n_words],
	                       __ATOMIC_ACQUIRE);
}

/*
 * The slot of the entry that the hook made after that many others. Returns false if the hook has
 * made so many since that it no longer says.
 */
bool accounts_find_made(const struct accounts *accounts, uint64_t number, uint32_t *ret_slot);

/* Returns whether the entry is retired. It may have been so already. */
bool accounts_retire(const struct accounts *accounts, uint32_t slot);

/* Gives a retired entry's slot back to the hook. Returns whether it has. */
bool accounts_free(struct accounts *accounts, uint32_t slot);
