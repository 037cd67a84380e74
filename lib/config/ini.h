/*
 * Files in systemd's syntax, checked against tables of keys. inih cannot serve: it has no
 * backslash continuation, cuts long lines, and reports only the first fault.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/config/diagnostics.h"

/* Between the words of a value. No word holds a quote, so it matters not what a pair encloses. */
#define INI_LIST_SEPARATORS ",\"'" TEXT_SPACE

/* As the name of a section's first key: its header, which then gets an entry of its own. */
#define INI_HEADER "="

/* A table of these ends with an empty one. */
struct ini_key {
	const char *section;
	const char *name;
};

struct ini_entry {
	const struct ini_key *table;
	/* An index into the table. */
	size_t key;
	uint32_t line;
	/* Never empty. It holds a newline for each line that it was continued over. */
	char *value;
};

/* In file order. An empty value has already removed the earlier entries of its key. */
struct ini_file {
	struct ini_entry *entries;
	size_t count;
};

/* tables ends with NULL. Whatever goes wrong, a shortage included, ends up in diagnostics. */
void ini_file_parse(struct ini_file *file, const char *text, const struct ini_key *const *tables,
                    struct diagnostics *diagnostics);
void ini_file_deinit(struct ini_file *file);

/* The line that holds a given byte of the value. */
uint32_t ini_entry_line(const struct ini_entry *entry, size_t offset);
