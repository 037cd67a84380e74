#include "daemon/api/sampled-cgroups-reply.h"

#include "lib/base/json-writer.h"

/* The name of a profile that a client has installed starts with a dot. */
static bool is_from_file(const void *userdata, const struct profile *profile, const char *path,
                         uint64_t id)
{
	return profile->name[0] != '.';
}

static bool are_all_from_files(const struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->count; i++)
		if (!is_from_file(NULL, coverage->rules[i].profile, NULL, 0))
			return false;
	return true;
}

static void begin_part(struct buffer *out)
{
	buffer_clear(out);
	json_begin_object(out, NULL);
	json_begin_array(out, "cgroups");
}

static int end_part(const struct call *call, struct buffer *out, bool continues)
{
	json_end_array(out);
	json_end_object(out);
	return call_reply(call, out, continues);
}

int sampled_cgroups_reply(const struct call *call, struct sampling *sampling)
{
	const struct profile_filter from_files = { .admits = is_from_file };
	const struct coverage *coverage = &sampling->coverage;
	const bool takes_all = are_all_from_files(coverage);
	_cleanup_(buffer_deinit) struct buffer out = {};
	const struct sampled_cgroup *cgroup = NULL;

	sampling_catch_up(sampling);
	begin_part(&out);
	TAILQ_FOREACH(cgroup, &sampling->filter.cgroups, link) {
		if (cgroup->covered.kinds == 0 ||
		    (!takes_all &&
		     coverage_admitted(coverage, &from_files, cgroup->path, 0).kinds == 0))
			continue;
		if (call->more && out.length > CALL_PART_SIZE) {
			const int r = end_part(call, &out, true);

			if (r != 0)
				return r;
			begin_part(&out);
		}
		json_begin_object(&out, NULL);
		json_write_path(&out, "cgroup", cgroup->path);
		container_names_write_brief_json(
			&out, name_table_find(sampling->host.names, cgroup->path));
		json_end_object(&out);
	}
	return end_part(call, &out, false);
}
