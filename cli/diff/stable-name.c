#include "cli/diff/stable-name.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

enum {
	/* As long as an abbreviated commit of git. */
	HASH_LENGTH_MIN = 7
};

/* A part of a symbol that varies: the prefix, then a run of certain characters, then the suffix. */
static const struct varying_part {
	const char *prefix;
	const char *characters;
	size_t run_min;
	const char *suffix;
	/* What stands in its place. */
	const char *replacement;
	/* It only counts at the end of the name, or before another such part. */
	bool is_last;
} varying_parts[] = {
	/* The copies and pieces of a function that GCC and LLVM make. */
	{ ".cold.", DIGITS, 1, "", "", true },
	{ ".cold", "", 0, "", "", true },
	{ ".constprop.", DIGITS, 1, "", "", true },
	{ ".isra.", DIGITS, 1, "", "", true },
	{ ".part.", DIGITS, 1, "", "", true },
	{ ".lto_priv.", DIGITS, 1, "", "", true },
	{ ".localalias", DIGITS ".", 0, "", "", true },
	{ ".specialized.", DIGITS, 1, "", "", true },
	{ ".__uniq.", DIGITS, 1, "", "", true },
	{ ".llvm.", HEX_DIGITS, 1, "", "", true },
	{ " [clone .", "abcdefghijklmnopqrstuvwxyz_." DIGITS, 1, "]", "", false },
	/* Rust's hashes, in its legacy scheme and in v0. */
	{ "::h", HEX_DIGITS, 16, "", "", true },
	{ "[", HEX_DIGITS, 12, "]", "", false },
	/* The version of a library's symbol. */
	{ "@@", "ABCDEFGHIJKLMNOPQRSTUVWXYZ_." DIGITS, 1, "", "", true },
	{ "@GLIBC", "X_." DIGITS, 1, "", "", true },
	/* A BPF program's tag. */
	{ "bpf_prog_", HEX_DIGITS, 16, "_", "bpf_prog_", false },
	/* The JVM's numbers and addresses of hidden classes. */
	{ "$$Lambda$", DIGITS, 1, "", "$$Lambda", false },
	{ "/0x", HEX_DIGITS, 8, "", "", false },
	{ ".0x", HEX_DIGITS, 8, "", "", false },
	/* V8's mark for the tier that compiled a function, and its line and column. */
	{ "JS:", "*~^+", 1, "", "JS:", false },
	{ "LazyCompile:", "*~^+", 1, "", "LazyCompile:", false },
	{ "js:", DIGITS ":", 1, "", "js", true },
};

/* Returns what follows the part, or NULL if the text does not start with it. */
static const char *skip_part(const struct varying_part *part, const char *text)
{
	const char *run = *text == *part->prefix ? text_after(text, part->prefix) : NULL;
	const size_t length = run ? strspn(run, part->characters) : 0;
	const char *rest =
		run && length >= part->run_min ? text_after(run + length, part->suffix) : NULL;

	return rest && (!part->is_last || *rest == '\0' || strchr(". @", *rest)) ? rest : NULL;
}

void stable_name_of_symbol(struct buffer *out, const char *symbol)
{
	for (const char *at = symbol; *at != '\0';) {
		const struct varying_part *part = varying_parts;
		const char *rest = NULL;

		while (part < varying_parts + ARRAY_SIZE(varying_parts) &&
		       !(rest = skip_part(part, at)))
			part++;
		if (rest && (at > symbol || *part->replacement != '\0')) {
			buffer_puts(out, part->replacement);
			at = rest;
		} else {
			buffer_putc(out, *at++);
		}
	}
}

/* "2", "v2" or a hash. */
static bool is_version(const char *word, size_t length)
{
	const size_t letter = *word == 'v';

	if (length > letter && strspn(word + letter, DIGITS) >= length - letter)
		return true;
	return length >= HASH_LENGTH_MIN && strspn(word, HEX_DIGITS) >= length &&
	       strcspn(word, DIGITS) < length;
}

void stable_name_of_file(struct buffer *out, const char *path)
{
	static const char separators[] = "-_.+ ";
	const char *name = basename(path);

	for (const char *word = name; *word != '\0' && !text_equal(word, " (deleted)");) {
		const size_t separator = strspn(word, separators) > 0;
		const size_t length = separator + strcspn(word + separator, separators);
		size_t kept = length;

		/* As in python3. */
		while (kept > separator + 1 && isdigit((uint8_t)word[kept - 1]))
			kept--;
		if (word == name || !is_version(word + separator, length - separator))
			buffer_append(out, word, kept);
		word += length;
	}
}
