/*
 * The parent's side of the helper. It is started when it is first needed, and again after a file
 * has crashed it or used up its time, so that one bad file costs only its own names.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

#include <sys/types.h>

struct parser_client {
	/* 0 while there is none. */
	pid_t pid;
	int fd;
	/* Waited for it so far. */
	uint64_t spent_ns;
};

void parser_client_deinit(struct parser_client *child);

/* debug_fd may be -1. The reply replaces what is in the buffer. */
int parser_client_call(struct parser_client *child, const struct parser_request *request, int fd,
                       int debug_fd, const uint64_t *offsets, struct buffer *reply,
                       struct pmud_error *error);

/* For a job that takes one file and no offsets. It closes the descriptor before it waits. */
int parser_client_call_and_close(struct parser_client *child, const struct parser_request *request,
                                 int fd, struct buffer *reply);
