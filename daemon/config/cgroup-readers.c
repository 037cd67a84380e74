#include "daemon/config/cgroup-readers.h"

#include "daemon/config/configuration.h"
#include "lib/base/cleanup.h"

struct removed_cgroup {
	struct hash_key key;
	char *readers;
};

void removed_cgroups_init(struct removed_cgroups *removed)
{
	*removed = (struct removed_cgroups){ HASHMAP_OF(struct removed_cgroup) };
}

void removed_cgroups_deinit(struct removed_cgroups *removed)
{
	for (size_t i = 0; i < removed->by_id.count; i++)
		free(((struct removed_cgroup *)hashmap_at(&removed->by_id, i))->readers);
	hashmap_deinit(&removed->by_id);
}

int removed_cgroups_add(struct removed_cgroups *removed, const struct configuration *configuration,
                        uint64_t id, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer readers = {};
	struct removed_cgroup *cgroup = hashmap_ensure(&removed->by_id, id, 0);

	if (!cgroup)
		return -ENOMEM;
	if (cgroup->readers)
		return 0;
	cgroup_readers_list(configuration, id, path, &readers);
	cgroup->readers = readers.failed ? NULL : strdup(buffer_text(&readers));
	return cgroup->readers ? 0 : -ENOMEM;
}

void removed_cgroups_serialize(const struct removed_cgroups *removed, struct buffer *out)
{
	serialize_number(out, removed->by_id.count);
	for (size_t i = 0; i < removed->by_id.count; i++) {
		const struct removed_cgroup *cgroup = hashmap_at(&removed->by_id, i);

		serialize_number(out, cgroup->key.a);
		serialize_string(out, cgroup->readers);
	}
}

void removed_cgroups_deserialize(struct removed_cgroups *removed, struct deserializer *in)
{
	for (size_t left = deserialize_count(in, SIZE_MAX); left > 0 && !in->failed; left--) {
		struct removed_cgroup *cgroup =
			hashmap_ensure(&removed->by_id, deserialize_number(in), 0);
		const char *readers = deserialize_string(in);

		if (cgroup && !cgroup->readers)
			cgroup->readers = strdup(readers);
		in->failed |= !cgroup || !cgroup->readers;
	}
}

const char *removed_cgroups_find_readers(const struct removed_cgroups *removed, uint64_t id)
{
	const struct removed_cgroup *cgroup = hashmap_get(&removed->by_id, id, 0);

	return cgroup ? cgroup->readers : NULL;
}

static bool covers(const struct profile *profile, const char *path)
{
	if (*path != '/')
		return profile->n_devices > 0 || profile->rdma;
	return match_covers(&profile->match, path, NULL);
}

void cgroup_readers_list(const struct configuration *configuration, uint64_t id, const char *path,
                         struct buffer *out)
{
	const char *kept = removed_cgroups_find_readers(&configuration->removed, id);

	if (kept) {
		buffer_puts(out, kept);
		return;
	}
	for (size_t i = 0; i < configuration->files.count; i++) {
		const struct profile *profile = configuration->files.items[i].profile;

		if (!profile || profile->access.n_readers == 0 || !covers(profile, path))
			continue;
		for (size_t k = 0; k < profile->access.n_readers; k++) {
			const struct access_reader *reader = &profile->access.readers[k];

			buffer_printf(out, "%c%u %s/", reader->is_group ? 'g' : 'u', reader->id,
			              profile->name);
		}
	}
}
