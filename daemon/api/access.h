/*
 * What a caller may do and see. Every such decision is made here: a method's table names the level
 * that it needs, and a tenant is shown nothing that access_shows() has not passed.
 *
 * Whatever cannot be established, be it for want of memory, counts against the caller.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/varlink/peer.h"

/* In rising order. */
enum access_level {
	/* What a table that names no level asks for. Nobody meets it. */
	ACCESS_UNSET,
	/* Anyone. Sees what [Access] grants, which may be nothing. */
	ACCESS_TENANT,
	/* The group pmud. Sees everything. */
	ACCESS_READ,
	/* root, and the user that the daemon runs as, who could signal it anyway. */
	ACCESS_CONTROL,
};

struct access_policy {
	/* The group pmud. */
	bool has_group;
	gid_t group;
	const struct configuration *configuration;
	const struct cgroupfs *hierarchy;
};

/* A profile that a tenant may read. */
struct grant {
	struct profile *profile;
	/* For Self=, the matched cgroup that the tenant runs in. NULL for the whole profile. */
	char *home;
	uint64_t home_id;
};

struct access {
	const struct access_policy *policy;
	struct peer peer;
	enum access_level level;
	/* A tenant's, as of the last access_renew(). */
	struct grant *grants;
	size_t n_grants;
};

/* A look-up that fails, as it may for want of descriptors, leaves the last answer. */
void access_policy_find_group(struct access_policy *policy);

int access_init(struct access *access, const struct access_policy *policy, int socket_fd);
void access_deinit(struct access *access);

/* Works the grants out afresh, as each answer needs. False if the caller has lost any. */
bool access_renew(struct access *access);

bool access_meets(const struct access *access, enum access_level level);

static inline bool access_is_tenant(const struct access *access)
{
	return access->level < ACCESS_READ;
}

/* Whether the caller may know that there is a profile of that name. */
bool access_knows(const struct access *access, const char *profile);

/* Whether it may see what the profile has of a cgroup, or for a NULL path of a device. */
bool access_shows(const struct access *access, const char *profile, const char *path, uint64_t id);

/* Whether any profile that it may read has samples, or RDMA ports. */
bool access_reaches_samples(const struct access *access);
bool access_reaches_ports(const struct access *access);
