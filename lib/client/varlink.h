/* A blocking varlink connection, from the caller's side. It knows no method. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

#include <jansson.h>
#include <pmud/error.h>
#include <stdint.h>

struct varlink {
	int fd;
	char *path;
	/* Bytes received and not yet parsed. */
	struct buffer input;
	/* How long to wait for one reply. */
	uint64_t timeout_ms;
	/* More replies to the last call are to come. */
	bool continues;
	/* Of the last varlink_send(), or NULL, and whether it has had a reply. They word its
	 * errors.
	 */
	const char *method;
	bool has_replied;
};

#define VARLINK_TIMEOUT_MS UINT64_C(45000)
#define VARLINK_EMPTY    \
	{                \
		.fd = -1 \
	}

/* The socket that a path stands for. It may be NULL for $PMUD_SOCKET, and then the default. */
const char *varlink_socket_path(const char *path);

/* path is as for varlink_socket_path(). */
int varlink_connect(struct varlink *link, const char *path, struct pmud_error *error);

/* For an event loop, which does its own reading. A daemon whose backlog is full gives -EAGAIN. */
int varlink_connect_nonblocking(struct varlink *link, const char *path, struct pmud_error *error);

void varlink_deinit(struct varlink *link);

/* parameters is the text of a JSON object. method must outlive the call's replies. */
int varlink_send(struct varlink *link, const char *method, const char *parameters, bool more,
                 struct pmud_error *error);

/* The parameters of the next reply, which the caller owns. An error reply fails the call. */
int varlink_receive(struct varlink *link, json_t **ret, struct pmud_error *error);

/* One call without parameters, and its one reply. */
int varlink_call(struct varlink *link, const char *method, json_t **ret, struct pmud_error *error);

#define _cleanup_json_ _cleanup_(json_decrefp)
