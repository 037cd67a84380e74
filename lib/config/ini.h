/*
 * Parses INI files in systemd's syntax, and checks them against tables of known keys. The inih
 * library is not used because it has no backslash continuation, truncates long lines, and reports
 * only the first error.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/config/diagnostics.h"

/*
 * What separates the words of a value. No word holds a quote, so quotes can be treated as
 * separators.
 */
#define INI_LIST_SEPARATORS ",\"'" TEXT_SPACE

/*
 * If a section's first ini_key has this name, the parser adds an entry for the section header
 * itself, so that a section without keys can be detected.
 */
#define INI_HEADER "="

/* One known key. A table of keys ends with a zeroed element. */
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

/*
 * The entries, in file order. As in systemd, an empty assignment resets a key: the parser removes
 * that key's earlier entries.
 */
struct ini_file {
	struct ini_entry *entries;
	size_t count;
};

/* tables ends with NULL. Every failure, including a lack of memory, is reported in diagnostics. */
void ini_file_parse(struct ini_file *file, const char *text, const struct ini_key *const *tables,
                    struct diagnostics *diagnostics);
void ini_file_deinit(struct ini_file *file);

/* The line that holds a given byte of the value. */
uint32_t ini_entry_line(const struct ini_entry *entry, size_t offset);

/* The key's next entry following "after", or its first if that is NULL. Returns NULL at the end. */
const struct ini_entry *ini_file_next(const struct ini_file *file, const struct ini_key *key,
                                      const struct ini_entry *after);

/* The key's last entry, or NULL. */
const struct ini_entry *ini_file_last(const struct ini_file *file, const struct ini_key *key);

/*
 * An iterator that splits a value into words, in place. Initialise rest to the value, and line to
 * the value's first line.
 */
struct ini_words {
	char *rest;
	/* The current word, and the line that it is on. */
	uint32_t line;
	char *word;
	bool ends_line;
};

#define INI_WORDS_OF(entry)                                   \
	{                                                     \
		.rest = (entry)->value, .line = (entry)->line \
	}

/* Steps to the next word. Returns false at the end. */
bool ini_words_next(struct ini_words *words);

/* Fails for a word that starts a comment, since the comment's words would be taken for values. */
int ini_check_word(const char *word, struct pmud_error *error);

/* What to append to the error of a value that seems to end in a comment, and otherwise "". */
const char *ini_comment_hint(const char *value);
