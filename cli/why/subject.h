/*
 * The cgroup that a question is about, and the names of every cgroup that the answer may mention.
 *
 * A name may stand for several cgroups: the containers of one pod, or those that have had one name
 * in turn. Their readings are then given a single path, so that they are added up as those of a
 * restarted service are.
 */
#pragma once

#include "lib/base/container-names.h"

#include <jansson.h>

struct subject {
	/* As readings give it. For a pod it is the pod's own cgroup. NULL until a reading has come.
	 */
	char *path;
	/* A CGROUP argument that selects it, and is safe in a shell. */
	char *argument;
	/* It was asked for as a pod, or by a container's name. */
	bool is_pod;
	bool is_container;
	/* By path: an object with the members cgroup, namespace, pod and container. */
	json_t *names;
};

/* subject must be zeroed. cgroup is the argument that was given. */
void subject_init(struct subject *subject, const char *cgroup);
void subject_deinit(struct subject *subject);

/*
 * Takes a reply of Read, or an interval, and rewrites its readings to have the subject's path. They
 * must all be of one subject. Returns the exit status, and prints the message of a failure.
 */
int subject_take_readings(struct subject *subject, json_t *reply, const char *cgroup);

/* Remembers the names of another cgroup. Fails with -ENOMEM. */
int subject_add_names(struct subject *subject, const char *path,
                      const struct container_names *names);

/* What is known of the cgroup with that path, which may be NULL. */
struct container_names subject_names_of(const struct subject *subject, const char *path);
void subject_write_label(const struct subject *subject, const char *path, struct buffer *out);

/* Appends a CGROUP argument for it that is safe in a shell: its name if that selects it. */
void subject_write_argument(const struct subject *subject, const char *path, struct buffer *out);
