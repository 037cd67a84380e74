/*
 * What people call the pod or the container that a cgroup is, or is in. The names come from files
 * that are not trusted, so they may have any byte. Like paths, they are escaped in JSON.
 */
#pragma once

#include "lib/base/buffer.h"

enum container_name {
	NAME_NAMESPACE,
	NAME_POD,
	NAME_CONTAINER,
	/* Only Docker, Podman and CRI-O tell it. */
	NAME_IMAGE,
	N_CONTAINER_NAMES
};

enum {
	/* A longer name is ignored. */
	CONTAINER_NAME_MAX = 511
};

struct container_names {
	/* Each is NULL if it is unknown. */
	const char *of[N_CONTAINER_NAMES];
	/* The cgroup is new, and a name that it lacks may yet be found. */
	bool is_pending;
};

/* As in JSON, Prometheus and pprof: "namespace", "pod", "container" and "image". */
extern const char *const container_name_keys[N_CONTAINER_NAMES];

/* For names that own their strings. */
void container_names_deinit(struct container_names *names);

/*
 * Copies one name, unless the text is NULL, empty or too long. Only an image may have a slash.
 * Returns 1 if the name has changed, or -ENOMEM.
 */
int container_names_set(struct container_names *names, enum container_name which, const char *text);

/* The same for each name of the other, which may be NULL. */
int container_names_update(struct container_names *names, const struct container_names *other);

/* Whether a pod's or a container's name is known. names may be NULL. */
static inline bool container_names_any(const struct container_names *names)
{
	return names && (names->of[NAME_POD] || names->of[NAME_CONTAINER]);
}

/* Writes a member for each name that is known. names may be NULL. */
void container_names_write_json(struct buffer *out, const struct container_names *names);

/* The same without the image, for where a cgroup is only referred to. */
void container_names_write_brief_json(struct buffer *out, const struct container_names *names);

/* Appends a JSON object of those members, or nothing if none is known. */
void container_names_encode(struct buffer *out, const struct container_names *names);

/* Sets the names that such a text has, and ignores what makes no sense. Fails with -ENOMEM. */
int container_names_decode(struct container_names *names, const char *text);
