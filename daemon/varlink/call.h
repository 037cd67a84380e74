/* One varlink call: checked against its method's table, handed to the handler, and answered. */
#pragma once

#include "daemon/varlink/connection.h"

#include <jansson.h>

/* The most that sd-varlink takes. */
enum {
	CALL_REPLY_MAX = 16 * 1024 * 1024
};

/* Of objects and arrays in a request. A call needs 2. */
enum {
	CALL_DEPTH_MAX = 16
};

struct call {
	struct connection *connection;
	/* NULL if there are none. It lives only as long as the handler runs. */
	const json_t *parameters;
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

struct method {
	const char *name;
	/* Sends its replies itself. A negative result ends the connection. */
	int (*handler)(const struct call *call, void *userdata);
	enum access_level access;
	/* Ends with an empty one. NULL if there are none. */
	const struct parameter *parameters;
	bool stream_only;
};

struct interface {
	const char *name;
	const char *description;
	/* Ends with an empty one. */
	const struct method *methods;
};

/* interfaces ends with NULL. Fails with -EBADMSG for what is not a call at all. */
int call_dispatch(struct connection *connection, const char *text, size_t length,
                  const struct interface *const *interfaces, void *userdata);

/* Whether the parameter is there, and not null. */
bool call_has(const struct call *call, const char *name);

/* NULL, false or the given default where the parameter is absent or null. */
const char *call_string(const struct call *call, const char *name);
bool call_bool(const struct call *call, const char *name);
int64_t call_int(const struct call *call, const char *name, int64_t absent);

/*
 * parameters holds one JSON object, or is NULL for an empty one. A reply that would pass a limit
 * is not sent: LimitExceeded ends the call in its place, and the result is 1.
 */
int call_reply(const struct call *call, const struct buffer *parameters, bool continues);

int call_error_with(const struct call *call, const char *error, const struct buffer *parameters);

/* An error with one string parameter, or with none if key is NULL. */
int call_error(const struct call *call, const char *error, const char *key, const char *value);
int call_deny(const struct call *call);
int call_invalid_parameter(const struct call *call, const char *name);
int call_limit_exceeded(const struct call *call, const char *limit, uint64_t maximum);

/* Charges the caller's account. Returns 1 if LimitExceeded has answered the call instead. */
int call_spend(const struct call *call, enum quota_rate rate);

/*
 * For a stream, before each thing that it sends: renews the caller's access. If it has lost any,
 * this ends the stream with PermissionDenied, which frees it, and returns false.
 */
bool call_review_stream(struct connection *connection);
