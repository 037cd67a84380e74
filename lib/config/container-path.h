/*
 * Finds the pod and the container in a cgroup's path, as the kubelet, containerd, CRI-O, Docker and
 * Podman lay them out with either cgroup driver. The outermost container is the one that counts,
 * since it can give the directories below it any name.
 */
#pragma once

#include "lib/base/container-names.h"

enum {
	POD_UID_LENGTH = 36,
	CONTAINER_ID_LENGTH = 64,
	/* As `docker ps` shows it. */
	CONTAINER_SHORT_ID_LENGTH = 12
};

/* An ID is empty, and its length 0, if the path has none. */
struct container_path {
	/* With dashes, as Kubernetes writes it. */
	char pod_uid[POD_UID_LENGTH + 1];
	char container_id[CONTAINER_ID_LENGTH + 1];
	/* The lengths of the paths of the pod's own cgroup, and of the container's. */
	size_t pod_length;
	size_t container_length;
};

/* Returns whether the path has a pod or a container. */
bool container_path_parse(struct container_path *ret, const char *path);

/* Whether the text has the form of a pod's UID, or of enough of a container's ID. */
bool container_path_is_pod_uid(const char *text);
bool container_path_is_id_prefix(const char *text);

/*
 * Appends what a cgroup is shown as: "pod:NAMESPACE/POD", "container:NAMESPACE/POD/NAME" or
 * "container:NAME", and then the rest of the path. Without names, which may be NULL, that is just
 * the path.
 */
void container_path_write_label(struct buffer *out, const char *path,
                                const struct container_names *names);
