#include "lib/config/ini.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/suggestion.h"

struct ini_parser {
	struct ini_file *file;
	const struct ini_key *const *tables;
	struct diagnostics *diagnostics;
	uint32_t line;
	const char *section;
	/*
	 * The section header was invalid and has been reported, so the section's keys are skipped.
	 */
	bool skipping;
};

#define parser_fail(parser, ...) \
	diagnostics_fail((parser)->diagnostics, (parser)->line, __VA_ARGS__)

static bool is_comment(const char *line)
{
	return *line == '#' || *line == ';';
}

/*
 * Iterates over the keys of all tables. Returns the key after key, or the first if key is NULL, and
 * advances *table to the table that contains it.
 */
static const struct ini_key *next_key(const struct ini_key *const **table,
                                      const struct ini_key *key)
{
	key = key ? key + 1 : **table;
	while (key && !key->section)
		key = *++*table;
	return key;
}

/* Appends the entry with a copy of the value. Returns NULL if out of memory. */
static const struct ini_entry *add_entry(struct ini_parser *parser, struct ini_entry entry,
                                         const char *value)
{
	entry.value = strdup(value);

	struct ini_entry *slot =
		entry.value ? ARRAY_APPEND(parser->file->entries, parser->file->count) : NULL;

	if (!slot) {
		free(entry.value);
		parser_fail(parser, "out of memory");
		return NULL;
	}
	*slot = entry;
	return slot;
}

static void parse_section(struct ini_parser *parser, char *line)
{
	char *rest = line + 1;
	struct suggestion suggestion = { .typed = text_trim(strsep(&rest, "]")) };

	parser->skipping = true;
	if (!rest) {
		parser_fail(parser, "the section header lacks its ']'");
		return;
	}
	rest = text_trim(rest);
	if (*rest != '\0' && !is_comment(rest))
		parser_fail(parser, "'%.40s' needs a line of its own", rest);

	const struct ini_key *const *table = parser->tables;

	for (const struct ini_key *key = NULL; (key = next_key(&table, key));) {
		suggestion_offer(&suggestion, key->section);
		if (!text_equal_fold(key->section, suggestion.typed))
			continue;
		parser->section = key->section;
		parser->skipping = false;
		const struct ini_entry header = { *table, (size_t)(key - *table), parser->line,
			                          NULL };

		if (text_equal(key->name, INI_HEADER))
			add_entry(parser, header, key->section);
		return;
	}
	parser_fail(parser, "unknown section [%.80s]%s", suggestion.typed, suggestion.hint);
}

static const struct ini_key *find_key(struct ini_parser *parser, const char *name,
                                      const struct ini_key **ret_table)
{
	struct suggestion suggestion = { .typed = name };
	const struct ini_key *const *table = parser->tables;
	const struct ini_key *elsewhere = NULL;

	for (const struct ini_key *key = NULL; (key = next_key(&table, key));) {
		if (text_equal(key->name, INI_HEADER))
			continue;
		suggestion_offer(&suggestion, key->name);
		if (!text_equal_fold(key->name, name))
			continue;
		*ret_table = *table;
		if (parser->section && text_equal(key->section, parser->section))
			return key;
		if (!elsewhere)
			elsewhere = key;
	}
	if (elsewhere)
		parser_fail(parser, "%s= belongs under [%s]", elsewhere->name, elsewhere->section);
	else
		parser_fail(parser, "unknown key '%.80s'%s", name, suggestion.hint);
	return NULL;
}

static void reset_key(struct ini_file *file, const struct ini_key *key)
{
	size_t kept = 0;

	for (size_t i = 0; i < file->count; i++) {
		if (&file->entries[i].table[file->entries[i].key] == key)
			free(file->entries[i].value);
		else
			file->entries[kept++] = file->entries[i];
	}
	file->count = kept;
}

/* Word processors and web pages replace plain quotes with U+2018 to U+201F. */
static void warn_of_curly_quotes(struct ini_parser *parser, const struct ini_entry *entry)
{
	for (const char *p = entry->value; *p != '\0'; p++) {
		uint32_t point = 0;

		if (escape_decode_utf8(p, &point) == 0 || point < 0x2018 || point > 0x201f)
			continue;
		diagnostics_warn(
			parser->diagnostics, ini_entry_line(entry, (size_t)(p - entry->value)),
			"a curly quote is taken as part of the value: write \" or leave it out");
		return;
	}
}

static void parse_assignment(struct ini_parser *parser, char *line)
{
	struct ini_file *file = parser->file;
	char *value = line;
	const char *name = text_trim(strsep(&value, "="));

	if (!value) {
		parser_fail(parser,
		            "expected KEY=VALUE, not '%.80s'; to continue a line, end it with a "
		            "backslash",
		            name);
		return;
	}

	const struct ini_key *table = NULL;
	const struct ini_key *key = find_key(parser, name, &table);

	if (!key)
		return;

	struct ini_entry entry = { table, (size_t)(key - table), parser->line, value };
	const char *trimmed = text_trim(value);

	if (*trimmed == '\0') {
		reset_key(file, key);
		return;
	}
	entry.line = ini_entry_line(&entry, (size_t)(trimmed - value));

	const struct ini_entry *added = add_entry(parser, entry, trimmed);

	if (added)
		warn_of_curly_quotes(parser, added);
}

/* Joins a line with its continuation lines, and returns the number of lines consumed. */
static uint32_t join_lines(char **rest, struct buffer *joined)
{
	uint32_t used = 0;

	while (*rest) {
		const char *line = text_trim(strsep(rest, "\n"));
		const bool continued = text_ends_with(line, "\\");

		if (used++ > 0)
			buffer_putc(joined, '\n');
		if (is_comment(line) && used == 1)
			break;
		if (is_comment(line))
			continue;
		buffer_append(joined, line, strlen(line) - continued);
		if (!continued)
			break;
	}
	return used;
}

void ini_file_parse(struct ini_file *file, const char *text, const struct ini_key *const *tables,
                    struct diagnostics *diagnostics)
{
	struct ini_parser parser = { .file = file, .tables = tables, .diagnostics = diagnostics };
	_cleanup_free_ char *copy = strdup(text);

	if (!copy)
		parser_fail(&parser, "out of memory");

	parser.line = 1;
	for (char *rest = copy; rest;) {
		_cleanup_(buffer_deinit) struct buffer joined = {};
		const uint32_t used = join_lines(&rest, &joined);
		char *line = joined.data ? text_trim(joined.data) : NULL;

		if (buffer_status(&joined) < 0)
			parser_fail(&parser, "out of memory");
		else if (line && *line == '[')
			parse_section(&parser, line);
		else if (line && *line != '\0' && !parser.skipping)
			parse_assignment(&parser, line);
		parser.line += used;
	}
}

void ini_file_deinit(struct ini_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		free(file->entries[i].value);
	free(file->entries);
	*file = (struct ini_file){};
}

uint32_t ini_entry_line(const struct ini_entry *entry, size_t offset)
{
	uint32_t line = entry->line;

	for (size_t i = 0; i < offset && entry->value[i] != '\0'; i++)
		line += entry->value[i] == '\n';
	return line;
}

const struct ini_entry *ini_file_next(const struct ini_file *file, const struct ini_key *key,
                                      const struct ini_entry *after)
{
	for (size_t i = after ? (size_t)(after - file->entries) + 1 : 0; i < file->count; i++)
		if (&file->entries[i].table[file->entries[i].key] == key)
			return &file->entries[i];
	return NULL;
}

const struct ini_entry *ini_file_last(const struct ini_file *file, const struct ini_key *key)
{
	const struct ini_entry *last = NULL;

	for (const struct ini_entry *entry = NULL; (entry = ini_file_next(file, key, entry));)
		last = entry;
	return last;
}

bool ini_words_next(struct ini_words *words)
{
	words->line += words->ends_line;
	for (; *words->rest != '\0' && strchr(INI_LIST_SEPARATORS, *words->rest); words->rest++)
		words->line += *words->rest == '\n';

	words->word = words->rest;
	words->rest += strcspn(words->rest, INI_LIST_SEPARATORS);
	words->ends_line = *words->rest == '\n';
	if (*words->rest != '\0')
		*words->rest++ = '\0';
	return *words->word != '\0';
}

int ini_check_word(const char *word, struct pmud_error *error)
{
	return is_comment(word) ? error_set(error, -EINVAL, "a comment needs a line of its own")
	                        : 0;
}

const char *ini_comment_hint(const char *value)
{
	for (; *value != '\0'; value++)
		if (text_is_space(*value) && is_comment(value + 1))
			return "; a comment needs a line of its own";
	return "";
}
