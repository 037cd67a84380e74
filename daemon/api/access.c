#include "daemon/api/access.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/client/reader-group.h"

#include <limits.h>

/* Finding a home takes time by the square of the depth, which is a tenant's to choose. */
enum {
	HOME_DEPTH_MAX = 128
};

void access_policy_find_group(struct access_policy *policy)
{
	const int r = reader_group_find(&policy->group);

	if (r == 0 || r == -ENOENT)
		policy->has_group = r == 0;
}

int access_init(struct access *access, const struct access_policy *policy, int socket_fd)
{
	const struct peer *peer = &access->peer;

	*access = (struct access){ .policy = policy, .level = ACCESS_TENANT };

	const int r = peer_init(&access->peer, socket_fd);

	if (r < 0)
		return r;
	if (peer->uid == 0 || peer->uid == geteuid())
		access->level = ACCESS_CONTROL;
	else if (policy->has_group && peer_is_in_group(peer, policy->group))
		access->level = ACCESS_READ;
	return 0;
}

static void free_grants(struct grant *grants, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		profile_unref(grants[i].profile);
		free(grants[i].home);
	}
	free(grants);
}

void access_deinit(struct access *access)
{
	free_grants(access->grants, access->n_grants);
	peer_deinit(&access->peer);
	*access = (struct access){};
}

static bool is_named(const struct access_section *section, const struct peer *peer)
{
	for (size_t i = 0; i < section->n_readers; i++) {
		const struct access_reader *reader = &section->readers[i];

		if (reader->is_group ? peer_is_in_group(peer, reader->id) : peer->uid == reader->id)
			return true;
	}
	return false;
}

/*
 * The nearest cgroup, from path upwards, that the profile matches. A process in an excluded cgroup
 * has none, and does not get the parent in its place.
 */
static bool find_home(const struct profile *profile, const char *path, char home[static PATH_MAX])
{
	size_t depth = 0;

	for (const char *p = path; *p != '\0'; p++)
		depth += *p == '/';
	if (depth > HOME_DEPTH_MAX || snprintf(home, PATH_MAX, "%s", path) >= PATH_MAX)
		return false;

	while (!(match_cgroup(&profile->match, home) & PATTERN_MATCHES)) {
		char *slash = strrchr(home, '/');

		if (!slash || text_equal(home, "/") || match_excludes(&profile->match, home))
			return false;
		slash[slash == home] = '\0';
	}
	return true;
}

static void consider(struct access *access, struct profile *profile)
{
	struct peer *peer = &access->peer;
	_cleanup_free_ char *own = NULL;
	char home[PATH_MAX];
	uint64_t home_id = 0;

	if (!is_named(&profile->access, peer)) {
		if (!profile->access.self || !peer->cgroup ||
		    !find_home(profile, peer->cgroup, home) || !peer_prove(peer) ||
		    cgroupfs_get_id(access->policy->hierarchy, home, &home_id) < 0)
			return;

		/* IDs rise, so this one was made after the tenant's own, and is no ancestor. */
		own = home_id > peer->cgroup_id ? NULL : strdup(home);
		if (!own)
			return;
	}

	struct grant *slot = ARRAY_APPEND(access->grants, access->n_grants);

	if (slot)
		*slot = (struct grant){ profile_ref(profile), TAKE(own), home_id };
}

/* By name, since a removed cgroup's totals may hold an older version of the profile. */
static const struct grant *find_grant(const struct access *access, const char *profile)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (text_equal(access->grants[i].profile->name, profile))
			return &access->grants[i];
	return NULL;
}

static bool keeps(const struct grant *now, const struct grant *before)
{
	if (now->home)
		return now->home_id == before->home_id;
	return before->home || now->profile == before->profile ||
	       match_keeps(&now->profile->match, &before->profile->match);
}

bool access_renew(struct access *access)
{
	if (!access_is_tenant(access))
		return true;

	const struct profile_files *files = &access->policy->configuration->files;
	struct grant *before = TAKE(access->grants);
	const size_t n_before = access->n_grants;
	bool has_all = true;

	access->n_grants = 0;
	peer_confirm(&access->peer, access->policy->hierarchy);
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].profile)
			consider(access, files->items[i].profile);

	for (size_t i = 0; i < n_before; i++) {
		const struct grant *now = find_grant(access, before[i].profile->name);

		has_all &= now && keeps(now, &before[i]);
	}
	free_grants(before, n_before);
	return has_all;
}

bool access_meets(const struct access *access, enum access_level level)
{
	return level != ACCESS_UNSET && access->level >= level;
}

bool access_knows(const struct access *access, const char *profile)
{
	return access_is_tenant(access)
	               ? find_grant(access, profile) != NULL
	               : configuration_find(access->policy->configuration, profile) != NULL;
}

bool access_shows(const struct access *access, const char *profile, const char *path, uint64_t id)
{
	if (!access_is_tenant(access))
		return true;

	const struct grant *grant = find_grant(access, profile);
	char home[PATH_MAX];

	if (!grant || !grant->home)
		return grant != NULL;

	/*
	 * What is older than the home belonged to an earlier cgroup at its path. A descendant that
	 * the profile matches by itself is another tenant's home.
	 */
	return path && id >= grant->home_id && text_after(path, grant->home) &&
	       find_home(grant->profile, path, home) && text_equal(home, grant->home);
}

bool access_reaches_samples(const struct access *access)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (sampling_sections_any(&access->grants[i].profile->sampling))
			return true;
	return !access_is_tenant(access);
}

bool access_reaches_ports(const struct access *access)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (!access->grants[i].home && access->grants[i].profile->rdma)
			return true;
	return !access_is_tenant(access);
}
