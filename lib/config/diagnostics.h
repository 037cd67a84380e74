/* The errors and warnings of one file, collected so that one pass reports them all. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	DIAGNOSTICS_MAX = 64
};

enum severity {
	SEVERITY_WARNING,
	/* One event cannot be used. The rest of the file can. */
	SEVERITY_ERROR,
	/* The file cannot be used. */
	SEVERITY_FATAL,
};

struct diagnostic {
	enum severity severity;
	/* 0 for the file as a whole. */
	uint32_t line;
	char *message;
};

struct diagnostics {
	/* Sorted by line. */
	struct diagnostic *items;
	size_t count;
	/*
	 * How many were dropped, beyond DIAGNOSTICS_MAX or for lack of memory. They still count
	 * towards worst.
	 */
	size_t omitted;
	enum severity worst;
};

void diagnostics_deinit(struct diagnostics *diagnostics);
bool diagnostics_has(const struct diagnostics *diagnostics, uint32_t line, const char *message);

/* Does nothing if the same message has already been added for that line. */
void diagnostics_add(struct diagnostics *diagnostics, enum severity severity, uint32_t line,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

#define diagnostics_warn(diagnostics, ...) \
	diagnostics_add(diagnostics, SEVERITY_WARNING, __VA_ARGS__)
#define diagnostics_fail(diagnostics, ...) diagnostics_add(diagnostics, SEVERITY_FATAL, __VA_ARGS__)

static inline bool diagnostics_fatal(const struct diagnostics *diagnostics)
{
	return diagnostics->worst == SEVERITY_FATAL;
}

/*
 * Appends each diagnostic, as the varlink type io.pmud.status.Problem, to a JSON array that the
 * caller has begun. file may be NULL.
 */
void diagnostics_write_json(struct buffer *out, const char *file,
                            const struct diagnostics *diagnostics);

/* "warning" or "error". */
const char *severity_name(enum severity severity);
