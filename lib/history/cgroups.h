/*
 * The cgroups and devices that a history knows, and the choice among them that a query makes.
 *
 * A cgroup is identified by its boot and the kernel's ID, so each that has been at one path is
 * distinct. A device has its name for a path, and an ID that is made from that name.
 */
#pragma once

#include "lib/base/container-names.h"
#include "lib/base/hashmap.h"
#include "lib/history/history-db.h"

/* Set in the ID of a device, and of no cgroup. */
#define HISTORY_DEVICE_BIT (UINT64_C(1) << 62)

struct history_cgroup {
	uint32_t boot;
	uint64_t id;
	const char *path;
	/*
	 * Its owners: whom User= and Group= of its profiles named when it was last recorded, such
	 * as "u1000 web/g33 default/". May be empty.
	 */
	const char *readers;
	/* Its pod's and container's names, from container_names_encode(). May be empty. */
	const char *labels;
	/* Store time. Nothing was recorded of it later, though it may have ended much earlier. */
	uint64_t until_ns;
	/* The labels, decoded. Only a selection fills this in. */
	struct container_names names;
};

uint64_t history_device_id(const char *name);

static inline bool history_cgroup_is_device(const struct history_cgroup *cgroup)
{
	return (cgroup->id & HISTORY_DEVICE_BIT) != 0;
}

/* What a tenant may see. */
struct history_tenant {
	/*
	 * Whether it may see what that profile has recorded of the cgroup. profile may be NULL, to
	 * ask whether there is any such profile.
	 */
	bool (*may_see)(const void *userdata, const struct history_cgroup *cgroup,
	                const char *profile);
	const void *userdata;
};

/* What a query or an export is about. */
struct history_scope {
	/* Cgroups or devices, as Read takes them. NULL for all. */
	const char *cgroup;
	/* NULL for all. */
	const char *profile;
	/* Dates (CLOCK_REALTIME). 0 leaves that end open. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* NULL if the caller may see everything. */
	const struct history_tenant *tenant;
	/* CLOCK_THREAD_CPUTIME_ID at which matching fails with -ETIME, or 0. */
	uint64_t deadline_ns;
};

struct history_selection {
	struct history_scope scope;
	/* The scope's window in store time. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* Sorted by path, then by boot, then by ID. Some may have no data in the window. */
	struct history_cgroup *cgroups;
	size_t count;
	struct hashmap by_id;
};

/* Fails with -EINVAL for a bad pattern. The scope's strings must outlive the selection. */
int history_select(struct history_db *db, const struct history_scope *scope,
                   struct history_selection *ret);
void history_selection_deinit(struct history_selection *selection);

/* NULL if that cgroup is not selected. */
const struct history_cgroup *history_selection_find(const struct history_selection *selection,
                                                    uint32_t boot, uint64_t id);

/* Whether the scope's profile and tenant allow that profile's data of a selected cgroup. */
bool history_selection_shows(const struct history_selection *selection,
                             const struct history_cgroup *cgroup, const char *profile);

/* Adds the cgroup, or replaces what is known of it. Empty labels replace none. */
int history_cgroups_put(struct history_db *db, const struct history_cgroup *cgroup);
