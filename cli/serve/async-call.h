/*
 * A few calls to the daemon, on a connection of their own, with never a wait. Each reply is read
 * as it comes and then forgotten, so a large answer is never in memory as a whole.
 */
#pragma once

#include "lib/base/json-reader.h"

#include <event2/event.h>
#include <pmud/error.h>

enum {
	INQUIRY_QUESTIONS_MAX = 8
};

struct question {
	const char *method;
	/* The text of a JSON object. */
	const char *parameters;
	/* Reads the parameters of one reply. Its failure is the reader's. */
	void (*take)(void *target, struct json_reader *reader);
	void *target;
};

struct async_call_result {
	/* -ETIMEDOUT past the deadline, and -EREMOTEIO for an error reply. */
	int code;
	/* Of an error reply, and otherwise empty. */
	char name[128];
	struct pmud_error error;
};

struct async_call_options {
	struct event_base *base;
	const char *socket;
	uint64_t timeout_ns;
	struct question questions[INQUIRY_QUESTIONS_MAX];
	size_t count;
	/* Called once, from the loop. It may free the inquiry. */
	void (*done)(void *userdata, const struct async_call_result *outcome);
	void *userdata;
};

struct async_call;

/* The questions' methods and parameters are not kept. */
int async_call_new(const struct async_call_options *plan, struct async_call **ret,
                   struct pmud_error *error);
void async_call_free(struct async_call *inquiry);
