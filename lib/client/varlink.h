/*
 * The client's side of a varlink connection to the daemon: connecting, sending calls, and splitting
 * the input into replies, each of which ends in a NUL.
 *
 * Receiving blocks. A caller that must not block receives only after varlink_reply_is_ready().
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/json-reader.h"

#include <jansson.h>
#include <pmud/error.h>

struct varlink {
	int fd;
	char *path;
	/* How long to wait for more of a reply. */
	uint64_t timeout_ms;
	/* The next reply starts at input.data[start], and has no NUL before input.data[scanned]. */
	struct buffer input;
	size_t start;
	size_t scanned;
	/* The calls that have been sent and have not had their last reply. */
	size_t n_pending;
	/*
	 * The last call's method, and whether it has had a reply. They choose the advice in an
	 * error message. A caller sets method to NULL to leave out the advice on limits, which is
	 * written for users of pmuctl.
	 */
	const char *method;
	bool has_replied;
	/* The name of the error if the last reply was one, and otherwise empty. */
	char error_name[128];
};

#define VARLINK_TIMEOUT_MS UINT64_C(45000)
#define VARLINK_EMPTY ((struct varlink){ .fd = -1 })

/* Reads the parameters of one reply, and leaves any failure in the reader. */
typedef void (*varlink_decode_fn)(void *userdata, struct json_reader *reader);

/* The socket to connect to. NULL stands for $PMUD_SOCKET, or for the default if that is unset. */
const char *varlink_socket_path(const char *path);

/* path is as for varlink_socket_path(). */
int varlink_connect(struct varlink *connection, const char *path, struct pmud_error *error);

/* The same for an event loop. It fails with -EAGAIN if the daemon's backlog is full. */
int varlink_connect_nonblocking(struct varlink *connection, const char *path,
                                struct pmud_error *error);

/* Leaves it as VARLINK_EMPTY. */
void varlink_deinit(struct varlink *connection);

/*
 * parameters is the text of a JSON object. method must outlive the call's replies. Several calls
 * may be sent before any reply is received, and the daemon answers them in order.
 */
int varlink_send(struct varlink *connection, const char *method, const char *parameters, bool more,
                 struct pmud_error *error);

/*
 * Connects, and sends one call. It also fails if the parameters buffer has run out of memory. After
 * any failure the connection is closed.
 */
int varlink_start_call(struct varlink *connection, const char *path, const char *method,
                       const struct buffer *parameters, bool more, struct pmud_error *error);

/*
 * Reads what has arrived, without waiting. Returns true once receiving would not block, because
 * there is either a whole reply or a failure to report.
 */
bool varlink_reply_is_ready(struct varlink *connection);

/* Receives the next reply, and calls decode on its parameters. An error reply fails the call. */
int varlink_receive_with(struct varlink *connection, varlink_decode_fn decode, void *userdata,
                         struct pmud_error *error);

/* A varlink_decode_fn. userdata is a json_t **, whose value it frees and replaces. */
void varlink_decode_tree(void *userdata, struct json_reader *reader);

/* varlink_receive_with(), giving the parameters as a JSON object that the caller owns. */
int varlink_receive(struct varlink *connection, json_t **ret, struct pmud_error *error);

/* Sends a call without parameters, and receives its one reply. */
int varlink_call(struct varlink *connection, const char *method, json_t **ret,
                 struct pmud_error *error);

#define _cleanup_json_ _cleanup_(json_decrefp)
