/*
 * What a cgroup's path says about its owner. Where it holds several names of a kind, the outermost
 * counts, since whoever has a delegated subtree can name its folders anything.
 */
#pragma once

#include "lib/base/json-reader.h"

enum {
	POD_UID_LENGTH_MAX = 36
};

/* Each is empty where the path holds none. The first two point into the path. */
struct cgroup_names {
	/* As systemd sees it: beneath an unbroken chain of slices. */
	struct json_text unit;
	struct json_text container_id;
	/* As Kubernetes spells it, with dashes. */
	char pod_uid[POD_UID_LENGTH_MAX + 1];
};

void cgroup_names_init(struct cgroup_names *names, const char *path);
