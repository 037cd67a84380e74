/*
 * Results go to stdout and messages to stderr, and no byte from outside reaches either unescaped.
 */
#pragma once

#include "lib/config/diagnostics.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

enum {
	EXIT_USAGE = 2
};

/* One line, to which the newline is added. */
void output_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define output_message(...) output_line(stderr, "pmuctl: " __VA_ARGS__)
/* These evaluate to the exit status. */
#define output_failure(...) (output_message(__VA_ARGS__), EXIT_FAILURE)
#define output_misuse(...) (output_message(__VA_ARGS__), EXIT_USAGE)

/* Each Problem of io.pmud.status in an array, as a compiler would: "FILE:LINE: error: MESSAGE". */
void output_problems(FILE *stream, const char *indent, const json_t *problems);

/* The same, to stderr, for all that is wrong with one file. */
void output_diagnostics(const char *file, const struct diagnostics *diagnostics);

/* One line of JSON, in printable ASCII. Both return the exit status. */
int output_json(const json_t *json);
int output_json_text(const struct buffer *json);

/* "" or 0 where the member is missing. */
const char *member_string(const json_t *object, const char *key);
int64_t member_integer(const json_t *object, const char *key);
