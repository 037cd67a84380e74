/*
 * Calls one or more methods of the daemon from the event loop, on one connection and under one
 * deadline. It never blocks. Each reply is decoded as it arrives and then discarded, so a large
 * answer is never in memory as a whole.
 */
#pragma once

#include "lib/client/varlink.h"

#include <event2/event.h>

struct async_call_method {
	const char *name;
	/* The text of a JSON object. */
	const char *parameters;
	/* Called for each reply, with target as its userdata. */
	varlink_decode_fn decode;
	void *target;
};

struct async_call_result {
	/* 0, or a negative errno. */
	int code;
	/* The name of the varlink error if the daemon replied with one, and otherwise empty. */
	const char *error_name;
	struct pmud_error error;
};

struct async_call_options {
	struct event_base *base;
	const char *socket;
	/*
	 * Unless it is NULL, a call takes its connection from here if the daemon has not closed
	 * that, and leaves its connection here if it succeeds.
	 */
	struct varlink *idle_connection;
	uint64_t timeout_ns;
	struct async_call_method methods[8];
	size_t n_methods;
	/* Called once from the loop, after the last reply or a failure. It may free the call. */
	void (*on_done)(void *userdata, const struct async_call_result *result);
	void *userdata;
};

struct async_call;

/* The methods' names and parameters need not outlive this function. */
int async_call_new(const struct async_call_options *options, struct async_call **ret,
                   struct pmud_error *error);
void async_call_free(struct async_call *call);
