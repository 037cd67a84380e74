/*
 * What a caller may see. Every such decision is made here: a method's table names the level that it
 * needs, and a tenant is shown only what access_shows() allows.
 *
 * root and the daemon's own user, who could signal it anyway, have ACCESS_CONTROL. The group pmud
 * has ACCESS_READ. Anyone else is a tenant, and sees what the [Access] sections of profiles grant.
 *
 * If a check cannot be completed, even for lack of memory, access is denied.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/names/name-table.h"
#include "daemon/varlink/connection.h"

struct access_policy {
	/* The group pmud. */
	bool has_group;
	gid_t group;
	const struct configuration *configuration;
	const struct cgroupfs *hierarchy;
	const struct name_table *names;
};

/* A profile that a tenant may read. */
struct access_grant {
	struct profile *profile;
	/* For Self=, the matched cgroup that the tenant runs in. NULL for the whole profile. */
	char *self_path;
	uint64_t self_id;
};

struct access {
	const struct access_policy *policy;
	struct peer *peer;
	/* Only a tenant has grants. They are computed again before each answer. */
	struct access_grant *grants;
	size_t n_grants;
};

/*
 * The access checks that the varlink server calls. Their policy argument is a struct access_policy.
 */
extern const struct access_ops access_ops;

/* If the look-up fails, as it may for lack of descriptors, the last result stays. */
void access_policy_find_group(struct access_policy *policy);

/* Whether the caller may know that there is a profile of that name. */
bool access_knows(const struct access *access, const char *profile);

/* Whether the caller is a reader of that profile in the list: see cgroup-readers.h. */
bool access_is_among(const struct access *access, const char *profile, const char *readers);

/* Whether the caller may see the profile's data for a cgroup or, if path is NULL, for a device. */
bool access_shows(const struct access *access, const char *profile, const char *path, uint64_t id);

/* Whether any profile that the caller may read has samples, or RDMA ports. */
bool access_includes_samples(const struct access *access);
bool access_includes_ports(const struct access *access);
