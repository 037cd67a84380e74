/* In the helper: the parsers. Each appends its reply to out, or fails with a reason. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

struct job {
	struct parser_request request;
	/* The file, and its debug file or -1. A job may close them early. */
	int *fds;
	/* In rising order. */
	uint64_t *offsets;
};

int job_identify(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_elf_names(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_elf_lines(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_extract_names(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_extract_lines(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_kallsyms(const struct job *job, struct buffer *out, struct pmud_error *error);
int job_perf_map(const struct job *job, struct buffer *out, struct pmud_error *error);
