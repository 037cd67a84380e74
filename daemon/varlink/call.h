/*
 * One varlink call: it is checked against its method's table, handed to the handler, and answered.
 *
 * The functions that answer with an error return 1 once they have sent it. So wherever a function
 * takes a call, 0 means to go on, 1 that an error has ended the call, and a negative errno that the
 * connection must close. A handler can return any of the three as it is.
 */
#pragma once

#include "daemon/varlink/connection.h"

#include <jansson.h>

enum {
	/* In bytes. It is the most that sd-varlink takes. */
	CALL_REPLY_MAX = 16 * 1024 * 1024,
	/* For an answer in parts: small enough to be sent while the next is being written. */
	CALL_PART_SIZE = 80 * 1024,
	/* How deeply a request may nest objects and arrays. A call needs 2. */
	CALL_DEPTH_MAX = 16
};

struct call {
	struct connection *connection;
	/* The name in the method's table. */
	const char *method;
	/* NULL if there are none. A stream that needs them must take a reference. */
	json_t *parameters;
	bool more;
	bool oneway;
};

enum parameter_type {
	PARAMETER_STRING,
	PARAMETER_BOOL,
	PARAMETER_INT
};

struct parameter {
	const char *name;
	enum parameter_type type;
	bool required;
};

/* A handler sends its replies itself. userdata is that of the method's interface. */
typedef int (*call_handler)(const struct call *call, void *userdata);

struct method {
	const char *name;
	call_handler handler;
	enum access_level access;
	/* Ends with an empty one. NULL if there are none. */
	const struct parameter *parameters;
	/* The call must have 'more'. */
	bool stream_only;
};

struct interface {
	const char *name;
	/* Ends with an empty one. */
	const struct method *methods;
	void *userdata;
};

/* interfaces ends with an empty one. Fails with -EBADMSG for what is not a call at all. */
int call_dispatch(struct connection *connection, const char *text, size_t length,
                  const struct interface *interfaces);

/* Whether the parameter is there, and not null. */
bool call_has(const struct call *call, const char *name);

/* NULL, false or the given default where the parameter is absent or null. */
const char *call_string(const struct call *call, const char *name);
bool call_bool(const struct call *call, const char *name);
int64_t call_int(const struct call *call, const char *name, int64_t absent);

/*
 * parameters holds one JSON object, or is NULL for an empty one. A reply that would exceed a limit
 * is not sent, and an error ends the call in its place.
 */
int call_reply(const struct call *call, const struct buffer *parameters, bool continues);

/*
 * Sends one reply in several pieces, between which nothing else may be sent. The reply continues if
 * the call has 'more'. The caller must keep it within CALL_REPLY_MAX, and the queue short.
 */
int call_reply_piece(const struct call *call, const struct buffer *piece, bool first, bool last);

int call_error_with(const struct call *call, const char *error, const struct buffer *parameters);

/* An error with one string parameter, or with none if key is NULL. */
int call_error(const struct call *call, const char *error, const char *key, const char *value);
int call_deny(const struct call *call);
int call_invalid_parameter(const struct call *call, const char *name);
int call_limit_exceeded(const struct call *call, const char *limit, uint64_t maximum);

/* Charges the caller's account. Answers with an error if the rate is used up. */
int call_spend(const struct call *call, enum quota_rate rate);

/*
 * A stream calls this before each reply, to renew the caller's access. If the caller has lost any,
 * this ends the stream with PermissionDenied, which frees it, and returns false.
 */
bool call_check_stream_access(struct connection *connection);
