/*
 * What a tenant may see of the past. It needs the grant that it would need for the present, and the
 * cgroup must have been its own:
 *
 * - With Self=, that is the cgroup that it runs in, and no earlier one at that path.
 * - With User= or Group=, the profile must still match the path. A cgroup that has been removed
 *   must also have had the tenant among its readers, since the path may have been given away.
 */
#pragma once

#include "daemon/api/access.h"
#include "lib/history/cgroups.h"

struct tenant_history {
	struct history_tenant tenant;
	const struct access *access;
	uint32_t this_boot;
};

/*
 * For history_scope.tenant. It is NULL if the caller may see everything, and otherwise points into
 * storage. The descriptor of the cgroup hierarchy must be open.
 */
const struct history_tenant *history_access_init(struct tenant_history *storage,
                                                 const struct access *access,
                                                 const struct history_db *db);
