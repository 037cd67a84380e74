/*
 * Finds the file that has a DSO's symbols, and its separate debug file. A wrong symbol is worse
 * than a missing one, so a recorded build-id must match. Without one, the file must be the recorded
 * inode, or at least be on the recorded host, and must not have been written since.
 */
#pragma once

#include "lib/sample/record-source.h"
#include "lib/symbol/parser-client.h"

struct dso_finder {
	struct record_source *source;
	/* See symbolizer_new(). */
	const char *binary;
	struct parser_client *parser;
};

struct dso_files {
	int fd;
	int debug_fd;
	/* What dwz has moved out of the debug file. */
	int supplement_fd;
	/* Set only for an ELF file. */
	struct elf_info info;
	/* It has no .symtab, and no debug file was found. */
	bool is_stripped;
	/* It may have been overwritten after it was mapped. */
	bool is_unverified;
};

#define DSO_FILES_EMPTY                                       \
	{                                                     \
		.fd = -1, .debug_fd = -1, .supplement_fd = -1 \
	}

void dso_files_deinit(struct dso_files *files);

/*
 * ret must be DSO_FILES_EMPTY. The error message completes "No symbols for FILE: ". For a module,
 * pass the kernel's DSO.
 */
int dso_finder_open(const struct dso_finder *finder, const struct dso *dso, struct dso_files *ret,
                    struct pmud_error *error);

/*
 * Opens the copy of this kernel's kallsyms in perf's build-id cache. Returns a negative errno if
 * there is none.
 */
int dso_finder_open_kallsyms_copy(const struct dso_finder *finder, const struct dso *kernel);

/* Reads the build-id and text address of any ELF file, in a parser process of its own. */
int dso_finder_identify(const char *path, struct elf_info *ret, struct pmud_error *error);
