/* The handler of each enum parser_op. Each appends its reply to out, or fails with a message. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

/* A request as it was received. */
struct parser_call {
	struct parser_request request;
	/* The file, its debug file and the supplement of that, or -1. A handler may close them
	 * early. */
	int fds[PARSER_FILES_MAX];
	/* In rising order. */
	uint64_t *offsets;
};

int handle_identify(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_elf_symbols(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_elf_srclines(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_extract_symbols(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_extract_lines(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_unwind_table(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_kallsyms(struct parser_call *call, struct buffer *out, struct pmud_error *error);
int handle_perf_map(struct parser_call *call, struct buffer *out, struct pmud_error *error);
