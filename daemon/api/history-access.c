#include "daemon/api/history-access.h"

static bool grant_shows(const struct tenant_history *history, const struct access_grant *grant,
                        const struct history_cgroup *cgroup)
{
	const struct access *access = history->access;
	const bool is_device = history_cgroup_is_device(cgroup);
	const bool of_this_boot = cgroup->boot == history->this_boot;
	uint64_t id = 0;

	if (grant->self_path)
		return of_this_boot && !is_device &&
		       access_shows(access, grant->profile->name, cgroup->path, cgroup->id);
	if (is_device)
		return of_this_boot ||
		       access_is_among(access, grant->profile->name, cgroup->readers);
	if (!match_covers(&grant->profile->match, cgroup->path, &cgroup->names))
		return false;
	return access_is_among(access, grant->profile->name, cgroup->readers) ||
	       (of_this_boot &&
	        cgroupfs_get_id(access->policy->hierarchy, cgroup->path, &id) == 0 &&
	        id == cgroup->id);
}

static bool may_see(const void *userdata, const struct history_cgroup *cgroup, const char *profile)
{
	const struct tenant_history *history = userdata;
	const struct access *access = history->access;

	for (size_t i = 0; i < access->n_grants; i++) {
		const struct access_grant *grant = &access->grants[i];

		if (profile && !text_equal(grant->profile->name, profile))
			continue;
		if (history_cgroup_is_device(cgroup) && grant->profile->n_devices == 0 &&
		    !grant->profile->rdma)
			continue;
		if (grant_shows(history, grant, cgroup))
			return true;
	}
	return false;
}

const struct history_tenant *history_access_init(struct tenant_history *storage,
                                                 const struct access *access,
                                                 const struct history_db *db)
{
	const struct timeline_clock *last = timeline_last(&db->timeline);

	*storage = (struct tenant_history){ { may_see, storage }, access, last ? last->boot : 0 };
	return peer_is_tenant(access->peer) ? &storage->tenant : NULL;
}
