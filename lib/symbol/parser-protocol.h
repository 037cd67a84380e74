/*
 * What the parent and the helper say to each other, over a stream socket. Both are one program, so
 * structs go as they are. The parent trusts nothing in a reply.
 */
#pragma once

#include "lib/symbol/symbolizer.h"

#include <time.h>

#define HELPER_NAME "pmud-symbols"
/* How an extract begins, which may be sent in place of an ELF file: see extract.h. */
#define EXTRACT_MAGIC "pmudELF1"

enum {
	/* A longer name or path is cut. */
	HELPER_TEXT_MAX = 4096,
	HELPER_REPLY_MAX = 256 * 1024 * 1024,
	HELPER_FILES_MAX = 2
};

enum helper_job {
	/* The reply is a struct elf_identity. */
	HELPER_IDENTIFY,
	/* These give a struct helper_answer for each offset. ELF files come with a debug file. */
	HELPER_ELF_NAMES,
	HELPER_ELF_LINES,
	HELPER_KALLSYMS,
	HELPER_PERF_MAP,
	/* These take no offsets, and the reply is that frame of the file's extract. */
	PARSER_EXTRACT_SYMBOLS,
	PARSER_EXTRACT_LINES
};

/* It carries the descriptors, and the offsets follow it. */
struct parser_request {
	uint32_t job;
	uint32_t n_offsets;
	/* See struct dso. */
	uint64_t anchor_address;
	char anchor[64];
	/* For PARSER_EXTRACT_LINES: the file's time of modification when its names were taken. */
	struct timespec modified;
};

/* size bytes follow: the answer, or with failed a sentence. */
struct helper_reply {
	uint32_t failed;
	uint32_t size;
};

struct elf_identity {
	struct elf_info facts;
	/* The name of its debug file, or "". */
	char debug_link[256];
	uint32_t is_stripped;
};

enum {
	ANSWER_HAS_ADDRESS = 1 << 0,
	/* Three strings follow: its name as it is stored, demangled, and with parameters. */
	ANSWER_NEW_FUNCTION = 1 << 1,
	/* It is in the function that was named last. */
	ANSWER_SAME_FUNCTION = 1 << 2,
	/* The source file's path follows. */
	ANSWER_HAS_LINE = 1 << 3
};

/* Each string after it is a uint32_t size, and that many bytes with the NUL. */
struct helper_answer {
	uint64_t address;
	uint64_t function_address;
	uint32_t line;
	uint32_t flags;
};
