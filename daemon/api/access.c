#include "daemon/api/access.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/client/reader-group.h"

#include <limits.h>

/*
 * find_self_cgroup() takes time in proportion to the square of the depth, which a tenant can
 * choose.
 */
enum {
	SELF_DEPTH_MAX = 128
};

void access_policy_find_group(struct access_policy *policy)
{
	const int r = reader_group_find(&policy->group);

	if (r == 0 || r == -ENOENT)
		policy->has_group = r == 0;
}

static struct access *access_create(const void *userdata, struct peer *peer)
{
	const struct access_policy *policy = userdata;
	struct access *access = malloc(sizeof(*access));

	if (peer->uid == 0 || peer->uid == geteuid())
		peer->level = ACCESS_CONTROL;
	else if (policy->has_group && peer_is_in_group(peer, policy->group))
		peer->level = ACCESS_READ;
	else
		peer->level = ACCESS_TENANT;
	if (access)
		*access = (struct access){ .policy = policy, .peer = peer };
	return access;
}

static void free_grants(struct access_grant *grants, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		profile_unref(grants[i].profile);
		free(grants[i].self_path);
	}
	free(grants);
}

static void access_free(struct access *access)
{
	free_grants(access->grants, access->n_grants);
	free(access);
}

static bool section_names_peer(const struct access_section *section, const struct peer *peer)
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
static bool find_self_cgroup(const struct profile *profile, const char *path,
                             char self_path[static PATH_MAX])
{
	size_t depth = 0;

	for (const char *p = path; *p != '\0'; p++)
		depth += *p == '/';
	if (depth > SELF_DEPTH_MAX || snprintf(self_path, PATH_MAX, "%s", path) >= PATH_MAX)
		return false;

	while (!(match_cgroup(&profile->match, self_path) & PATTERN_MATCHES)) {
		char *slash = strrchr(self_path, '/');

		if (!slash || text_equal(self_path, "/") ||
		    match_excludes(&profile->match, self_path))
			return false;
		if (slash == self_path)
			slash++;
		*slash = '\0';
	}
	return true;
}

static void add_grant_if_allowed(struct access *access, struct profile *profile)
{
	struct peer *peer = access->peer;
	_cleanup_free_ char *own = NULL;
	char self_path[PATH_MAX];
	uint64_t self_id = 0;

	if (!section_names_peer(&profile->access, peer)) {
		if (!profile->access.self || !peer->cgroup ||
		    !find_self_cgroup(profile, peer->cgroup, self_path) || !peer_verify(peer) ||
		    cgroupfs_get_id(access->policy->hierarchy, self_path, &self_id) < 0)
			return;

		/*
		 * A later cgroup has a higher ID, so one whose ID is above that of the tenant's
		 * cgroup is not its ancestor.
		 */
		own = self_id > peer->cgroup_id ? NULL : strdup(self_path);
		if (!own)
			return;
	}

	struct access_grant *slot = ARRAY_APPEND(access->grants, access->n_grants);

	if (slot)
		*slot = (struct access_grant){ profile_ref(profile), TAKE(own), self_id };
}

/*
 * Profiles are compared by name, since a removed cgroup's totals may hold an older version of the
 * profile.
 */
static const struct access_grant *find_grant(const struct access *access, const char *profile)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (text_equal(access->grants[i].profile->name, profile))
			return &access->grants[i];
	return NULL;
}

/* Whether the new grant shows all that the earlier one did. */
static bool grant_covers(const struct access_grant *now, const struct access_grant *before)
{
	if (now->self_path)
		return now->self_id == before->self_id;
	return before->self_path || now->profile == before->profile ||
	       match_keeps(&now->profile->match, &before->profile->match);
}

static bool access_renew(struct access *access)
{
	if (!peer_is_tenant(access->peer))
		return true;

	const struct profile_files *files = &access->policy->configuration->files;
	struct access_grant *before = TAKE(access->grants);
	const size_t n_before = access->n_grants;
	bool has_all = true;

	access->n_grants = 0;
	peer_recheck_cgroup(access->peer, access->policy->hierarchy);
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].profile)
			add_grant_if_allowed(access, files->items[i].profile);

	for (size_t i = 0; i < n_before; i++) {
		const struct access_grant *now = find_grant(access, before[i].profile->name);

		if (!now || !grant_covers(now, &before[i]))
			has_all = false;
	}
	free_grants(before, n_before);
	return has_all;
}

/* A tenant with no grant has none to lose, so renewing its access ends no stream. */
static bool access_is_empty(struct access *access)
{
	if (!peer_is_tenant(access->peer) || access->n_grants > 0)
		return false;
	access_renew(access);
	return access->n_grants == 0;
}

const struct access_ops access_ops = { access_create, access_free, access_renew, access_is_empty };

bool access_knows(const struct access *access, const char *profile)
{
	if (peer_is_tenant(access->peer))
		return find_grant(access, profile) != NULL;
	return configuration_find(access->policy->configuration, profile) != NULL;
}

bool access_is_among(const struct access *access, const char *profile, const char *readers)
{
	const struct peer *peer = access->peer;

	for (const char *end = NULL; (end = strchr(readers, '/')); readers = end + 1) {
		char *space = NULL;
		const id_t id = (id_t)strtoul(readers + 1, &space, 10);

		if (*space == ' ' && text_after(space + 1, profile) == end &&
		    (*readers == 'g' ? peer_is_in_group(peer, id) : peer->uid == id))
			return true;
	}
	return false;
}

bool access_shows(const struct access *access, const char *profile, const char *path, uint64_t id)
{
	if (!peer_is_tenant(access->peer))
		return true;

	const struct access_grant *grant = find_grant(access, profile);
	char self_path[PATH_MAX];

	if (!grant)
		return false;
	if (!grant->self_path) {
		const char *readers =
			removed_cgroups_find_readers(&access->policy->configuration->removed, id);

		return !readers || access_is_among(access, profile, readers);
	}

	/*
	 * A lower ID than the tenant's cgroup has is from an earlier cgroup at the same path. A
	 * descendant that the profile matches by itself belongs to another tenant.
	 */
	return path && id >= grant->self_id && text_after(path, grant->self_path) &&
	       find_self_cgroup(grant->profile, path, self_path) &&
	       text_equal(self_path, grant->self_path);
}

bool access_includes_samples(const struct access *access)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (sampling_sections_any(&access->grants[i].profile->sampling))
			return true;
	return !peer_is_tenant(access->peer);
}

bool access_includes_ports(const struct access *access)
{
	for (size_t i = 0; i < access->n_grants; i++)
		if (!access->grants[i].self_path && access->grants[i].profile->rdma)
			return true;
	return !peer_is_tenant(access->peer);
}
