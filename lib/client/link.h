/* A blocking varlink connection, from the caller's side. It knows no method. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

#include <jansson.h>
#include <pmud/error.h>
#include <stdint.h>

struct link {
	int fd;
	char *path;
	/* Bytes received and not yet parsed. */
	struct buffer input;
	/* How long to wait for one reply. */
	uint64_t timeout_ms;
	/* More replies to the last call are to come. */
	bool continues;
	/* Of the last link_send(), or NULL, and whether it has had a reply. They word its errors.
	 */
	const char *method;
	bool has_replied;
};

#define LINK_TIMEOUT_MS UINT64_C(45000)
#define LINK_EMPTY       \
	{                \
		.fd = -1 \
	}

/* The socket that a path stands for. It may be NULL for $PMUD_SOCKET, and then the default. */
const char *link_path(const char *path);

/* path is as for link_path(). */
int link_connect(struct link *link, const char *path, struct pmud_error *error);

/* For an event loop, which does its own reading. A daemon whose backlog is full gives -EAGAIN. */
int link_connect_nonblocking(struct link *link, const char *path, struct pmud_error *error);

void link_deinit(struct link *link);

/* parameters is the text of a JSON object. method must outlive the call's replies. */
int link_send(struct link *link, const char *method, const char *parameters, bool more,
              struct pmud_error *error);

/* The parameters of the next reply, which the caller owns. An error reply fails the call. */
int link_receive(struct link *link, json_t **ret, struct pmud_error *error);

/* One call without parameters, and its one reply. */
int link_call(struct link *link, const char *method, json_t **ret, struct pmud_error *error);

#define _cleanup_json_ _cleanup_(json_decrefp)
