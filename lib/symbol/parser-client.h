/*
 * The caller's side of the symbol parser, the confined child process that reads ELF files and
 * symbol tables. The process is started on the first call, and again after a file has crashed it or
 * timed out, so one bad file loses only its own symbols. A zeroed struct is ready for use.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

#include <sys/types.h>

struct parser_client {
	/* 0 while no parser is running. */
	pid_t pid;
	int fd;
	/* The time spent waiting for replies so far. */
	uint64_t spent_ns;
};

void parser_client_deinit(struct parser_client *client);

/* Sends a request and waits for the reply, which replaces the buffer's text. debug_fd may be -1. */
int parser_client_call(struct parser_client *client, const struct parser_request *request, int fd,
                       int debug_fd, const uint64_t *offsets, struct buffer *reply,
                       struct pmud_error *error);

/* The same with all files. A file of -1 ends them. */
int parser_client_call_with_files(struct parser_client *client,
                                  const struct parser_request *request,
                                  const int fds[static PARSER_FILES_MAX], const uint64_t *offsets,
                                  struct buffer *reply, struct pmud_error *error);

/* The same for one file and no offsets. It closes fd before it waits, even on failure. */
int parser_client_call_and_close(struct parser_client *client, const struct parser_request *request,
                                 int fd, struct buffer *reply);
