/*
 * Takes names and images from Docker's and Podman's JSON. The text is not trusted, and Docker's has
 * the container's secrets, so this runs only in a confined process that then exits.
 */
#pragma once

#include "lib/config/container-path.h"

/* Each is empty if it is missing or too long. */
struct engine_container {
	char id[CONTAINER_ID_LENGTH + 1];
	char name[CONTAINER_NAME_MAX + 1];
	char image[CONTAINER_NAME_MAX + 1];
};

typedef void (*engine_container_fn)(const struct engine_container *container, void *userdata);

/* text[length] must be NUL. Fails with -EBADMSG, perhaps after some calls of found. */
typedef int (*engine_json_parser)(const char *text, size_t length, engine_container_fn found,
                                  void *userdata);

/* config.v2.json. The ID is left empty, since it is the name of the file's directory. */
int engine_json_parse_docker(const char *text, size_t length, engine_container_fn found,
                             void *userdata);

/* containers.json, which CRI-O keeps too. */
int engine_json_parse_podman(const char *text, size_t length, engine_container_fn found,
                             void *userdata);
