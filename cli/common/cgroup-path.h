/* Compares cgroups' paths, as the daemon gives them. */
#pragma once

#include "lib/base/text.h"

/* Whether the cgroup is top, or lies beneath it. */
static inline bool cgroup_path_is_within(const char *path, const char *top)
{
	const char *rest = text_after(path, top);

	return rest && (*rest == '\0' || *rest == '/' || text_equal(top, "/"));
}
