#include "cli/serve/cgroup-names.h"

#include "lib/base/array.h"

/* The kinds of unit, other than slices, that have a cgroup. */
static const char *const unit_suffixes[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

static bool ends_with(struct json_text name, const char *suffix)
{
	const size_t length = strlen(suffix);

	return name.length >= length &&
	       memcmp(name.data + name.length - length, suffix, length) == 0;
}

static bool is_unit(struct json_text name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unit_suffixes); i++)
		if (ends_with(name, unit_suffixes[i]))
			return true;
	return false;
}

static struct json_text find_unit(const char *path)
{
	struct json_text unit = {};

	for (const char *at = path; *at == '/';) {
		const struct json_text name = { at + 1, (size_t)(strchrnul(at + 1, '/') - at - 1) };
		/* systemd prefixes an underscore to a name that could clash with a kernel file. */
		const size_t escape = name.data[0] == '_';

		unit = (struct json_text){ name.data + escape, name.length - escape };
		if (!ends_with(name, ".slice"))
			return is_unit(name) ? unit : (struct json_text){};
		at = name.data + name.length;
	}
	return unit;
}

void cgroup_names_init(struct cgroup_names *names, const char *path)
{
	struct container_path parsed;

	*names = (struct cgroup_names){ .unit = find_unit(path) };
	if (!container_path_parse(&parsed, path))
		return;
	memcpy(names->pod_uid, parsed.pod_uid, sizeof(names->pod_uid));
	if (parsed.container_length > 0)
		names->container_id = (struct json_text){ strstr(path, parsed.container_id),
			                                  CONTAINER_ID_LENGTH };
}
