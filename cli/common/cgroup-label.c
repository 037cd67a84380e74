#include "cli/common/cgroup-label.h"

#include "cli/common/member.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/config/container-path.h"

static char *make_label(const char *path, const struct container_names *names)
{
	_cleanup_(buffer_deinit) struct buffer label = {};

	container_path_write_label(&label, path, names);
	return buffer_take(&label);
}

char *cgroup_label_of_reading(const struct decoded_reading *reading)
{
	return make_label(reading->public.cgroup ?: reading->public.device, &reading->names);
}

char *cgroup_label_of_object(const json_t *object)
{
	const struct container_names names = cgroup_label_names_of(object);

	return make_label(
		member_string(object, json_object_get(object, "device") ? "device" : "cgroup"),
		&names);
}

struct container_names cgroup_label_names_of(const json_t *object)
{
	struct container_names names = {};

	for (size_t i = 0; i < N_CONTAINER_NAMES; i++)
		names.of[i] = json_string_value(json_object_get(object, container_name_keys[i]));
	return names;
}

void cgroup_label_write_names(struct buffer *out, const struct container_names *names)
{
	for (size_t i = 0; i < NAME_IMAGE; i++)
		if (names->of[i])
			json_write_string(out, container_name_keys[i], names->of[i]);
}
