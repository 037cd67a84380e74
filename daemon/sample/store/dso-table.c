#include "daemon/sample/store/dso-table.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <string.h>

void dso_table_deinit(struct dso_table *table)
{
	id_map_deinit(&table->by_key);
	id_map_deinit(&table->by_inode);
}

static uint64_t key_of(const struct file_id *id, uint64_t cgroup_id)
{
	return hash_add_text(cgroup_id, (const char *)id, sizeof(*id));
}

/* Only the low half of the inode number counts, since overlayfs changes the high bits. */
static uint64_t inode_key_of(uint64_t inode, uint64_t cgroup_id)
{
	return hash_add(cgroup_id << 32, (uint32_t)inode);
}

const struct dso_version *dso_table_guess(const struct dso_table *table, uint64_t inode,
                                          uint64_t cgroup_id)
{
	const struct dso_version *dso =
		id_map_get(&table->by_inode, inode_key_of(inode, cgroup_id));

	if (!dso)
		dso = id_map_get(&table->by_inode, inode_key_of(inode, 0));
	return dso && dso_version_failure(dso) == 0 ? dso : NULL;
}

struct dso_version *dso_table_get(struct dso_table *table, const struct file_id *id,
                                  uint64_t cgroup_id)
{
	/* Device and mount numbers are reused, so one tenant may get those that another had. */
	const uint64_t scope = id->mount_id != 0 || id->debug_key != 0 ? cgroup_id : 0;
	const uint64_t key = key_of(id, scope);
	struct dso_version *known = id_map_get(&table->by_key, key);

	if (known && known->cgroup_id == scope && memcmp(&known->id, id, sizeof(*id)) == 0)
		return dso_version_ref(known);

	_cleanup_free_ struct dso_version *dso = malloc(sizeof(*dso));

	if (!dso || id_map_put(&table->by_key, key, dso) < 0)
		return NULL;
	*dso = (struct dso_version){
		.table = table, .references = 1, .id = *id, .cgroup_id = scope, .failure = -ENOENT
	};
	/* If this fails, look-ups only take longer. */
	id_map_put(&table->by_inode, inode_key_of(id->inode, scope), dso);
	return TAKE(dso);
}

struct dso_version *dso_version_ref(struct dso_version *dso)
{
	dso->references++;
	return dso;
}

void dso_version_unref(struct dso_version *dso)
{
	if (!dso || --dso->references > 0)
		return;

	const uint64_t key = key_of(&dso->id, dso->cgroup_id);
	const uint64_t inode_key = inode_key_of(dso->id.inode, dso->cgroup_id);

	if (id_map_get(&dso->table->by_inode, inode_key) == dso)
		id_map_remove(&dso->table->by_inode, inode_key);
	if (id_map_get(&dso->table->by_key, key) == dso)
		id_map_remove(&dso->table->by_key, key);
	symbol_entry_unref(dso->entry);
	while (dso->unwind_parts) {
		_cleanup_free_ struct unwind_part *part = dso->unwind_parts;

		dso->unwind_parts = part->next;
		symbol_entry_unref(part->entry);
	}
	free(dso->waiting);
	free(dso);
}

void dso_version_claim(struct dso_version *dso, struct cgroup_key cgroup)
{
	if (symbol_entry_is_kept(dso->entry))
		symbol_entry_claim(dso->entry, cgroup);
	if (dso->failure != -EINPROGRESS)
		return;
	for (size_t i = 0; i < dso->n_waiting; i++)
		if (dso->waiting[i].id == cgroup.id)
			return;

	struct cgroup_key *slot = ARRAY_APPEND(dso->waiting, dso->n_waiting);

	if (slot)
		*slot = cgroup;
}

void dso_version_end_read(struct dso_version *dso, struct symbol_entry *entry, int failure)
{
	symbol_entry_unref(dso->entry);
	dso->entry = entry;
	dso->failure = failure;
	dso->tried_ns = clock_now_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; entry && i < dso->n_waiting; i++)
		symbol_entry_claim(entry, dso->waiting[i]);
	free(TAKE(dso->waiting));
	dso->n_waiting = 0;
}

int dso_version_failure(const struct dso_version *dso)
{
	if (dso->failure < 0)
		return dso->failure;
	return symbol_entry_is_kept(dso->entry) ? 0 : -ENOSPC;
}
