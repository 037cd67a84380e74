#include "daemon/history/described-cgroups.h"

#include "lib/base/clock.h"
#include "lib/base/hash.h"

#define RENEWAL_NS (3600 * NS_PER_S)

/* Blocks may be made some time after their batch's interval has ended. */
#define MARGIN_NS (3600 * NS_PER_S)

struct described_cgroup {
	struct hash_key key;
	/* CLOCK_MONOTONIC. */
	uint64_t renew_ns;
	bool is_current;
	char *readers;
	/* Only for a cgroup in a pod or a container: its path, and a hash of its names. */
	char *path;
	uint64_t names_hash;
};

void described_cgroups_init(struct described_cgroups *described,
                            const struct configuration *configuration,
                            const struct cgroupfs *hierarchy, const struct name_table *names)
{
	*described = (struct described_cgroups){ configuration, hierarchy, names,
		                                 .by_id = HASHMAP_OF(struct described_cgroup) };
}

void described_cgroups_deinit(struct described_cgroups *described)
{
	described_cgroups_expire(described, UINT64_MAX);
	hashmap_deinit(&described->by_id);
}

static bool exists(const struct described_cgroups *described, uint64_t id, const char *path)
{
	uint64_t found = 0;

	return *path != '/' ||
	       (cgroupfs_get_id(described->hierarchy, path, &found) == 0 && found == id);
}

/* Leaves the readers that it has described in readers. */
static void describe(const struct described_cgroups *described, struct history_batch *batch,
                     uint64_t id, const char *path, struct buffer *readers)
{
	const struct described_cgroup *known = hashmap_get(&described->by_id, id, 0);
	_cleanup_(buffer_deinit) struct buffer labels = {};

	container_names_encode(&labels, name_table_find(described->names, path));
	cgroup_readers_list(described->configuration, id, path, readers);
	if (known && known->readers && !text_equal(known->readers, buffer_text(readers)) &&
	    !exists(described, id, path)) {
		buffer_clear(readers);
		buffer_puts(readers, known->readers);
	}

	const struct history_cgroup cgroup = {
		.id = id,
		.path = path,
		.readers = buffer_text(readers),
		.labels = buffer_text(&labels),
		.until_ns = batch->interval.to_ns + RENEWAL_NS + MARGIN_NS,
	};

	batch->cgroups.failed |= readers->failed || labels.failed;
	history_batch_add_cgroup(batch, &cgroup);
}

static uint64_t hash_names(const struct container_names *names)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < N_CONTAINER_NAMES; i++)
		if (names->of[i])
			hash = hash_add_text(hash_add(hash, i), names->of[i], strlen(names->of[i]));
	return hash;
}

bool described_cgroups_lacks(const struct described_cgroups *described,
                             const struct history_batch *batch, uint64_t id)
{
	const struct described_cgroup *known = hashmap_get(&described->by_id, id, 0);

	return !known || !known->is_current || known->renew_ns < batch->interval.to_ns;
}

void described_cgroups_add(struct described_cgroups *described, struct history_batch *batch,
                           uint64_t id, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer readers = {};

	if (!described_cgroups_lacks(described, batch, id))
		return;
	describe(described, batch, id, path, &readers);

	struct described_cgroup *known = hashmap_ensure(&described->by_id, id, 0);

	if (!known)
		return;
	free(known->readers);
	known->readers = strdup(buffer_text(&readers));
	known->renew_ns = batch->interval.to_ns + RENEWAL_NS;
	known->is_current = true;

	const struct container_names *names = name_table_find(described->names, path);

	if (names && !known->path)
		known->path = strdup(path);
	if (names)
		known->names_hash = hash_names(names);
}

void described_cgroups_show(const struct described_cgroups *described, struct history_batch *batch,
                            uint64_t id, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer readers = {};

	describe(described, batch, id, path, &readers);
}

void described_cgroups_add_renamed(struct described_cgroups *described, struct history_batch *batch,
                                   bool is_written)
{
	const uint64_t generation = name_table_generation(described->names);

	if (described->names_generation == generation)
		return;
	for (size_t i = 0; i < described->by_id.count; i++) {
		struct described_cgroup *known = hashmap_at(&described->by_id, i);
		const struct container_names *names =
			known->path ? name_table_find(described->names, known->path) : NULL;

		if (!names || hash_names(names) == known->names_hash)
			continue;
		known->is_current = false;
		if (is_written)
			described_cgroups_add(described, batch, known->key.a, known->path);
		else
			described_cgroups_show(described, batch, known->key.a, known->path);
	}
	if (is_written)
		described->names_generation = generation;
}

void described_cgroups_reset(struct described_cgroups *described)
{
	for (size_t i = 0; i < described->by_id.count; i++)
		((struct described_cgroup *)hashmap_at(&described->by_id, i))->is_current = false;
}

void described_cgroups_expire(struct described_cgroups *described, uint64_t now_ns)
{
	for (size_t i = described->by_id.count; i-- > 0;) {
		struct described_cgroup *known = hashmap_at(&described->by_id, i);

		if (known->renew_ns + MARGIN_NS >= now_ns)
			continue;
		free(known->readers);
		free(known->path);
		hashmap_remove(&described->by_id, known->key.a, 0);
	}
}
