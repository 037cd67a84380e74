/*
 * Files in systemd's syntax, checked against tables of keys. inih cannot serve: it has no
 * backslash continuation, cuts long lines, and reports only the first fault.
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

/* As the name of a section's first key, this gives the section's header an entry of its own. */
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

/* The key's first entry after that one, which is NULL at the start. NULL if there is no more. */
const struct ini_entry *ini_file_next(const struct ini_file *file, const struct ini_key *key,
                                      const struct ini_entry *after);

/* The key's last entry, or NULL. */
const struct ini_entry *ini_file_last(const struct ini_file *file, const struct ini_key *key);

/* Cuts a value into its words, in place. Start with the value as rest, and its line. */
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
