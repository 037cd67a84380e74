#include "daemon/sample/store/dso.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <string.h>

void binaries_deinit(struct binaries *binaries)
{
	id_map_deinit(&binaries->by_key);
	id_map_deinit(&binaries->by_inode);
}

static uint64_t key_of(const struct file_id *id, uint64_t cgroup_id)
{
	return hash_add_text(cgroup_id, (const char *)id, sizeof(*id));
}

/* An overlay changes the high bits. */
static uint64_t inode_key_of(uint64_t inode, uint64_t cgroup_id)
{
	return hash_add(cgroup_id << 32, (uint32_t)inode);
}

const struct binary *binaries_guess(const struct binaries *binaries, uint64_t inode,
                                    uint64_t cgroup_id)
{
	const struct binary *binary =
		id_map_get(&binaries->by_inode, inode_key_of(inode, cgroup_id));

	if (!binary)
		binary = id_map_get(&binaries->by_inode, inode_key_of(inode, 0));
	return binary && binary_failure(binary) == 0 ? binary : NULL;
}

struct binary *binaries_get(struct binaries *binaries, const struct file_id *id, uint64_t cgroup_id)
{
	/* The numbers of devices and mounts are used again, and a tenant may get another's. */
	const uint64_t scope = id->mount_id != 0 ? cgroup_id : 0;
	const uint64_t key = key_of(id, scope);
	struct binary *known = id_map_get(&binaries->by_key, key);

	if (known && known->cgroup_id == scope && memcmp(&known->id, id, sizeof(*id)) == 0)
		return binary_ref(known);

	_cleanup_free_ struct binary *binary = malloc(sizeof(*binary));

	if (!binary || id_map_put(&binaries->by_key, key, binary) < 0)
		return NULL;
	*binary = (struct binary){ .binaries = binaries,
		                   .references = 1,
		                   .id = *id,
		                   .cgroup_id = scope,
		                   .failure = -ENOENT };
	/* Without this, a look-up only takes longer. */
	id_map_put(&binaries->by_inode, inode_key_of(id->inode, scope), binary);
	return TAKE(binary);
}

struct binary *binary_ref(struct binary *binary)
{
	binary->references++;
	return binary;
}

void binary_unref(struct binary *binary)
{
	if (!binary || --binary->references > 0)
		return;

	const uint64_t key = key_of(&binary->id, binary->cgroup_id);
	const uint64_t inode_key = inode_key_of(binary->id.inode, binary->cgroup_id);

	if (id_map_get(&binary->binaries->by_inode, inode_key) == binary)
		id_map_remove(&binary->binaries->by_inode, inode_key);
	if (id_map_get(&binary->binaries->by_key, key) == binary)
		id_map_remove(&binary->binaries->by_key, key);
	symbol_entry_unref(binary->entry);
	free(binary->waiting);
	free(binary);
}

void binary_claim(struct binary *binary, struct cgroup_key cgroup)
{
	if (symbol_entry_is_kept(binary->entry))
		symbol_entry_claim(binary->entry, cgroup);
	if (binary->failure != -EINPROGRESS)
		return;
	for (size_t i = 0; i < binary->n_waiting; i++)
		if (binary->waiting[i].id == cgroup.id)
			return;

	struct cgroup_key *slot = ARRAY_APPEND(binary->waiting, binary->n_waiting);

	if (slot)
		*slot = cgroup;
}

void binary_settle(struct binary *binary, struct symbol_entry *entry, int failure)
{
	symbol_entry_unref(binary->entry);
	binary->entry = entry;
	binary->failure = failure;
	binary->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; entry && i < binary->n_waiting; i++)
		symbol_entry_claim(entry, binary->waiting[i]);
	free(TAKE(binary->waiting));
	binary->n_waiting = 0;
}

int binary_failure(const struct binary *binary)
{
	if (binary->failure < 0)
		return binary->failure;
	return symbol_entry_is_kept(binary->entry) ? 0 : -ENOSPC;
}
