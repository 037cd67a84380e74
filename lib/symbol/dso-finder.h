/*
 * Finds the file that a mapping showed, and its debug file. The rule is that no name is better than
 * a wrong one: a recorded build-id must match, and without one the file must be the recorded inode,
 * or at least on the recorded host, and not have been written since.
 */
#pragma once

#include "lib/sample/record-source.h"
#include "lib/symbol/parser-client.h"

struct finder {
	struct record_source *source;
	/* See symbolizer_new(). */
	const char *binary;
	struct parser_client *child;
};

struct found_files {
	int fd;
	int debug_fd;
	/* Of an ELF file. */
	struct elf_info facts;
	/* It lacks its symbol table, and no debug file was found. */
	bool is_stripped;
	/* It may have been overwritten after it was mapped. */
	bool is_unverified;
};

#define FOUND_FILES_EMPTY                \
	{                                \
		.fd = -1, .debug_fd = -1 \
	}

void found_files_deinit(struct found_files *found);

/* The message completes "No symbols for FILE: ". For a module, pass its kernel. */
int finder_open(const struct finder *finder, const struct dso *file, struct found_files *ret,
                struct pmud_error *error);

/* The copy of this kernel's kallsyms that perf has kept, or a negative errno. */
int finder_open_kallsyms_copy(const struct finder *finder, const struct dso *kernel);
