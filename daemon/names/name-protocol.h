/*
 * The messages between the daemon and the process that reads names. Each is one packet.
 *
 * The daemon asks for the names that go with an ID. The reader answers once it has looked, even if
 * it has found none, and again whenever they change, until it is told to forget the request.
 */
#pragma once

#include "lib/config/container-path.h"

#include <stdint.h>

/* The reader's argv[0]. Its socket is its standard input. */
#define NAME_READER_NAME "pmud-names"

enum name_request_type {
	NAME_REQUEST_POD,
	NAME_REQUEST_CONTAINER,
	/* The kubelet names such a container. The runtime's own name for it means nothing to
	 * people. */
	NAME_REQUEST_CONTAINER_IN_POD,
	/* Ends every request that has this token. */
	NAME_REQUEST_FORGET,
};

struct name_request {
	/* Comes back in the answers. */
	uint64_t token;
	enum name_request_type type;
	/* A pod's UID or a container's ID. */
	char id[CONTAINER_ID_LENGTH + 1];
};

struct name_answer {
	uint64_t token;
	enum name_request_type type;
	/* Each is empty if it is unknown. */
	char names[N_CONTAINER_NAMES][CONTAINER_NAME_MAX + 1];
	/* If not empty, this is no answer, but says which file cannot be used, and why. */
	char problem[256];
};
