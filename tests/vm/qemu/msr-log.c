/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "qemu/osdep.h"

#include "msr-log.h"

struct msr_log_counts msr_log_counts;

/* The writes in order, and the same as a set. Both point to the same struct msr_access. */
static GQueue writes;
static GHashTable *known;
static GMutex lock;

static guint hash_write(gconstpointer write)
{
	const struct msr_access *msr = write;

	return msr->number ^ msr->value ^ msr->value >> 32;
}

static gboolean equal_writes(gconstpointer left, gconstpointer right)
{
	const struct msr_access *a = left, *b = right;

	return a->number == b->number && a->value == b->value;
}

void msr_log_add(uint32_t number, uint64_t value)
{
	const struct msr_access write = { number, true, value };

	if (value == 0)
		return;

	g_mutex_lock(&lock);
	if (!known)
		known = g_hash_table_new_full(hash_write, equal_writes, g_free, NULL);
	if (!g_hash_table_contains(known, &write)) {
		struct msr_access *copy = g_memdup2(&write, sizeof(write));

		g_hash_table_add(known, copy);
		g_queue_push_tail(&writes, copy);
	}
	g_mutex_unlock(&lock);
}

bool msr_logged(struct msr_access *msr, uint64_t *content)
{
	if (msr->write)
		msr_log_add(msr->number, msr->value);
	return msr_plain(msr, content);
}

struct msr_access msr_log_take(void)
{
	struct msr_access write = {};

	g_mutex_lock(&lock);
	if (!g_queue_is_empty(&writes)) {
		write = *(struct msr_access *)g_queue_pop_head(&writes);
		g_hash_table_remove(known, &write);
	}
	g_mutex_unlock(&lock);
	return write;
}
