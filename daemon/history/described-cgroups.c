#include "daemon/history/described-cgroups.h"

#include "lib/base/clock.h"

#define RENEWAL_NS (3600 * NS_PER_S)

/* Blocks may be made some time after their batch's interval has ended. */
#define MARGIN_NS (3600 * NS_PER_S)

struct described_cgroup {
	struct hash_key key;
	/* CLOCK_MONOTONIC. */
	uint64_t renew_ns;
	bool is_current;
	char *readers;
};

void described_cgroups_init(struct described_cgroups *described,
                            const struct configuration *configuration,
                            const struct cgroupfs *hierarchy)
{
	*described = (struct described_cgroups){ configuration, hierarchy,
		                                 HASHMAP_OF(struct described_cgroup) };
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
		.labels = "",
		.until_ns = batch->interval.to_ns + RENEWAL_NS + MARGIN_NS,
	};

	batch->cgroups.failed |= readers->failed;
	history_batch_add_cgroup(batch, &cgroup);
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
}

void described_cgroups_show(const struct described_cgroups *described, struct history_batch *batch,
                            uint64_t id, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer readers = {};

	describe(described, batch, id, path, &readers);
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
		hashmap_remove(&described->by_id, known->key.a, 0);
	}
}
