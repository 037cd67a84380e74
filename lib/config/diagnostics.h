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
	/* By line. */
	struct diagnostic *items;
	size_t count;
	/* The number that did not fit. They still count towards worst. */
	size_t omitted;
	enum severity worst;
};

void diagnostics_deinit(struct diagnostics *diagnostics);
bool diagnostics_has(const struct diagnostics *diagnostics, uint32_t line, const char *message);

/* One that is there already is not added again. */
void diagnostics_add(struct diagnostics *diagnostics, enum severity severity, uint32_t line,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

#define diagnostics_warn(diagnostics, ...) \
	diagnostics_add(diagnostics, SEVERITY_WARNING, __VA_ARGS__)
#define diagnostics_fail(diagnostics, ...) diagnostics_add(diagnostics, SEVERITY_FATAL, __VA_ARGS__)

static inline bool diagnostics_fatal(const struct diagnostics *diagnostics)
{
	return diagnostics->worst == SEVERITY_FATAL;
}

/* Writes each as a Problem of io.pmud.status, into an array that is open. file may be NULL. */
void diagnostics_write_json(struct buffer *out, const char *file,
                            const struct diagnostics *diagnostics);

/* "warning" or "error". */
const char *severity_name(enum severity severity);
