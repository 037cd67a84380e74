/*
 * pmuctl's output. Results go to stdout and messages to stderr. Control characters and bytes that
 * are not UTF-8 never reach either unescaped.
 */
#pragma once

#include "cli/common/member.h"
#include "lib/base/suggestion.h"
#include "lib/config/diagnostics.h"

#include <pmud/client.h>
#include <stdio.h>

enum {
	EXIT_USAGE = 2
};

/* Prints one line, and adds the newline. */
void output_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Prints text to stdout, wrapped at spaces so that a line has at most room bytes of it. A longer
 * word is not cut. The first line has the prefix before it, and the others as many spaces.
 */
void output_paragraph(const char *prefix, const char *text, size_t room);

#define output_message(...) output_line(stderr, "pmuctl: " __VA_ARGS__)
/* These print a message, and evaluate to the exit status: 1 for a failure, 2 for wrong usage. */
#define output_failure(...) (output_message(__VA_ARGS__), EXIT_FAILURE)
#define output_misuse(...) (output_message(__VA_ARGS__), EXIT_USAGE)

/* Prints the object's "problems" (see io.pmud.status) like a compiler: "FILE:LINE: error: TEXT". */
void output_problems(FILE *stream, const char *indent, const json_t *object);

/* The same for one file's diagnostics, to stderr. */
void output_diagnostics(const char *file, const struct diagnostics *diagnostics);

/* These print one line of JSON, in printable ASCII. Each returns the exit status. */
int output_json(const json_t *json);
int output_json_text(const struct buffer *json);
int output_snapshot_json(const struct pmud_snapshot *snapshot);

/* Prints a piece of such a line, for JSON that is too long to be held at once. */
void output_json_part(const char *text);

/* "; did you mean ...?" if a name was close enough, and otherwise the fallback. */
static inline const char *output_hint(const struct suggestion *suggestion, const char *fallback)
{
	return suggestion->hint[0] != '\0' ? suggestion->hint : fallback;
}
