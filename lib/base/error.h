/*
 * Error reporting: a function that fails returns a negative errno, and writes a human-readable
 * message to a struct pmud_error.
 */
#pragma once

#include <errno.h>
#include <pmud/error.h>
#include <stdbool.h>

/*
 * Fills in the message and evaluates to code. errno is preserved, so %m and error_errno() both
 * work.
 */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))
#define error_oom(error) error_set(error, -ENOMEM, "out of memory")

void error_format(struct pmud_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Prefixes the existing message with a location, such as a file name, and a colon. */
void error_prefix(struct pmud_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline int error_errno(void)
{
	const int code = -errno;

	return code < 0 ? code : -EIO;
}

/*
 * Whether the code is a shortage, of memory or of descriptors: nothing is wrong with the request,
 * and it may work later.
 */
static inline bool error_is_shortage(int code)
{
	return code == -ENOMEM || code == -EMFILE || code == -ENFILE;
}
