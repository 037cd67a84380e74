#include "daemon/history/removed-cgroups.h"

struct cgroup_search {
	const struct configuration *configuration;
	const struct cgroupfs *hierarchy;
	struct removed_cgroups found;
	bool failed;
};

static void add(struct cgroup_search *search, uint64_t id, const char *path)
{
	search->failed |= removed_cgroups_add(&search->found, search->configuration, id, path) < 0;
}

/* The daemon may not have heard of the removal yet, so this asks the kernel. */
static void add_if_removed(struct cgroup_search *search, uint64_t id, const char *path)
{
	uint64_t present_id = id;

	if (cgroupfs_get_id(search->hierarchy, path, &present_id) == -ENOENT || present_id != id)
		add(search, id, path);
}

int removed_cgroups_renew(struct removed_cgroups *removed, const struct configuration *ending,
                          const struct counting *counting, const struct sample_recorder *samples)
{
	struct cgroup_search search = { .configuration = ending,
		                        .hierarchy = &counting->hierarchy };
	const struct series *series = NULL;
	const struct store_cgroup *cgroup = NULL;

	removed_cgroups_init(&search.found);
	TAILQ_FOREACH(series, &counting->registry.gone, link)
		if (series->cgroup_id != SERIES_DEVICE_ID)
			add(&search, series->cgroup_id, series->path);
	TAILQ_FOREACH(series, &counting->registry.live, link)
		if (series->cgroup_id != SERIES_DEVICE_ID && series->profile->access.n_readers > 0)
			add_if_removed(&search, series->cgroup_id, series->path);
	LIST_FOREACH(cgroup, &samples->sampling->store.cgroups, link)
		add_if_removed(&search, cgroup->account.id, cgroup->path);
	for (size_t i = 0; i < samples->blocks.count; i++) {
		const struct summed_block *block = samples->blocks.items[i];

		if (block->cgroup.id != HISTORY_HOST)
			add_if_removed(&search, block->cgroup.id, block->path);
	}

	if (search.failed) {
		removed_cgroups_deinit(&search.found);
		return -ENOMEM;
	}
	removed_cgroups_deinit(removed);
	*removed = search.found;
	return 0;
}
