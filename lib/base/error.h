/* The one error convention: a negative errno for the program and a sentence for the person. */
#pragma once

#include <errno.h>
#include <pmud/error.h>
#include <stdbool.h>

/* Fills in the message and evaluates to code. errno survives, so %m and error_errno() both work. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))
#define error_oom(error) error_set(error, -ENOMEM, "out of memory")

void error_format(struct pmud_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Puts the place in front of a cause that is already there. */
void error_prefix(struct pmud_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline int error_errno(void)
{
	const int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Out of memory or descriptors: nothing is wrong with the request, and it may work later. */
static inline bool error_is_shortage(int code)
{
	return code == -ENOMEM || code == -EMFILE || code == -ENFILE;
}
