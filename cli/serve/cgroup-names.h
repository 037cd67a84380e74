/*
 * Extracts the systemd unit, the container ID and the pod UID from a cgroup's path. If the path has
 * several of one kind, the outermost is used, since the owner of a delegated subtree can give its
 * directories any name.
 */
#pragma once

#include "lib/base/json-reader.h"
#include "lib/config/container-path.h"

/* Each member is empty if the path has no such name. The first two point into the path. */
struct cgroup_names {
	/* As in systemd, a component is a unit only if every component above it is a slice. */
	struct json_text unit;
	struct json_text container_id;
	/* With dashes, as Kubernetes writes it. */
	char pod_uid[POD_UID_LENGTH + 1];
};

void cgroup_names_init(struct cgroup_names *names, const char *path);
